// A rebuild runs part of the program in a store of its own, on the rows that the state has committed. One commit then
// makes the whole deploy, so until that readers see what was, and a crash or a refusal leaves it.
import { encode } from '../../base/codec.ts';
import { isLeisterError, LeisterError, refuse } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Sink } from '../../contracts/sink.ts';
import type { SnapshotPage } from '../../contracts/snapshot.ts';
import type { Source } from '../../contracts/source.ts';
import type { Handle, Head, Store, WriteSet } from '../../contracts/store.ts';
import { BEING_REBUILT, isBeingRebuilt } from '../../contracts/stored.ts';
import { reviewStore, type DeployOptions, type Review } from '../deploy/prepare.ts';
import type { Bounds } from '../protocol.ts';
import type { Settings } from '../settings.ts';
import { sizeOf } from '../size-of.ts';
import { boundsOf } from './bounds.ts';
import { LetterMerge } from './letters.ts';
import { replayOf } from './replay.ts';
import { doubtsOf, partitionsWithTimes, progressWith, stateWrites } from './results.ts';
import { scratchPlanOf } from './scratch-plan.ts';

export interface ScratchStore {
  readonly store: Store;
  pages(): Iterable<SnapshotPage>;
  close(): Promise<void>;
}

/** What a rebuild needs of the place where it runs. */
export interface RebuildHost {
  readonly owner: string;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  readonly notice: Notice;
  now(): number;
  /** Lets the thread do other work. */
  pause(): Promise<void>;
  /** An empty store that no crash outlives. */
  openScratch(): ScratchStore;
  /** Runs the plan's batches to the end of its input, or until `signal` aborts. */
  run(plan: Plan, store: Store, settings: Settings, bounds: Bounds): Promise<void>;
}

type Rebuild = NonNullable<Review['rebuild']>;

/** Throws `INPUT_GONE` where a listing shows that. */
export async function replaysOf(
  { deploy, scope }: Rebuild,
  notice: Notice,
): Promise<Map<string, Source<unknown>>> {
  const { plan } = deploy.wiring;
  const replays = new Map<string, Source<unknown>>();
  for (const planned of plan.sources.filter(({ name }) => scope.sources.includes(name))) {
    const replay = replayOf(planned, { pipeline: plan.name, store: deploy.store, notice });
    replays.set(
      planned.name,
      await replay.catch((error) => Promise.reject(asRebuildError(scope.names, error))),
    );
  }
  return replays;
}

function asRebuildError(names: readonly string[], error: unknown): unknown {
  if (!isLeisterError(error) || ['UNSETTLED', 'SUPERSEDED', 'INTERNAL'].includes(error.code)) return error;
  const message = `The rebuild of ${quoted(names)} has changed nothing. ${error.message}`;
  return new LeisterError(error.code, message, { cause: error });
}

const quoted = (names: readonly string[]): string => names.map((name) => `"${name}"`).join(', ');

/** Makes a deploy that has a rebuild due. `store` must wait for a server that is out of reach. */
export async function rebuild(
  store: Store,
  plan: Plan,
  options: DeployOptions,
  host: RebuildHost,
): Promise<void> {
  const { head, review } = await holdStill(store, plan, options, host.owner);
  const { change, rebuild: due } = review;
  if (!due) {
    // Another run has made it meanwhile.
    if (!(await store.alter(change))) superseded();
    return review.notices.forEach(host.notice);
  }
  const { names } = due.scope;
  due.notices.forEach(host.notice);
  const scratch = host.openScratch();
  let isDone = false;
  try {
    isDone = await computeAndCommit(store, head, { ...review, rebuild: due }, scratch, host);
  } catch (error) {
    throw asRebuildError(names, error);
  } finally {
    await scratch.close();
    // If it cannot be done now, the next run does it.
    if (!isDone) await releaseNames(store, head).catch(() => {});
  }
  if (!isDone) host.notice(`The rebuild of ${quoted(names)} was stopped, and has changed nothing.`);
}

function superseded(): never {
  refuse('SUPERSEDED', 'Another run has taken over this state, so this one stops.');
}

/** Fences any other run, and reserves the new names, for which readers are then told to wait. */
async function holdStill(
  store: Store,
  plan: Plan,
  options: DeployOptions,
  owner: string,
): Promise<{ head: Head; review: Review }> {
  for (let reserve: string[] = []; ;) {
    const declare = reserve.map((name) => ({ name, ...BEING_REBUILT }));
    const left = (await store.catalog()).filter(isBeingRebuilt).map(({ name }) => name);
    await store.alter({ pipeline: (await store.head()).pipeline ?? plan.name, declare, reset: left });
    const head = (await store.recover(owner, true))!;
    const review = await reviewStore(store, plan, options);
    const stored = (await store.catalog()).map(({ name }) => name);
    const missing = review.rebuild?.scope.replaced.filter((name) => !stored.includes(name)) ?? [];
    if (missing.length === 0) return { head, review };
    reserve = [...reserve, ...missing];
  }
}

async function releaseNames(store: Store, { pipeline, attempt, txid, progress }: Head): Promise<void> {
  const reset = (await store.catalog()).filter(isBeingRebuilt).map(({ name }) => name);
  if (reset.length > 0)
    await store.alter({ pipeline: pipeline!, declare: [], reset, basis: { attempt, txid, progress } });
}

/** Says `false` if it was stopped first. */
async function computeAndCommit(
  store: Store,
  head: Head,
  { change, notices, rebuild: due }: Review & { rebuild: Rebuild },
  scratch: ScratchStore,
  host: RebuildHost,
): Promise<boolean> {
  const { deploy, scope } = due;
  const next = change.basis!.progress;
  const fence = { owner: head.owner, attempt: head.attempt };
  const stage = (writes: WriteSet): Promise<Handle> => store.stage(fence, writes, 'piece');

  // A txid may be delivered again, and then replaces what was staged of it.
  const delivered = new Map<string, Handle[]>();
  const sinkFor = (sink: string): Sink<unknown> => ({
    async write(rows, { txid }) {
      const handles: Handle[] = [];
      const { chunkRowsMax } = host.settings;
      const outbox = [];
      for (let from = 0; from < rows.length; from += chunkRowsMax)
        outbox.push({ sink, rows: `[${rows.slice(from, from + chunkRowsMax).map((row) => encode(row))}]` });
      handles.push(await stage({ outbox }));
      delivered.set(`${txid} ${sink}`, handles);
    },
  });
  const replays = await replaysOf(due, host.notice).catch((error: Error) =>
    Promise.reject(error.cause ?? error),
  );
  const scratchPlan = await scratchPlanOf(deploy, scope, replays, sinkFor);
  try {
    await prepareScratch(scratch.store, scratchPlan, due, next);
    const settings = {
      ...host.settings,
      follow: false,
      drain: false,
      retryDeadLetters: false,
      overlap: false,
    };
    if (scratchPlan.sources.length > 0)
      await host.run(scratchPlan, scratch.store, settings, await boundsOf(deploy, scope, next));
  } finally {
    for (const replay of replays.values()) await replay.close?.();
  }

  const handles = [...delivered.values()].flat();
  const letters = new LetterMerge(deploy, scope, scratchPlan);
  for (const writes of [stateWrites(scratch.pages(), scope.replaced), letters.writes(scratch.store)]) {
    for await (const piece of gathered(writes, host.settings.batchBytes / 8)) {
      if (host.signal.aborted) break;
      handles.push(await stage(piece));
      await host.pause();
    }
  }
  if (host.signal.aborted) return false;
  handles.push(
    await store.stage(fence, { partitions: await partitionsWithTimes(deploy, next, scratch.store) }),
  );
  const progress = await progressWith(deploy, scope, next, change.reset, scratch.store);
  const doubts = await doubtsOf(deploy, scope, next, scratch.store);

  const { rename, declare, reset, spared } = change;
  const result = await store.commit({
    ...{ ...fence, txid: head.txid + 1, sequence: 1, timeMs: host.now(), rows: 0 },
    ...{
      more: false,
      due: head.last?.due ?? false,
      progress,
      handles,
      alters: { rename, declare, reset, spared },
    },
  });
  // The answer to an earlier try may have been lost.
  if (result === 'fenced' && (await store.head()).last?.attempt !== head.attempt) superseded();
  const done = `Rebuilt ${quoted(scope.names)}, in txid ${head.txid + 1}.`;
  [...notices, ...doubts, ...letters.notices, done].forEach(host.notice);
  return true;
}

/** Its rows get the order ids that they have in the state. */
async function prepareScratch(
  store: Store,
  plan: Plan,
  { deploy }: Rebuild,
  next: Head['progress'],
): Promise<void> {
  const { change } = await reviewStore(store, plan, {});
  const basis = change.basis!;
  const program = basis.progress.program!;
  const sources = program.sources.map((source) => ({
    ...source,
    resetAt: next.program!.sources.find(({ name }) => name === source.name)?.resetAt,
  }));
  const progress = {
    ...basis.progress,
    program: { ...program, sources },
    renamed: deploy.head.progress.renamed,
  };
  await store.alter({ ...change, basis: { ...basis, progress } });
}

/** Joins write sets up to a size, since each piece has a cost of its own. It leaves out what is empty. */
async function* gathered(
  all: Iterable<WriteSet> | AsyncIterable<WriteSet>,
  bytesMax: number,
): AsyncIterable<WriteSet> {
  let held: Record<string, unknown[]> = {};
  let bytes = 0;
  for await (const writes of all) {
    for (const [part, list] of Object.entries(writes) as [string, unknown[]][]) {
      if (list.length > 0) held[part] = (held[part] ?? []).concat(list);
    }
    if ((bytes += sizeOf(writes)) < bytesMax) continue;
    if (Object.keys(held).length > 0) yield held;
    [held, bytes] = [{}, 0];
  }
  if (Object.keys(held).length > 0) yield held;
}
