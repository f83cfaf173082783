import { backoffMs, sleep } from '../../base/clock.ts';
import { isLeisterError, isUnreachable, messageOf, UnreachableError } from '../../base/errors.ts';
import type { Sink } from '../../contracts/sink.ts';
import type { Bolt, BoltCollector, TaskContext, Tuple } from '../../core/topology.ts';
import { redact } from '../../io/redact.ts';
import { EndOfAttempt, Failures, Fenced } from '../failures.ts';
import { HungCalls } from '../hung-calls.ts';
import { Figure, Meter } from '../meter.ts';
import type { BatchEnv, Deliver, Pulse, Roll } from '../protocol.ts';
import { sinkComponent } from '../wiring.ts';
import { Patience } from './patience.ts';
import { SinkBacklog } from './sink-backlog.ts';
import { SinkWriter } from './sink-writer.ts';

/** How long an orderly stop waits for a write that is under way. A flush is waited for while it gets on. */
const CLOSE_WAIT_MS = 2000;
/** A sink that catches up sooner than this is not named. */
const LASTING_MS = 5000;
/** A batch waits for so many txids to be taken, so that a backlog shrinks however slow the sink is. */
const TXIDS_PER_BATCH = 2;
/** Each timeout of a tuple that is held brings another. No more than the latest few can still be awaited. */
const HELD_MAX = 8;
const YIELD_AFTER_MS = 10;

interface Held {
  readonly tuple: Tuple;
  readonly occasion: Deliver['occasion'];
  /** The txids that the sink has taken since. */
  taken: number;
}

/**
 * Drains one sink's outbox in txid order, and retries by itself. It sets the run's pace by holding tuples: a working
 * sink until it has taken its rows, and one that is down or stalled only while its backlog is over the limit.
 */
export class SinkBolt implements Bolt {
  readonly #env: BatchEnv;
  readonly #name: string;
  readonly #canFlush: boolean;
  readonly #writer: SinkWriter;
  readonly #backlog: SinkBacklog;
  readonly #patience: Patience;
  readonly #failures: Failures;
  readonly #closed = new AbortController();
  readonly #held = new Set<Held>();
  #collector!: BoltCollector;
  #meter!: Meter;
  #calls!: HungCalls;
  /** The one loop that calls the sink, and whether it has to look at the outbox again. */
  #working: Promise<void> | undefined;
  #isWanted = false;
  #hasStopped = false;
  /** Why batches do not wait for the sink, until it next takes a txid. */
  #trouble: 'down' | 'stalled' | undefined;
  /** Set from a trouble until the outbox is empty. */
  #behind: { isLasting: boolean; readonly cancel: () => void } | undefined;
  /** The failures in a row, and the latest. */
  #failed: { readonly count: number; readonly error: unknown } | undefined;
  /** When the sink was last called, and when the call under way last took a part or gave a pulse. */
  #calledMs = -Infinity;
  #pulsedMs = -Infinity;

  constructor(env: BatchEnv, pipeline: string, name: string, sink: Sink<unknown>) {
    this.#env = env;
    this.#name = name;
    this.#canFlush = sink.flush !== undefined;
    this.#backlog = new SinkBacklog(env, name);
    this.#patience = new Patience(env);
    this.#failures = new Failures(env);
    this.#writer = new SinkWriter(env, sink, {
      pipeline,
      name,
      backlog: this.#backlog,
      closed: this.#closed.signal,
      call: (what, run) => this.#call(what, run),
      onPulse: () => this.#pulse(),
      onFlushDue: () => this.#wake(),
    });
  }

  prepare(context: TaskContext, collector: BoltCollector): void {
    this.#collector = collector;
    this.#meter = new Meter(context, this.#env.clock);
    this.#calls = HungCalls.of(this.#env, context);
    context.registerMetric(Figure.failing, () => Number(this.#isFailing));
    this.#env.stopSignal.addEventListener('abort', this.#review);
  }

  execute(tuple: Tuple): void {
    const message = tuple.values.message as Deliver | Roll | Pulse;
    if (message.kind === 'roll') return this.#collector.ack(tuple);
    if (message.kind === 'pulse') {
      const isAlive = this.#trouble || this.#hasMoved;
      return this.#held.size > 0 && isAlive ? this.#collector.ack(tuple) : this.#collector.fail(tuple);
    }
    const { owner, occasion } = message;
    this.#writer.owner = owner;
    if (occasion === 'reminder') this.#collector.ack(tuple);
    else this.#held.add({ tuple, occasion, taken: 0 });
    if (this.#held.size > HELD_MAX) this.#answer([...this.#held].slice(0, 1), 'fail');
    this.#wake();
    if (this.#trouble) this.#review();
  }

  async cleanup(): Promise<void> {
    const { settings, stopSignal } = this.#env;
    this.#closed.abort();
    this.#behind?.cancel();
    stopSignal.removeEventListener('abort', this.#review);
    const writer = this.#writer;
    // A run that has failed, or was stopped in the middle of a batch, has asked for no flush.
    const flushed = Promise.resolve(this.#working)
      .then(() => writer.flush())
      .catch((error: unknown) => void (this.#failed = { count: 1, error }));
    while (!(await this.#within(CLOSE_WAIT_MS, flushed)) && this.#canFlush && this.#isRecent(this.#pulsedMs));
    const failure = this.#failed?.error;
    // The run that has taken over finishes them.
    if (writer.owesFlush && !(failure instanceof Fenced)) {
      const cause = failure === undefined ? '' : ` ${messageOf(failure)}`;
      this.#warn(`holds rows that its readers cannot see yet. The next run finishes them.${cause}`);
    }
    if (!(await this.#within(settings.timeoutMs, writer.close())))
      this.#warn('has not returned from its close, and is left as it is.');
  }

  #warn(problem: string): void {
    this.#env.notify({ kind: 'notice', message: `WARNING: The sink "${this.#name}" ${problem}` });
  }

  async #within(ms: number, work: Promise<void>): Promise<boolean> {
    const done = new AbortController();
    void work.then(() => done.abort());
    await sleep(this.#env.clock, ms, done.signal);
    return done.signal.aborted;
  }

  #isRecent(timeMs: number): boolean {
    return this.#env.clock.now() - timeMs <= this.#env.settings.timeoutMs;
  }

  get #hasMoved(): boolean {
    return this.#isRecent(Math.max(this.#calledMs, this.#pulsedMs));
  }

  #wake(): void {
    this.#isWanted = true;
    if (!this.#hasStopped) this.#working ??= this.#work();
  }

  async #work(): Promise<void> {
    const { signal } = this.#closed;
    do {
      this.#meter.turnTo(Figure.busy);
      const goesOn = await this.#drain().then(
        () => true,
        (error: unknown) => this.#onFailure(error),
      );
      this.#meter.turnTo(undefined);
      this.#hasStopped = !goesOn;
      if (goesOn && this.#failed)
        await sleep(this.#env.clock, backoffMs(this.#failed.count, 25, 5000), signal);
    } while ((this.#isWanted || this.#failed) && !this.#hasStopped && !signal.aborted);
    this.#working = undefined;
  }

  async #drain(): Promise<void> {
    const { clock } = this.#env;
    const writer = this.#writer;
    await writer.open();
    for (let txids = 1, yieldedMs = clock.steadyMs(); !this.#closed.signal.aborted; txids++) {
      // The outbox can only be known to be empty for the tuples that came before it was read.
      const asked = [...this.#held];
      this.#isWanted = false;
      const rows = await writer.writeNext();
      if (rows !== undefined) this.#onTaken(rows);
      const isEnd = rows === undefined && asked.some((held) => this.#isLast(held));
      if (isEnd || writer.isFlushDue) await writer.flush();
      if (rows === undefined) return this.#onEmpty(asked);
      // With a sink that never waits, a long backlog would keep the thread.
      if (txids === 1 || clock.steadyMs() - yieldedMs < YIELD_AFTER_MS) continue;
      await sleep(clock, 0);
      yieldedMs = clock.steadyMs();
    }
  }

  #onTaken(rows: number): void {
    this.#meter.add(Figure.rows, rows);
    this.#tellIfMended();
    this.#trouble = this.#failed = undefined;
    for (const held of this.#held) held.taken++;
    this.#review();
  }

  async #onEmpty(asked: readonly Held[]): Promise<void> {
    this.#behind?.cancel();
    this.#tellIfMended();
    this.#trouble = this.#failed = this.#behind = undefined;
    await this.#backlog.emptied(this.#writer.txid);
    this.#answer(asked, 'ack');
  }

  #tellIfMended(): void {
    if (this.#failed) this.#env.onMended?.({ component: sinkComponent(this.#name), txid: this.#writer.txid });
  }

  /** Says whether the run goes on. */
  async #onFailure(thrown: unknown): Promise<boolean> {
    const before = this.#failed;
    this.#failed = { count: (before?.count ?? 0) + 1, error: thrown };
    if (this.#closed.signal.aborted) {
      // What has thrown is not flushed.
      if (this.#canFlush) await this.#writer.close();
      return false;
    }
    // On a cluster the holder is most likely this task's predecessor, which Storm is about to end.
    const locked = this.#env.cluster && isLeisterError(thrown, 'OUTPUT_LOCKED');
    const error = locked ? new UnreachableError(messageOf(thrown)) : thrown;
    const isOutage = isUnreachable(error);
    const message = messageOf(error).split('\n')[0]!;
    const isRepeat = isOutage && before !== undefined && messageOf(before.error) === messageOf(error);
    if (isRepeat)
      this.#env.notify({ kind: 'retrying', message, component: sinkComponent(this.#name), isRepeat });
    const goesOn = isRepeat || this.#report(error);
    if (error instanceof EndOfAttempt) this.#answer([...this.#held], 'fail');
    else if (isOutage) this.#fallBehind('down', message);
    else if (goesOn) this.#review();
    this.#hasStopped = !goesOn;
    await this.#writer.close();
    return goesOn;
  }

  #report(error: unknown): boolean {
    return this.#failures.report(error, this.#writer.txid, sinkComponent(this.#name));
  }

  #call(what: string, run: () => Promise<unknown>): Promise<unknown> {
    const call = {
      component: sinkComponent(this.#name),
      describe: () => `The ${what} of the sink "${this.#name}"`,
    };
    // A bad setting is to stop the run before anything is read, even if it takes a while to find.
    const isLong = what === 'open' && this.#backlog.unopenedTxid !== undefined;
    const onStall = (): void => this.#fallBehind('stalled', `Its ${what} has not returned.`);
    this.#calledMs = this.#env.clock.now();
    return this.#calls
      .watch(call, () => this.#patience.time(run, isLong, this.#closed.signal, onStall))
      .finally(() => (this.#pulsedMs = -Infinity));
  }

  #pulse(): void {
    this.#pulsedMs = this.#env.clock.now();
    this.#patience.pulse();
    this.#calls.pulse();
  }

  #fallBehind(trouble: 'down' | 'stalled', cause: string): void {
    const { clock, settings } = this.#env;
    this.#trouble = trouble;
    this.#backlog.fellBehind(redact(cause));
    this.#behind ??= {
      isLasting: false,
      cancel: clock.setTimer(Math.min(LASTING_MS, settings.timeoutMs), () => {
        this.#behind!.isLasting = true;
        void this.#release();
      }),
    };
    this.#review();
  }

  #isLast({ occasion }: Held): boolean {
    return occasion === 'end' || occasion === 'stop';
  }

  #isStopping({ occasion }: Held): boolean {
    return occasion === 'stop' || this.#env.stopSignal.aborted;
  }

  /** Whether a tuple has waited enough, though the outbox is not empty. */
  #isDue(held: Held): boolean {
    if (this.#isStopping(held)) {
      // A stop gives a slow call a little longer.
      if (this.#failed || (this.#trouble && this.#behind?.isLasting)) return true;
    }
    return !this.#isLast(held) && (this.#trouble !== undefined || held.taken >= TXIDS_PER_BATCH);
  }

  /** Whether the run stands still, for a sink that is down or hung. */
  get #isFailing(): boolean {
    if (!this.#trouble || (this.#trouble === 'stalled' && this.#hasMoved)) return false;
    return [...this.#held].some((held) => this.#backlog.isFull || this.#isLast(held));
  }

  readonly #review = (): void => {
    if ([...this.#held].some((held) => this.#isDue(held))) void this.#release();
  };

  /** Acks the tuples that are due, unless the backlog is full. */
  async #release(): Promise<void> {
    if (this.#closed.signal.aborted || this.#hasStopped) return;
    const due = [...this.#held].filter((held) => this.#isDue(held));
    try {
      await this.#backlog.count(this.#behind?.isLasting ?? false);
    } catch (error) {
      if (!this.#closed.signal.aborted && this.#report(error)) this.#answer(due, 'fail');
      return;
    }
    const { isFull } = this.#backlog;
    this.#answer(isFull ? due.filter((held) => this.#isStopping(held)) : due, 'ack');
  }

  #answer(tuples: readonly Held[], verdict: 'ack' | 'fail'): void {
    if (this.#closed.signal.aborted) return;
    for (const held of tuples) if (this.#held.delete(held)) this.#collector[verdict](held.tuple);
  }
}
