import { backoffMs } from '../base/clock.ts';
import { parseDuration, type Duration } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import { checkOptions } from '../base/options.ts';
import { isPromise } from '../base/promise.ts';
import { Queue } from '../base/queue.ts';
import { CircuitBreaker } from './circuit-breaker.ts';
import { describeMessageId } from './ids.ts';
import { DEFAULT_STREAM } from './topology.ts';
import type { Outputs, Spout, SpoutCollector, SpoutEmitOptions, TaskContext, Values } from './topology.ts';

export interface DeadMessage {
  readonly messageId: unknown;
  readonly stream: string;
  readonly values: Values;
  readonly attempts: number;
}

export interface ReplayOptions {
  /** Replays after the first attempt. Default 10; `Infinity` never gives up. */
  readonly retries?: number;
  /** The wait before the first replay, which doubles up to `maxBackoff`. Defaults: 100ms and 10s. */
  readonly backoff?: Duration;
  readonly maxBackoff?: Duration;
  /** Takes a message that is out of retries, which is then acked. Without this the inner spout gets `fail`. */
  onDeadLetter?(message: DeadMessage): unknown;
  /** Pauses for `cooldown` when `failureRate` of the last `window` attempts failed. Defaults: 5s, 0.5, 40. */
  readonly breaker?: false | { window?: number; failureRate?: number; cooldown?: Duration };
}

/** With this many waiting for a replay, the inner spout is not asked for more. */
const WAITING_MAX = 1000;

/** The message id that the engine sees. */
class Held {
  readonly values: Values;
  readonly options: SpoutEmitOptions;
  attempts = 0;
  ticket = 0;

  constructor(values: Values, options: SpoutEmitOptions) {
    this.values = values;
    this.options = options;
  }

  /** Traces and debug lines show the inner spout's id. */
  toString(): string {
    return describeMessageId(this.options.messageId);
  }
}

/** Wraps a spout, keeps what it emits with a message id, and replays what fails. */
export class ReplayingSpout implements Spout {
  readonly outputs: Outputs | undefined;
  readonly pinned: boolean | undefined;
  readonly #inner: Spout;
  readonly #options: ReplayOptions;
  readonly #retries: number;
  readonly #backoffMs: number;
  readonly #maxBackoffMs: number;
  readonly #cooldownMs: number;
  readonly #breaker: CircuitBreaker;
  readonly #due = new Queue<Held>();
  readonly #backingOff = new Map<Held, () => void>();
  #context!: TaskContext;
  #collector!: SpoutCollector;
  #cancelCooldown: (() => void) | undefined;
  #asking = false;
  #thrown: { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(
    inner: Spout & ThisType<Spout & { collector: SpoutCollector } & Values>,
    options: ReplayOptions = {},
  ) {
    if (typeof inner?.nextTuple !== 'function')
      refuse('BAD_TOPOLOGY', `ReplayingSpout wraps a spout, not ${preview(inner, 80)}.`);
    checkOptions(options, ['retries', 'backoff', 'maxBackoff', 'onDeadLetter', 'breaker'], 'ReplayingSpout');
    const { retries = 10, backoff = 100, maxBackoff = '10s', breaker = {} } = options;
    checkOptions(breaker || {}, ['window', 'failureRate', 'cooldown'], "ReplayingSpout's breaker");
    const { window = 40, failureRate = 0.5, cooldown = '5s' } = breaker || {};
    const need = (valid: boolean, name: string, value: unknown, wanted: string): void => {
      if (!valid)
        refuse('BAD_TOPOLOGY', `ReplayingSpout's ${name} is ${preview(value)}, but must be ${wanted}.`);
    };
    need(retries >= 0 && Math.floor(retries) === retries, 'retries', retries, 'a whole number from 0');
    need(Number.isInteger(window) && window > 0, 'breaker.window', window, 'a whole number from 1');
    need(failureRate > 0 && failureRate <= 1, 'breaker.failureRate', failureRate, 'above 0 and at most 1');
    const { onDeadLetter: hook } = options;
    need(hook === undefined || typeof hook === 'function', 'onDeadLetter', hook, 'a function');
    this.outputs = inner.outputs;
    this.pinned = inner.pinned;
    this.#inner = inner;
    this.#options = options;
    this.#retries = retries;
    this.#backoffMs = parseDuration(backoff, "ReplayingSpout's backoff", 1);
    this.#maxBackoffMs = Math.max(this.#backoffMs, parseDuration(maxBackoff, "ReplayingSpout's maxBackoff"));
    this.#cooldownMs = parseDuration(cooldown, "ReplayingSpout's breaker.cooldown");
    this.#breaker = new CircuitBreaker(window, breaker ? failureRate : Infinity);
  }

  getComponentConfiguration(): Record<string, unknown> {
    return this.#inner.getComponentConfiguration?.() ?? {};
  }

  open(context: TaskContext, collector: SpoutCollector): unknown {
    this.#context = context;
    this.#collector = collector;
    context.registerMetric('replay.waiting', () => this.#waiting);
    context.registerMetric('replay.breakerOpen', () => Number(!this.#breaker.allows));
    return this.#inner.open?.(context, {
      reportError: collector.reportError,
      emit: (values, options) => {
        if ((options?.messageId ?? undefined) === undefined) return collector.emit(values, options);
        const held = new Held(values, { ...options });
        if (this.#breaker.allows) return this.#send(held);
        this.#due.push(held);
        return [];
      },
    });
  }

  nextTuple(): unknown {
    if (this.#thrown) throw this.#thrown.error;
    if (this.#breaker.allows && this.#due.length > 0) return this.#send(this.#due.shift()!);
    if (this.#breaker.allows && !this.#asking && this.#waiting < WAITING_MAX) {
      const result = this.#inner.nextTuple();
      if (!isPromise(result)) return undefined;
      // Its promise may stay pending for long, and replays must not wait for it.
      this.#asking = true;
      const answered = (): void => {
        this.#asking = false;
        this.#wake?.();
      };
      result.then(answered, (error) => {
        this.#thrown = { error };
        answered();
      });
    }
    return new Promise<void>((resolve) => (this.#wake = resolve));
  }

  ack(held: Held): unknown {
    this.#record(held, false);
    return this.#inner.ack?.(held.options.messageId);
  }

  fail(held: Held): unknown {
    if (this.#context.signal.aborted) return this.#inner.fail?.(held.options.messageId);
    this.#record(held, true);
    if (held.attempts > this.#retries) return this.#giveUp(held);
    const delayMs = backoffMs(held.attempts, this.#backoffMs, this.#maxBackoffMs);
    const cancel = this.#context.clock.setTimer(delayMs, () => {
      this.#backingOff.delete(held);
      this.#due.push(held);
      this.#wake?.();
    });
    this.#backingOff.set(held, cancel);
    return undefined;
  }

  activate(): unknown {
    return this.#inner.activate?.();
  }

  deactivate(): unknown {
    return this.#inner.deactivate?.();
  }

  /** What still waits for a replay goes back to the inner spout as failed. */
  async close(): Promise<void> {
    this.#cancelCooldown?.();
    for (const [held, cancel] of this.#backingOff) {
      cancel();
      this.#due.push(held);
    }
    try {
      for (let left = this.#due.length; left > 0; left--) {
        const { messageId } = this.#due.shift()!.options;
        await this.#inner.fail?.(messageId);
      }
    } finally {
      await this.#inner.close?.();
    }
  }

  get #waiting(): number {
    return this.#due.length + this.#backingOff.size;
  }

  #send(held: Held): readonly number[] {
    held.attempts++;
    held.ticket = this.#breaker.pass();
    return this.#collector.emit(held.values, { ...held.options, messageId: held });
  }

  #record(held: Held, failed: boolean): void {
    if (this.#breaker.record(held.ticket, failed)) {
      this.#cancelCooldown = this.#context.clock.setTimer(this.#cooldownMs, () => {
        this.#breaker.probe();
        this.#wake?.();
      });
    }
    this.#wake?.();
  }

  async #giveUp({ values, options: { messageId, stream = DEFAULT_STREAM }, attempts }: Held): Promise<void> {
    this.#collector.reportError(`Gave up on message ${preview(messageId)} after ${attempts} attempts.`);
    if (!this.#options.onDeadLetter) return void (await this.#inner.fail?.(messageId));
    try {
      await this.#options.onDeadLetter({ messageId, stream, values, attempts });
    } catch (error) {
      await this.#inner.fail?.(messageId);
      throw error;
    }
    await this.#inner.ack?.(messageId);
  }
}
