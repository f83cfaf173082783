import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Alteration, Declared, Store, StoreReader } from '../../contracts/store.ts';
import { CHANGES, isBeingRebuilt, isInner, PART, splitVersion } from '../../contracts/stored.ts';
import { Wiring } from '../wiring.ts';
import { archivesOf } from './archives.ts';
import { checkConsumers, withStoredNames } from './changes-names.ts';
import type { Deploy } from './deploy.ts';
import { checkMirrors } from './mirrors.ts';
import { nextProgress } from './next-progress.ts';
import { checkRebuild } from './rebuild-limits.ts';
import { rebuildScopeOf, rebuildsDue, type RebuildScope } from './rebuild-scope.ts';
import { renamedView } from './renamed-view.ts';
import { checkFirstNames, checkOldNames, renamesBeside, renamesOf } from './renames.ts';
import { checkNewSources, describeReset, sparedBy } from './rereading.ts';
import { conflict, declarationOf } from './shapes.ts';
import { checkKeptState, checkUnusedName } from './stored-rows.ts';
import { resetsOf } from './tables.ts';
import { trapsOf } from './traps.ts';
import { withVersions } from './versions.ts';

export interface DeployOptions {
  readonly reset?: readonly string[] | undefined;
  readonly rename?: Readonly<Record<string, string>> | undefined;
  /** Each is `NAME` or `NAME@TAG`. */
  readonly rebuild?: readonly string[] | undefined;
}

export interface Review {
  readonly change: Alteration;
  readonly notices: string[];
  /** The state under the names that the change gives. */
  readonly view: StoreReader;
  /** The change can then be made only by the rebuild's commit. */
  readonly rebuild?: { readonly deploy: Deploy; readonly scope: RebuildScope; readonly notices: string[] };
}

/** Refuses a plan that does not fit what is saved, or gives what a run must change and say. It writes nothing. */
export async function reviewStore(real: StoreReader, planned: Plan, options: DeployOptions): Promise<Review> {
  const stored = await real.head();
  const resuming = stored.txid > 0;
  if (resuming && stored.pipeline !== planned.name) {
    refuse(
      'OTHER_PIPELINE',
      `This state belongs to the pipeline "${stored.pipeline}", not "${planned.name}". Give each its own ${option('state')}.`,
    );
  }
  const renames = await renamesOf(real, stored, planned, options.rename ?? {});
  const store = renamedView(real, renames.pairs, renames.renamed);
  const head = { ...(await store.head()), attempt: stored.attempt, txid: stored.txid };
  const catalog = await store.catalog();
  const saved = new Map(
    catalog.map((entry) => [entry.name, { ...entry, detail: splitVersion(entry).detail }]),
  );
  const records = resuming ? (head.progress.program?.states ?? []) : [];
  const emptied = resetsOf(planned, options.reset ?? [], saved, records);
  const plan = withStoredNames(
    planned,
    records.filter(({ name }) => !emptied.includes(name)),
  );
  const wiring = new Wiring(plan);
  const states = plan.steps.flatMap(({ name, operator }, step) =>
    wiring.outline.owns(step) ? { name, step, operator } : [],
  );
  const wanted: Declared[] = [
    ...plan.sources.map(({ name, source }) => ({ name, kind: 'source', detail: source.kind ?? 'custom' })),
    ...archivesOf(plan),
    ...states.map(({ name, operator }) => ({ name, ...operator.shape })),
    ...plan.sinks.map(({ name, sink }) => ({ name, kind: 'sink', detail: sink.kind ?? 'custom' })),
  ];
  checkResets(emptied, [...wanted, ...saved.values()]);

  const notices = [...renames.notices];
  const kept = new Map([...saved].filter(([name]) => resuming && !emptied.includes(name)));
  const due = rebuildsDue({ wiring, head, kept }, options.rebuild ?? [], notices);
  // A new state has every name from the start.
  const asked = resuming ? [...new Set(due.map(([name]) => name))] : [];
  const scope =
    asked.length > 0 ? rebuildScopeOf({ wiring, head, kept }, asked, options.reset ?? []) : undefined;
  const replaced = withOldParts(scope?.replaced ?? [], records, saved);
  for (const name of replaced) kept.delete(name);
  const reset = emptied.filter((name) => !replaced.includes(name));
  const rebuilt = [...replaced, ...(scope?.sinks ?? [])];
  const partitions = resuming ? (await store.partitions()).filter(({ source }) => kept.has(source)) : [];
  const deploy: Deploy = { wiring, planned, states, store, head, reset, rebuilt, kept, partitions };

  checkOldNames(
    deploy,
    wanted.map(({ name }) => name),
  );
  await checkMirrors(deploy);
  for (const name of reset) {
    if (saved.has(name)) notices.push(...(await describeReset(deploy, name, saved.get(name)!.kind)));
  }
  const versions = new Map(catalog.map((entry) => [entry.name, splitVersion(entry).version]));
  const declarations = wanted.map((entry) => declarationOf(deploy, entry, notices));
  checkFirstNames([...wanted, ...saved.values()], renames.renamed);
  const { declare, migrations } = await withVersions(deploy, declarations, versions, notices);
  notices.push(...(await checkWhatStays(deploy, wanted)), ...checkNewSources(deploy), ...trapsOf(wiring));
  const done = [...(head.progress.rebuilt ?? []), ...due];
  const progress = {
    ...nextProgress(deploy, notices),
    ...(migrations.length > 0 && { migrations }),
    ...(done.length > 0 && { rebuilt: done }),
  };
  const rebuild = scope && { deploy, scope, notices: await checkRebuild(deploy, scope, progress) };

  // Before the first commit nothing is worth keeping, so a failed first run does not bind the next.
  const discarded = [...saved.values()].filter((entry) => {
    const now = wanted.find(({ name }) => name === entry.name);
    return !resuming && (!now || conflict(entry, now));
  });
  const { rename, setAside } = renamesBeside(renames.pairs, scope?.replaced ?? []);
  const change = {
    pipeline: plan.name,
    rename,
    declare,
    reset: [...reset, ...replaced, ...setAside, ...discarded.map(({ name }) => name)],
    spared: reset.length > 0 ? sparedBy(deploy) : [],
    basis: { attempt: head.attempt, txid: head.txid, progress },
  };
  return { change, notices, view: store, rebuild };
}

function checkResets(reset: readonly string[], known: readonly Declared[]): void {
  const unknown = reset.find((name) => !known.some((entry) => entry.name === name));
  if (unknown === undefined) return;
  const all = [...new Set(known.flatMap((entry) => (isInner(entry) ? [] : entry.name)))].join(', ');
  refuse('USAGE', `There is no "${unknown}" to reset. The names are: ${all}.`);
}

/** An operator that is replaced may have had other parts than it has now. */
function withOldParts(
  names: readonly string[],
  records: readonly { name: string; partOf?: string }[],
  saved: ReadonlyMap<string, Declared>,
): string[] {
  const parts = records.filter(
    ({ name, partOf }) => names.includes(partOf!) && saved.get(name)?.kind === PART,
  );
  return [...new Set([...names, ...parts.map(({ name }) => name)])];
}

async function checkWhatStays(deploy: Deploy, wanted: readonly Declared[]): Promise<string[]> {
  const { states, kept, rebuilt, head, store } = deploy;
  const names = wanted.map(({ name }) => name);
  const notices: string[] = [];
  for (const state of states)
    if (kept.has(state.name)) notices.push(...(await checkKeptState(deploy, state)));
  for (const state of states) if (state.operator.shape.kind === CHANGES) await checkConsumers(deploy, state);
  // What is rebuilt needs no row that waits in a name which has gone.
  const owed = names.filter((name) => !rebuilt.includes(name));
  for (const name of kept.keys())
    if (!names.includes(name)) notices.push(...(await checkUnusedName(deploy, name, owed)));
  for (const { sink, txids } of head.txid > 0 ? (await store.counts()).undelivered : []) {
    if (wanted.some(({ name, kind }) => name === sink && kind === 'sink')) continue;
    notices.push(
      `WARNING: rows of ${txids} txid(s) never reached the sink "${sink}". They wait for a sink of that name.`,
    );
  }
  return notices;
}

/**
 * Makes the deploy, unless it is refused, and gives what the user should be told. If a rebuild is due, it changes
 * nothing and gives that.
 */
export async function prepareStore(
  store: Store,
  plan: Plan,
  options: DeployOptions,
): Promise<Pick<Review, 'notices' | 'rebuild'>> {
  const first = await reviewStore(store, plan, options);
  if (first.rebuild) return { notices: [], rebuild: first.rebuild };
  // A rebuild that was cut short has left them.
  const reserved = (await store.catalog()).filter(isBeingRebuilt).map(({ name }) => name);
  if (reserved.length === 0 && (await store.alter(first.change))) return first;
  // A run that has the state has committed since. It is fenced, so that what is reviewed next stays as it is.
  for (let reset = reserved; ; reset = []) {
    await store.alter({ pipeline: (await store.head()).pipeline ?? plan.name, declare: [], reset });
    // The first try may also have gone through with its answer lost, and removed a name.
    const stored = new Set([...(await store.catalog()), ...first.change.declare].map(({ name }) => name));
    const again = await reviewStore(store, plan, {
      ...options,
      reset: options.reset?.filter((name) => stored.has(name)),
    });
    if (again.rebuild) return { notices: [], rebuild: again.rebuild };
    if (await store.alter(again.change))
      return { notices: [...new Set([...first.notices, ...again.notices])] };
  }
}
