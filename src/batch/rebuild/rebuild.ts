// A rebuild runs part of the program in a store of its own, on the rows that the state has committed. One commit then
// makes the whole deploy, so until that readers see what was, and a crash or a refusal leaves it.
import { isLeisterError, LeisterError, refuse } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { SnapshotPage } from '../../contracts/snapshot.ts';
import type { Source } from '../../contracts/source.ts';
import type { Head, Store } from '../../contracts/store.ts';
import { BEING_REBUILT, isBeingRebuilt } from '../../contracts/stored.ts';
import { reviewStore, type DeployOptions, type Review } from '../deploy/prepare.ts';
import type { Bounds } from '../protocol.ts';
import type { Settings } from '../settings.ts';
import { boundsOf } from './bounds.ts';
import { doubtsOf } from './doubts.ts';
import { LetterMerge } from './letters.ts';
import { replayOf } from './replay.ts';
import { partitionsWithTimes, progressWith, stateWrites } from './results.ts';
import { scratchPlanOf } from './scratch-plan.ts';
import { Staging } from './staging.ts';

export interface ScratchStore {
  readonly store: Store;
  pages(): Iterable<SnapshotPage>;
  close(): Promise<void>;
}

/** What a rebuild needs of the place where it runs. */
export interface RebuildHost {
  readonly settings: Settings;
  readonly signal: AbortSignal;
  readonly notice: Notice;
  now(): number;
  /** Lets the thread do other work. */
  readonly pause: () => Promise<void>;
  /** An empty store that no crash outlives. */
  openScratch(): ScratchStore;
  /** Runs the plan's batches to the end of its input, or until `signal` aborts. */
  run(plan: Plan, store: Store, settings: Settings, bounds: Bounds): Promise<void>;
}

/** A state that nothing else commits to, and the deploy as it is judged on that. */
export interface Held {
  readonly head: Head;
  readonly review: Review;
}

type Rebuild = NonNullable<Review['rebuild']>;

async function replaysOf({ deploy, scope }: Rebuild, notice: Notice): Promise<Map<string, Source<unknown>>> {
  const { plan } = deploy.wiring;
  const replays = new Map<string, Source<unknown>>();
  for (const planned of plan.sources.filter(({ name }) => scope.sources.includes(name)))
    replays.set(planned.name, await replayOf(planned, { pipeline: plan.name, store: deploy.store, notice }));
  return replays;
}

/** Throws `INPUT_GONE` where a listing shows that. It reads no row. */
export async function checkInput(due: Rebuild, notice: Notice): Promise<void> {
  await replaysOf(due, notice).catch((error) => Promise.reject(asRebuildError(due.scope.names, error)));
}

function asRebuildError(names: readonly string[], error: unknown): unknown {
  if (!isLeisterError(error) || ['UNSETTLED', 'SUPERSEDED', 'INTERNAL'].includes(error.code)) return error;
  const message = `The rebuild of ${quoted(names)} has changed nothing. ${error.message}`;
  return new LeisterError(error.code, message, { cause: error });
}

const quoted = (names: readonly string[]): string => names.map((name) => `"${name}"`).join(', ');

/** Makes a deploy that has a rebuild due. `store` must wait for a server that is out of reach. */
export async function rebuild(store: Store, { head, review }: Held, host: RebuildHost): Promise<void> {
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
export async function holdStill(
  store: Store,
  plan: Plan,
  options: DeployOptions,
  owner: string,
): Promise<Held> {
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
  const staging = new Staging(store, fence, host.settings);
  const replays = await replaysOf(due, host.notice);
  const scratchPlan = await scratchPlanOf(deploy, scope, replays, (sink) => staging.sinkFor(sink));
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

  const letters = new LetterMerge(deploy, scope, scratchPlan);
  for (const all of [stateWrites(scratch.pages(), scope.replaced), letters.writes(scratch.store)]) {
    for await (const writes of all) {
      if (host.signal.aborted) return false;
      await staging.add(writes);
      await host.pause();
    }
  }
  await staging.add({ partitions: await partitionsWithTimes(deploy, next, scratch.store) });
  const handles = await staging.finish();
  const progress = await progressWith(deploy, scope, next, change.reset, scratch.store);
  const doubts = await doubtsOf(deploy, scope, next, scratch.store, host.pause);
  if (host.signal.aborted) return false;

  const { rename, declare, reset, spared } = change;
  const result = await store.commit({
    ...fence,
    txid: head.txid + 1,
    sequence: 1,
    timeMs: host.now(),
    rows: 0,
    more: false,
    due: head.last?.due ?? false,
    progress,
    handles,
    alters: { rename, declare, reset, spared },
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
