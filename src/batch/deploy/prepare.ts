import { refuse } from '../../base/errors.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Alteration, Declared, Store, StoreReader } from '../../contracts/store.ts';
import { CHANGES, PART } from '../../contracts/stored.ts';
import { Wiring } from '../wiring.ts';
import { checkConsumers, withStoredNames } from './changes-names.ts';
import type { Deploy } from './deploy.ts';
import { checkMirrors } from './mirrors.ts';
import { nextProgress } from './next-progress.ts';
import { checkNewSources, describeReset, sparedBy } from './rereading.ts';
import { conflict, declarationOf } from './shapes.ts';
import { checkKeptState, checkUnusedName } from './stored-rows.ts';
import { resetsOf } from './tables.ts';
import { trapsOf } from './traps.ts';

interface PrepareOptions {
  readonly reset: readonly string[];
}

/** Refuses a plan that does not fit what is saved, or gives what a run must change and say. It writes nothing. */
export async function reviewStore(
  store: StoreReader,
  planned: Plan,
  options: PrepareOptions,
): Promise<{ change: Alteration; notices: string[] }> {
  const head = await store.head();
  const saved = new Map((await store.catalog()).map((entry) => [entry.name, entry]));
  const resuming = head.txid > 0;
  const records = resuming ? (head.progress.program?.states ?? []) : [];
  const reset = resetsOf(planned, options.reset, saved, records);
  const plan = withStoredNames(
    planned,
    records.filter(({ name }) => !reset.includes(name)),
  );
  const wiring = new Wiring(plan);
  const states = plan.steps.flatMap(({ name, operator }, step) =>
    wiring.outline.owns(step) ? { name, step, operator } : [],
  );
  const wanted: Declared[] = [
    ...plan.sources.map(({ name, source }) => ({ name, kind: 'source', detail: source.kind ?? 'custom' })),
    ...states.map(({ name, operator }) => ({ name, ...operator.shape })),
    ...plan.sinks.map(({ name, sink }) => ({ name, kind: 'sink', detail: sink.kind ?? 'custom' })),
  ];
  const names = wanted.map(({ name }) => name);
  if (resuming && head.pipeline !== plan.name) {
    refuse(
      'OTHER_PIPELINE',
      `This state belongs to the pipeline "${head.pipeline}", not "${plan.name}". Give each its own --state.`,
    );
  }
  const unknown = reset.find((name) => !saved.has(name) && !names.includes(name));
  if (unknown !== undefined) {
    const known = [...wanted, ...saved.values()].filter(({ kind }) => kind !== PART && kind !== CHANGES);
    const all = [...new Set(known.map(({ name }) => name))].join(', ');
    refuse('USAGE', `There is no "${unknown}" to reset. The names are: ${all}.`);
  }
  const kept = new Map([...saved].filter(([name]) => resuming && !reset.includes(name)));
  const partitions = resuming ? (await store.partitions()).filter(({ source }) => kept.has(source)) : [];
  const deploy: Deploy = { wiring, planned, states, store, head, reset, kept, partitions };

  await checkMirrors(deploy);
  const notices: string[] = [];
  for (const name of new Set(reset)) {
    if (saved.has(name)) notices.push(...(await describeReset(deploy, name, saved.get(name)!.kind)));
  }
  const declare = wanted.map((entry) => declarationOf(deploy, entry, notices));
  for (const state of states)
    if (kept.has(state.name)) notices.push(...(await checkKeptState(deploy, state)));
  for (const state of states) if (state.operator.shape.kind === CHANGES) await checkConsumers(deploy, state);
  for (const name of kept.keys()) {
    if (!names.includes(name)) notices.push(...(await checkUnusedName(deploy, name, names)));
  }
  for (const { sink, txids } of resuming ? (await store.counts()).undelivered : []) {
    if (plan.sinks.some(({ name }) => name === sink)) continue;
    notices.push(
      `WARNING: rows of ${txids} txid(s) never reached the sink "${sink}". They wait for a sink of that name.`,
    );
  }
  notices.push(...checkNewSources(deploy), ...trapsOf(wiring));
  const basis = { attempt: head.attempt, txid: head.txid, progress: nextProgress(deploy, notices) };

  // Before the first commit nothing is worth keeping, so a failed first run does not bind the next.
  const discarded = [...saved.values()].filter((entry) => {
    const now = wanted.find(({ name }) => name === entry.name);
    return !resuming && (!now || conflict(entry, now));
  });
  const change = {
    pipeline: plan.name,
    declare,
    reset: [...reset, ...discarded.map(({ name }) => name)],
    spared: reset.length > 0 ? sparedBy(deploy) : [],
    basis,
  };
  return { change, notices };
}

/** Applies resets and records the plan, unless it is refused. Gives what the user should be told. */
export async function prepareStore(store: Store, plan: Plan, options: PrepareOptions): Promise<string[]> {
  const first = await reviewStore(store, plan, options);
  if (await store.alter(first.change)) return first.notices;
  // A run that has the state has committed since. It is fenced, so that what is reviewed next stays as it is.
  for (;;) {
    await store.alter({ pipeline: (await store.head()).pipeline ?? plan.name, declare: [], reset: [] });
    // The first try may also have gone through with its answer lost, and removed a name.
    const stored = new Set((await store.catalog()).map(({ name }) => name));
    const reset = options.reset.filter((name) => stored.has(name));
    const { change, notices } = await reviewStore(store, plan, { reset });
    if (await store.alter(change)) return [...new Set([...first.notices, ...notices])];
  }
}
