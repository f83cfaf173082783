import { sleep } from '../../../base/clock.ts';
import { hashText } from '../../../base/key.ts';
import { atOnce, type Steps } from '../../../base/slicer.ts';
import type { Operator, TimerClock } from '../../../contracts/operator.ts';
import type { EntryWrites } from '../../../contracts/store.ts';
import type { Changes } from '../../chain/changes.ts';
import { Fenced } from '../../failures.ts';
import { Overlay, type StateReads, type StateWrites } from '../../spill/overlay.ts';
import type { Work } from '../../stage-bolt.ts';
import { CachePool } from './cache-pool.ts';
import { Cells } from './cells.ts';
import type { TimerQueues } from './scope.ts';
import { TimerQueue } from './timer-queue.ts';

const COMMIT_POLL_MS = 10;
/** A page of timers is read in one go. */
const SLICED_PAGE_ROWS = 1024;
const NO_WRITES: StateWrites = { entries: [], timers: [] };

const POOLS = new WeakMap<Work['env'], CachePool>();

interface Share {
  /** As the store knows it. */
  readonly name: string;
  readonly operator: Operator;
  readonly clocks: readonly TimerClock[];
  /** Among how many states the limits on memory are shared out. */
  readonly states: number;
  /** The store holds no entry of it. */
  readonly empty: boolean;
}

/** One task's entries and timers for one attempt. A batch's writes are in memory, or once it has spilled, in an overlay. */
export class TaskState {
  readonly name: string;
  readonly cells: Cells;
  readonly queues: TimerQueues = {};
  /** Its share of `leister.batch.mb`. */
  readonly share: number;
  #work: Work;
  #overlay: Overlay | undefined;
  #writes = NO_WRITES;
  /** To the caches each spill is the end of a batch, so their numbers run ahead of the sequence by this. */
  #spills = 0;
  /** The last batch that wrote anything, and the last that is known to be committed or empty. */
  #wrote = 0;
  #settled = 0;

  constructor(work: Work, { name, operator, clocks, states, empty }: Share) {
    const { env, context, batch } = work;
    const { settings, limitMet, slicer } = env;
    const tasks = context.tasksOf(context.componentId).length;
    const bytesMax = settings.cacheBytes / states / tasks / (1 + clocks.length);
    this.name = name;
    this.share = settings.batchBytes / states / tasks;
    this.#work = work;
    const under = (): StateReads => this.#overlay ?? env.store;
    const store: StateReads = {
      readEntries: (...given) => under().readEntries(...given),
      readRanges: (...given) => under().readRanges(...given),
      readTimers: (...given) => under().readTimers(...given),
    };
    const readBytes = this.share / 4;
    const { rangeRows, chunkRowsMax } = settings;
    const pageRows = slicer ? Math.min(chunkRowsMax, SLICED_PAGE_ROWS) : chunkRowsMax;
    const seed = hashText(batch.owner);
    const pool = POOLS.get(env) ?? new CachePool();
    POOLS.set(env, pool);
    const roomOf = (part: string) => ({
      bytesMax,
      allowed: pool.join(`${context.taskId} ${part}`, bytesMax),
      readBytes,
    });
    this.cells = new Cells(store, name, operator, {
      ...roomOf('cells'),
      empty,
      seed,
      rangeRows,
      limitMet,
      slicer,
    });
    for (const clock of clocks) {
      const share = {
        name,
        clock,
        task: context.taskIndex,
        tasks,
        ...roomOf(clock),
        pageRows,
        limitMet,
        slicer,
      };
      this.queues[clock] = new TimerQueue(store, share);
    }
  }

  /** What this batch holds in memory. */
  get batchBytes(): number {
    const { event, wall } = this.queues;
    return this.cells.batchBytes + (event?.batchBytes ?? 0) + (wall?.batchBytes ?? 0);
  }

  async begin(work: Work): Promise<void> {
    this.#work = work;
    this.#settled = Math.max(this.#settled, work.batch.confirmed);
    // What the batch before has spilled is gone from memory, so the store must have it.
    if (this.#overlay) await this.#awaitCommit();
    this.#overlay = undefined;
    const steps = this.#beginCaches(this.#settled);
    if (!work.env.slicer) return atOnce(steps);
    while (!steps.next().done) await work.yieldThread();
  }

  /** Moves the batch's writes so far out of memory, and lets the caches shrink. No load may be pending. */
  async spill(): Promise<void> {
    await this.#awaitCommit();
    this.#work.env.limitMet?.('spill');
    this.#overlay ??= new Overlay(this.#work, this.name);
    await this.#overlay.add(this.#writes);
    this.#writes = NO_WRITES;
    await this.#overlay.add(this.#takeWrites());
    this.#spills++;
    atOnce(this.#beginCaches(this.#work.batch.sequence - 1));
  }

  /** Ends the batch's writing. */
  async finish(): Promise<void> {
    if (this.#overlay) return this.spill();
    const { slicer } = this.#work.env;
    if (slicer) await slicer.bulk();
    this.#writes = this.#takeWrites();
  }

  /** After `finish`: the entries that the batch has written, each once. */
  written(): Iterable<EntryWrites> {
    return this.#overlay?.entries(this.#pieceBytes) ?? this.#writes.entries;
  }

  /** Stages what has spilled, and gives the writes that are left for the report. */
  async stage(changes: Changes): Promise<StateWrites> {
    const writes = this.#writes;
    this.#writes = NO_WRITES;
    if (writes.entries.length + writes.timers.length > 0 || this.#overlay?.isEmpty === false)
      this.#wrote = this.#work.batch.sequence;
    for (const piece of this.#overlay?.entries(this.#pieceBytes) ?? [])
      await changes.stagePiece({ entries: [piece] });
    for (const piece of this.#overlay?.timers(this.#pieceBytes) ?? [])
      await changes.stagePiece({ timers: [piece] });
    return writes;
  }

  /** After `stage`. */
  get hasWritten(): boolean {
    return this.#wrote === this.#work.batch.sequence;
  }

  get #pieceBytes(): number {
    const { env, context } = this.#work;
    return env.settings.batchBytes / 4 / context.tasksOf(context.componentId).length;
  }

  #takeWrites(): StateWrites {
    const timers = Object.values(this.queues).flatMap((queue) => queue.takeWrites());
    return { entries: this.cells.takeWrites(), timers };
  }

  *#beginCaches(confirmed: number): Steps {
    for (const part of [this.cells, ...Object.values(this.queues)])
      yield* part.begin(this.#work.batch.sequence + this.#spills, confirmed + this.#spills);
  }

  /** Only the store can tell a task that its last writes are committed before the next batch does. */
  async #awaitCommit(): Promise<void> {
    const { env, batch, signal } = this.#work;
    while (this.#settled < this.#wrote) {
      const { attempt, last } = await env.store.head();
      if (attempt !== batch.attempt) throw new Fenced();
      if (last?.attempt === attempt) this.#settled = Math.max(this.#settled, last.sequence);
      if (this.#settled < this.#wrote) await sleep(env.clock, COMMIT_POLL_MS);
      signal.throwIfAborted();
    }
  }
}
