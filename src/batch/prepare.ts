import type { Plan } from '../contracts/plan.ts';
import type { Alteration, Declared, Store, StoreReader } from '../contracts/store.ts';
import { LeisterError } from '../core/errors.ts';

function declarationsOf({ sources, steps, sinks }: Plan): Declared[] {
  const owners = steps.filter(({ name }, index) => steps.findIndex((step) => step.name === name) === index);
  return [
    ...sources.map(({ name, source }) => ({ name, kind: 'source', detail: source.kind ?? 'custom' })),
    ...owners.map(({ name, operator }) => ({ name, ...operator.shape })),
    ...sinks.map(({ name, sink }) => ({ name, kind: 'sink', detail: sink.kind ?? 'custom' })),
  ];
}

/** The two sides of the first difference that makes a saved name unusable. */
function conflict(saved: Declared, wanted: Declared): [string, string] | undefined {
  if (saved.kind !== wanted.kind || saved.detail !== wanted.detail || !saved.fields !== !wanted.fields) {
    return [`${saved.kind} ${saved.detail}`, `${wanted.kind} ${wanted.detail}`];
  }
  for (const [field, type] of Object.entries(wanted.fields ?? {})) {
    const before = Object.hasOwn(saved.fields!, field) ? saved.fields![field] : type;
    if (before !== type) return [`{ ${field}: ${before} }`, `{ ${field}: ${type} }`];
  }
  return undefined;
}

/** Refuses a plan that does not fit what is saved, or gives what a run must change and say. It writes nothing. */
export async function reviewStore(
  store: StoreReader,
  plan: Plan,
  options: { reset: readonly string[] },
): Promise<{ change: Alteration; notices: string[] }> {
  const { reset } = options;
  const head = await store.head();
  const saved = new Map((await store.catalog()).map((entry) => [entry.name, entry]));
  const wanted = new Map(declarationsOf(plan).map((entry) => [entry.name, entry]));
  const resuming = head.txid > 0;
  if (resuming && head.pipeline !== plan.name) {
    throw new LeisterError(
      'OTHER_PIPELINE',
      `This state belongs to the pipeline "${head.pipeline}", not "${plan.name}". Give each its own --state.`,
    );
  }
  const notices: string[] = [];
  for (const name of reset) {
    if (!saved.has(name) && !wanted.has(name)) {
      const names = [...new Set([...wanted.keys(), ...saved.keys()])].join(', ');
      throw new LeisterError('USAGE', `There is no "${name}" to reset. The names are: ${names}.`);
    }
    const kind = saved.get(name)?.kind;
    if (kind === 'source')
      notices.push(`Rewound "${name}": its rows are read again, and add to any state that is kept.`);
    else if (kind) notices.push(`Reset "${name}".`);
    saved.delete(name);
  }

  const declare = [...wanted.values()].map((entry) => {
    const { name, fields } = entry;
    const before = resuming ? saved.get(name) : undefined;
    if (!before) {
      const start =
        { source: 'is read from its start', sink: 'gets rows from now on' }[entry.kind] ?? 'starts empty';
      if (resuming && !reset.includes(name)) notices.push(`"${name}" is new, and ${start}.`);
      return entry;
    }
    const sides = conflict(before, entry);
    if (sides) {
      throw new LeisterError(
        'STATE_SHAPE_CHANGED',
        `Cannot resume "${name}": it was saved as ${sides[0]}, but the pipeline now asks for ${sides[1]}. ` +
          `Change it back, give it a new name, or run with --reset ${name} to discard what was saved.`,
      );
    }
    if (!fields) return entry;
    const all = { ...before.fields, ...fields };
    for (const field of Object.keys(all)) {
      if (!Object.hasOwn(before.fields!, field))
        notices.push(`The field "${field}" of "${name}" is new, and starts empty.`);
      if (!Object.hasOwn(fields, field))
        notices.push(`The field "${field}" of "${name}" is no longer used. It is kept.`);
    }
    return { ...entry, fields: all };
  });

  // Before the first commit nothing is worth keeping, so a failed first run does not bind the next.
  const discarded = resuming
    ? []
    : [...saved.values()].filter((entry) => {
        const now = wanted.get(entry.name);
        return !now || conflict(entry, now);
      });
  if (resuming) {
    for (const name of saved.keys()) {
      if (!wanted.has(name))
        notices.push(`"${name}" is no longer used. It is kept; --reset ${name} removes it.`);
    }
  }
  for (const { sink, txids } of (await store.counts()).undelivered) {
    if (wanted.get(sink)?.kind === 'sink') continue;
    notices.push(
      `WARNING: rows of ${txids} txid(s) never reached the sink "${sink}". They wait for a sink of that name.`,
    );
  }
  const change = { pipeline: plan.name, declare, reset: [...reset, ...discarded.map(({ name }) => name)] };
  return { change, notices };
}

/** Applies resets and records the plan, unless it is refused. Gives what the user should be told. */
export async function prepareStore(
  store: Store,
  plan: Plan,
  options: { reset: readonly string[] },
): Promise<string[]> {
  const { change, notices } = await reviewStore(store, plan, options);
  await store.alter(change);
  return notices;
}
