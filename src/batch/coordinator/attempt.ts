import type { Head } from '../../contracts/store.ts';
import type { TaskContext } from '../../core/topology.ts';
import { QuietFailure } from '../failures.ts';
import type { Pace } from '../meter.ts';
import type { Batch, BatchEnv, Mode } from '../protocol.ts';
import { COMMITTER, sinkComponent, type Wiring } from '../wiring.ts';
import type { BatchSize } from './batch-size.ts';
import type { Tracker } from './coordinate.ts';
import { Listing } from './listing.ts';

/** What the coordinator keeps from one attempt to the next. */
export interface Memory {
  readonly size: BatchSize;
  /** Failed attempts since a batch last succeeded. */
  failures: number;
  /** Never falls, even if the clock does. */
  nowMs: number;
  /** Keeps `nowMs` where it is, even for batches that read and for a new attempt. */
  clockStopped?: boolean;
  bootstrapped?: boolean;
  /** The input has ended, and only the drain is left. */
  draining?: boolean;
  /** The dead letters that this run has still to retry. */
  letters?: { afterId: number; readonly upToId: number };
}

export interface Run {
  readonly wiring: Wiring;
  readonly env: BatchEnv;
  readonly context: TaskContext;
  readonly tracker: Tracker;
  readonly memory: Memory;
  readonly pace: Pace;
  readonly stopping: AbortSignal;
}

export interface Result {
  readonly empty: boolean;
  readonly rows: number;
  readonly more: boolean;
  readonly due: boolean;
}

/** Sends one attempt's batches, and learns from the store what became of each. */
export class Attempt {
  readonly run: Run;
  readonly listing: Listing;
  head: Head;
  timedOut = false;
  readonly #owner: string;
  readonly #number: number;
  readonly #inFlight: { sentMs: number; verdict: Promise<boolean> }[] = [];
  #settled = 0;

  constructor(run: Run, head: Head) {
    this.run = run;
    this.head = head;
    this.listing = new Listing(run.wiring, run.env, run.context);
    this.#owner = head.owner;
    this.#number = head.attempt;
  }

  get inFlight(): number {
    return this.#inFlight.length;
  }

  /** Opens the sinks and empties their outboxes, so that nothing is read while a sink is behind. */
  async deliver(): Promise<void> {
    const { wiring, context, tracker } = this.run;
    const tasks = wiring.plan.sinks.flatMap(({ name }) => context.tasksOf(sinkComponent(name)));
    if (tasks.length === 0) return;
    const message = { kind: 'deliver', owner: this.#owner } as const;
    if (!(await tracker.track(tasks.map((task) => [task, message])))) throw new QuietFailure();
  }

  send(mode: Mode): void {
    const { wiring, env, context, tracker, memory } = this.run;
    const sentMs = env.clock.now();
    // Timers that set themselves again would never catch up with a clock that moved while they fire.
    const moves = mode.kind === 'read' || mode.kind === 'retry' || this.#settled + this.inFlight === 0;
    if (moves && !memory.clockStopped) memory.nowMs = Math.max(memory.nowMs, Math.floor(sentMs));
    const batch: Batch = {
      kind: 'batch',
      owner: this.#owner,
      attempt: this.#number,
      sequence: this.#settled + this.inFlight + 1,
      settled: this.#settled,
      mode,
      txid: this.head.txid,
      progress: this.head.progress,
      nowMs: memory.nowMs,
      sentMs,
      rowsMax: memory.size.rows,
      careful: memory.failures > 0 || mode.kind === 'retry',
      partitions: [],
    };
    const sources = mode.kind === 'read' ? mode.sources : [];
    const tasks = [COMMITTER, ...wiring.states, ...wiring.readers].flatMap((id) => context.tasksOf(id));
    const verdict = tracker.track(
      tasks.map((task) => [task, { ...batch, partitions: this.listing.assignedTo(task, sources) }]),
    );
    this.#inFlight.push({ sentMs, verdict });
  }

  /** Waits for the oldest batch in flight. An ack carries nothing, so the store says what it committed. */
  async settle(): Promise<Result> {
    const { env, memory } = this.run;
    const { sentMs, verdict } = this.#inFlight[0]!;
    const acked = await verdict;
    const tookMs = env.clock.now() - sentMs;
    if (!acked) {
      this.timedOut = tookMs >= env.settings.timeoutMs * 0.99;
      throw new QuietFailure();
    }
    const head = await env.store.head();
    // Another coordinator has recovered since. The next recovery says whether this one still owns the store.
    if (head.attempt !== this.#number) throw new QuietFailure();
    this.head = head;
    this.#inFlight.shift();
    this.#settled++;
    await this.listing.absorb(head.txid);
    const { last } = head;
    if (last?.attempt !== this.#number || last.sequence < this.#settled) {
      return { empty: true, rows: 0, more: false, due: false };
    }
    memory.failures = 0;
    if (last.more || last.due) memory.size.onFull(tookMs);
    return { empty: false, rows: last.rows, more: last.more, due: last.due };
  }

  /** One batch, with none in flight beside it. */
  async runBatch(mode: Mode): Promise<Result> {
    this.send(mode);
    const result = await this.settle();
    this.run.pace.settled(false);
    return result;
  }
}
