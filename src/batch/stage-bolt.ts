import { sleep } from '../base/clock.ts';
import type { Bolt, BoltCollector, TaskContext, Tuple } from '../core/topology.ts';
import { Failures, EndOfAttempt, Abandoned, Cut } from './failures.ts';
import { Figure, Meter } from './meter.ts';
import {
  OUTPUTS,
  type Batch,
  type BatchEnv,
  type Deliver,
  type Inquiry,
  type Roll,
  type StageMessage,
} from './protocol.ts';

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
  send(task: number, message: StageMessage | Deliver): void;
  /** Waits for messages until the inbox is as needed. */
  until(ready: () => boolean): Promise<void>;
  /** Lets timers and signals through during long work, and throws if the attempt is abandoned. */
  yieldThread(): Promise<void>;
}

/** A task's memory for one attempt. It gets the attempt's batches one by one, from the first. */
export interface Stage {
  run(work: Work): Promise<void>;
}

interface Slot {
  tuple?: Tuple;
  batch?: Batch;
  readonly inbox: StageMessage[];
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
    const message = tuple.values.message as Batch | Roll | Inquiry | StageMessage;
    if (message.kind === 'roll') return this.#collector.ack(tuple);
    if (message.kind === 'inquiry') {
      const wasCut = this.#attempt?.number === message.attempt && this.#attempt.wasCut;
      return wasCut ? this.#collector.ack(tuple) : this.#collector.fail(tuple);
    }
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
    const slot = slotOf(attempt, message.sequence);
    if (message.kind === 'batch') {
      slot.tuple = tuple;
      slot.batch = message;
    } else {
      slot.inbox.push(message);
      this.#collector.ack(tuple);
    }
    attempt.wake?.();
  }

  cleanup(): void {
    this.#abandon();
  }

  #abandon(): void {
    const attempt = this.#attempt;
    if (!attempt) return;
    attempt.abort.abort(new Abandoned());
    this.#meter.turnTo(undefined);
    for (const { tuple } of attempt.slots.values()) if (tuple) this.#collector.fail(tuple);
    attempt.slots.clear();
    attempt.wake?.();
  }

  async #runAttempt(attempt: Attempt): Promise<void> {
    const { clock } = this.#env;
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
      if (!signal.aborted && Math.abs(clock.now() - yieldedMs) >= YIELD_AFTER_MS) {
        meter.turnTo(undefined);
        await sleep(clock, 0);
        if (!signal.aborted) meter.turnTo(Figure.busy);
        yieldedMs = clock.now();
      }
      signal.throwIfAborted();
    };
    let txid = 0;
    try {
      const stage = this.#newStage(this.#context);
      for (; ; attempt.next++) {
        const slot = slotOf(attempt, attempt.next);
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
          send: (task, message) => {
            signal.throwIfAborted();
            if (message.kind === 'chunk') {
              meter.add(Figure.rowsTo(this.#context.componentOf(task)!), message.rows);
            }
            this.#collector.emit({ message }, { anchors, task });
          },
          until,
          yieldThread,
        });
        signal.throwIfAborted();
        attempt.slots.delete(attempt.next);
        this.#collector.ack(slot.tuple!);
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

function slotOf(attempt: Attempt, sequence: number): Slot {
  let slot = attempt.slots.get(sequence);
  if (!slot) attempt.slots.set(sequence, (slot = { inbox: [] }));
  return slot;
}
