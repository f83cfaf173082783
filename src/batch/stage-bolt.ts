import { sleep } from '../base/clock.ts';
import { MOVED } from '../base/moved.ts';
import type { Scratch } from '../contracts/scratch.ts';
import type { Bolt, BoltCollector, TaskContext, Tuple } from '../core/topology.ts';
import { isBlocked } from '../engine/bolt-task.ts';
import { Failures, EndOfAttempt, Abandoned, Cut } from './failures.ts';
import { Figure, Meter } from './meter.ts';
import {
  OUTPUTS,
  type Batch,
  type BatchEnv,
  type Deliver,
  type StageMessage,
  type Tracked,
} from './protocol.ts';
import { lengthOf, spool } from './spill/spool.ts';

/** One batch in one task. */
export interface Work {
  readonly batch: Batch;
  readonly env: BatchEnv;
  readonly context: TaskContext;
  readonly meter: Meter;
  /** Grows as messages arrive. */
  readonly inbox: StageMessage[];
  /** Aborts when the attempt is abandoned. */
  readonly signal: AbortSignal;
  /** Closed when the batch ends. */
  readonly scratch: Scratch;
  /** `moved` are buffers in the message that the task is done with. */
  send(task: number, message: StageMessage | Deliver, moved?: readonly ArrayBuffer[]): void;
  /** Waits for messages until the inbox is as needed. */
  until(ready: () => boolean): Promise<void>;
  /** Lets timers and signals through during long work, and throws if the attempt is abandoned. */
  yieldThread(): Promise<void>;
  /** Waits until the receivers have caught up with what was sent. */
  drain(): Promise<void>;
  /** Says that a batch which cannot be cut is getting on, and may take so many timeouts over its next step. */
  pulse(timeouts?: number): void;
}

/** A task's memory for one attempt. It gets the attempt's batches one by one, from the first. */
export interface Stage {
  run(work: Work): Promise<void>;
}

interface Slot {
  tuple?: Tuple;
  batch?: Batch;
  readonly inbox: StageMessage[];
  /** Of the messages that have come, spooled or not. */
  length: number;
  readonly scratch: Scratch;
  readonly renewals: Tuple[];
}

interface Attempt {
  readonly number: number;
  readonly abort: AbortController;
  readonly slots: Map<number, Slot>;
  /** The sequence that the stage is at. */
  next: number;
  wake?: () => void;
  wasCut?: boolean;
}

const YIELD_AFTER_MS = 20;
const DRAIN_POLL_MS = 5;

/**
 * Runs a stage as a bolt. It holds each batch's tuple until the stage has finished it, so the acker completes
 * a batch only when every task has. `execute` merely files messages, so a new attempt never waits behind an old.
 */
export class StageBolt implements Bolt {
  readonly outputs: typeof OUTPUTS = OUTPUTS;
  readonly #env: BatchEnv;
  readonly #newStage: (context: TaskContext) => Stage;
  readonly #onPrepare: (context: TaskContext) => void;
  readonly #failures: Failures;
  #meter!: Meter;
  #context!: TaskContext;
  #collector!: BoltCollector;
  #attempt: Attempt | undefined;
  #aliveUntilMs = -Infinity;

  constructor(
    env: BatchEnv,
    newStage: (context: TaskContext) => Stage,
    onPrepare: (context: TaskContext) => void,
  ) {
    this.#env = env;
    this.#onPrepare = onPrepare;
    this.#newStage = newStage;
    this.#failures = new Failures(env);
  }

  prepare(context: TaskContext, collector: BoltCollector): void {
    this.#context = context;
    this.#collector = collector;
    this.#meter = new Meter(context, this.#env.clock);
    this.#onPrepare(context);
  }

  execute(tuple: Tuple): void {
    const message = tuple.values.message as Exclude<Tracked, Deliver> | StageMessage;
    if (message.kind === 'roll') return this.#collector.ack(tuple);
    if (message.kind === 'pulse') return this.#answer(tuple, this.#env.clock.now() < this.#aliveUntilMs);
    if (message.kind === 'inquiry')
      return this.#answer(tuple, this.#attempt?.number === message.attempt && this.#attempt.wasCut);
    if (!this.#attempt || message.attempt > this.#attempt.number) {
      this.#abandon();
      this.#attempt = { number: message.attempt, abort: new AbortController(), slots: new Map(), next: 1 };
      void this.#runAttempt(this.#attempt);
    }
    const attempt = this.#attempt;
    // A batch was confirmed that this task never finished: it has restarted, and lost what it held.
    if (message.attempt === attempt.number && message.kind === 'batch' && message.confirmed >= attempt.next) {
      this.#abandon();
    }
    if (message.attempt < attempt.number || attempt.abort.signal.aborted) {
      this.#collector.fail(tuple);
      return;
    }
    if (message.kind === 'renewal' && message.sequence < attempt.next) return this.#collector.ack(tuple);
    const slot = this.#slotOf(attempt, message.sequence);
    if (message.kind === 'renewal') slot.renewals.push(tuple);
    else if (message.kind === 'batch') {
      slot.tuple = tuple;
      slot.batch = message;
    } else this.#answer(tuple, this.#file(message, slot));
    attempt.wake?.();
  }

  #answer(tuple: Tuple, yes: boolean | undefined): void {
    if (yes) this.#collector.ack(tuple);
    else this.#collector.fail(tuple);
  }

  #file(message: StageMessage, slot: Slot): boolean {
    slot.length += lengthOf(message);
    const isBulky = (message.kind === 'chunk' || message.kind === 'sink rows') && message.isWhole;
    try {
      const fits = !isBulky || slot.length <= this.#env.settings.batchBytes / 2;
      slot.inbox.push(fits ? message : spool(message, slot.scratch));
      return true;
    } catch (error) {
      this.#failures.report(error, slot.batch?.txid ?? -1, this.#context.componentId);
      this.#abandon();
      return false;
    }
  }

  #slotOf(attempt: Attempt, sequence: number): Slot {
    let slot = attempt.slots.get(sequence);
    if (!slot) {
      slot = { inbox: [], length: 0, scratch: this.#env.openScratch(), renewals: [] };
      attempt.slots.set(sequence, slot);
    }
    return slot;
  }

  #end({ tuple, renewals, scratch }: Slot, isDone: boolean): void {
    scratch.close();
    for (const held of tuple ? [tuple, ...renewals] : renewals) this.#answer(held, isDone);
  }

  cleanup(): void {
    this.#abandon();
  }

  #abandon(): void {
    const attempt = this.#attempt;
    if (!attempt) return;
    attempt.abort.abort(new Abandoned());
    this.#meter.turnTo(undefined);
    this.#aliveUntilMs = -Infinity;
    for (const slot of attempt.slots.values()) this.#end(slot, false);
    attempt.slots.clear();
    attempt.wake?.();
  }

  async #runAttempt(attempt: Attempt): Promise<void> {
    const { clock, settings, slicer } = this.#env;
    const { signal } = attempt.abort;
    const meter = this.#meter;
    const until = async (ready: () => boolean): Promise<void> => {
      if (!signal.aborted) meter.turnTo(undefined);
      while (!signal.aborted && !ready()) await new Promise<void>((resolve) => (attempt.wake = resolve));
      signal.throwIfAborted();
      meter.turnTo(Figure.busy);
    };
    let yieldedMs = clock.now();
    const yieldThread = async (): Promise<void> => {
      if (!signal.aborted && (slicer ? slicer.isOver : Math.abs(clock.now() - yieldedMs) >= YIELD_AFTER_MS)) {
        meter.turnTo(undefined);
        await (slicer?.next() ?? sleep(clock, 0));
        if (!signal.aborted) meter.turnTo(Figure.busy);
        yieldedMs = clock.now();
      }
      signal.throwIfAborted();
    };
    const drain = async (): Promise<void> => {
      await yieldThread();
      while (isBlocked(this.#collector) && !signal.aborted) await sleep(clock, DRAIN_POLL_MS);
      signal.throwIfAborted();
    };
    const pulse = (timeouts = 1): void => {
      if (!signal.aborted) this.#aliveUntilMs = clock.now() + timeouts * settings.timeoutMs;
    };
    let txid = 0;
    try {
      const stage = this.#newStage(this.#context);
      for (; ; attempt.next++) {
        const slot = this.#slotOf(attempt, attempt.next);
        await until(() => slot.batch !== undefined);
        const anchors = [slot.tuple!];
        txid = slot.batch!.txid;
        yieldedMs = clock.now();
        await stage.run({
          batch: slot.batch!,
          env: this.#env,
          context: this.#context,
          meter,
          inbox: slot.inbox,
          signal,
          scratch: slot.scratch,
          send: (task, message, moved) => {
            signal.throwIfAborted();
            if (message.kind === 'chunk') {
              meter.add(Figure.rowsTo(this.#context.componentOf(task)!), message.rows);
            }
            this.#collector.emit({ message, [MOVED]: moved }, { anchors, task });
          },
          until,
          yieldThread,
          drain,
          pulse,
        });
        signal.throwIfAborted();
        attempt.slots.delete(attempt.next);
        this.#end(slot, true);
      }
    } catch (error) {
      // Whatever an abandoned attempt throws may come from reading a store that has moved on.
      const moot = signal.aborted || error instanceof EndOfAttempt || (await this.#isSuperseded(attempt));
      if (signal.aborted) return;
      attempt.wasCut = error instanceof Cut;
      // While a source is being read, the activity is its name.
      const at = meter.activity === Figure.busy ? undefined : meter.activity;
      if (!moot) this.#failures.report(error, txid, at ?? this.#context.componentId);
      this.#abandon();
    }
  }

  /** A task that was replaced never hears of the new attempt, so the store is asked. */
  #isSuperseded({ number }: Attempt): Promise<boolean> {
    return this.#env.store.head().then(
      (head) => head.attempt !== number,
      () => false,
    );
  }
}
