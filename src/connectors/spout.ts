import { randomUUID } from 'node:crypto';
import { decode, encode } from '../base/codec.ts';
import { messageOf, preview, refuse } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';
import { isPromise } from '../base/promise.ts';
import { option } from '../base/spelling.ts';
import type { ConnectorContext, ReadResult, Source } from '../contracts/source.ts';
import { checkEmitOptions, checkFactory, checkInstance, readOutputs } from '../core/check.ts';
import { resolveConfig } from '../core/config.ts';
import { DEFAULT_STREAM } from '../core/topology.ts';
import type { Factory, Spout, SpoutCollector, SpoutEmitOptions, Values } from '../core/topology.ts';
import { systemClock } from '../io/system-clock.ts';
import { SOLE, type Sole } from './sole.ts';
import { Wakeup } from './wakeup.ts';

/** A spout cannot rewind, so a position means something only to the opening that gave it. */
interface Position {
  readonly opening: string;
  readonly rows: number;
}

const POLL_MS = 50;
/** How long a run that does not follow waits on one `nextTuple`, before it takes the spout to be dry. */
const DRY_AFTER_MS = 5000;
const READ_CHARS_MAX = 4_000_000;

/** An open spout, with what it has emitted that no commit holds yet. */
class Opening {
  readonly #id = randomUUID();
  readonly #spout: Spout;
  readonly #stream: string;
  readonly #context: ConnectorContext;
  readonly #closing = new AbortController();
  readonly #changed = new Wakeup();
  /** Encoded, so that a replay is not affected by what an operator did to a row. */
  readonly #held: { readonly text: string; readonly messageId: unknown }[] = [];
  readonly #acks: unknown[] = [];
  #acking: Promise<void> = Promise.resolve();
  #committed = 0;
  #served = 0;
  #emits = 0;
  #asking = false;
  #thrown: { error: unknown } | undefined;

  constructor(spout: Spout, stream: string, context: ConnectorContext) {
    this.#spout = spout;
    this.#stream = stream;
    this.#context = context;
  }

  async open(): Promise<this> {
    const { name, pipeline } = this.#context;
    await this.#spout.open?.(
      {
        taskId: 1,
        taskIndex: 0,
        componentId: name,
        config: resolveConfig({ 'topology.name': pipeline }, this.#spout.getComponentConfiguration?.() ?? {}),
        clock: systemClock,
        signal: this.#closing.signal,
        tasksOf: (componentId) => (componentId === name ? [1] : []),
        componentOf: (taskId) => (taskId === 1 ? name : undefined),
        registerMetric() {},
      },
      {
        emit: (values, options) => this.#emit(values, options),
        reportError: (error) => this.#context.notice(`The spout of "${name}" reports: ${messageOf(error)}`),
      },
    );
    await this.#spout.activate?.();
    return this;
  }

  async read(
    position: Position | undefined,
    limit: number,
    follow: boolean,
  ): Promise<ReadResult<unknown, Position>> {
    const from = Math.max(this.#committed, position?.opening === this.#id ? position.rows : 0);
    const rows: unknown[] = [];
    for (let chars = 0, asks = 0; rows.length < limit && chars < READ_CHARS_MAX;) {
      const next = this.#held[from + rows.length - this.#committed];
      if (next) {
        rows.push(decode(next.text));
        chars += next.text.length;
        continue;
      }
      // Only a read that has nothing yet may be the last of a run.
      const mayEndRun = !follow && rows.length === 0;
      if (asks++ > limit && !mayEndRun) break;
      const before = this.#emits;
      this.#ask();
      if (this.#asking && this.#emits === before) await this.#change(mayEndRun ? DRY_AFTER_MS : 1);
      this.#rethrow();
      if (this.#emits > before) continue;
      if (this.#asking && mayEndRun) {
        this.#context.notice(
          `The spout of "${this.#context.name}" is still waiting for input. To keep going, use ${option({ follow: true })}.`,
        );
      }
      break;
    }
    await this.#flushAcks();
    this.#served = Math.max(this.#served, from + rows.length);
    if (rows.length === 0) return { rows, position };
    const origin = { prefix: `${this.#context.name} tuple `, numbers: from + 1 };
    return { rows, origin, position: { opening: this.#id, rows: from + rows.length } };
  }

  async wait(signal: AbortSignal): Promise<void> {
    const dry = (): boolean => this.#committed + this.#held.length <= this.#served && !this.#thrown;
    while (dry() && !signal.aborted && !this.#closing.signal.aborted) {
      this.#ask();
      await this.#flushAcks();
      if (dry() && this.#asking) await this.#change(Infinity, signal);
      if (dry() && !this.#asking) await this.#change(POLL_MS, signal);
    }
  }

  commit({ opening, rows }: Position): Promise<void> {
    if (opening === this.#id && rows > this.#committed) {
      for (const { messageId } of this.#held.splice(0, rows - this.#committed)) this.#acks.push(messageId);
      this.#committed = rows;
    }
    return this.#flushAcks();
  }

  /** What was not committed is failed, so that the spout can offer it again. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#changed.notify();
    try {
      await this.#spout.deactivate?.();
      await this.#flushAcks();
      for (const { messageId } of this.#held.splice(0))
        if (messageId !== undefined) await this.#spout.fail?.(messageId);
    } finally {
      await this.#spout.close?.();
    }
  }

  #emit(values: Values, options: SpoutEmitOptions = {}): readonly number[] {
    checkEmitOptions(this.#context.name, options, 'messageId', 'traceId');
    const { stream = DEFAULT_STREAM } = options;
    const messageId = options.messageId ?? undefined;
    if (stream === this.#stream) this.#held.push({ text: encode(values), messageId });
    else if (Object.hasOwn(this.#spout.outputs ?? {}, stream)) this.#acks.push(messageId);
    else
      refuse(
        'BAD_EMIT',
        `The spout of "${this.#context.name}" has no stream ${preview(stream)}. Declare it in outputs.`,
      );
    this.#emits++;
    this.#changed.notify();
    return [];
  }

  #ask(): void {
    if (this.#asking || this.#thrown || this.#closing.signal.aborted) return;
    const answered = (): void => {
      this.#asking = false;
      this.#changed.notify();
    };
    const failed = (error: unknown): void => {
      this.#thrown = { error };
      answered();
    };
    try {
      const result = this.#spout.nextTuple();
      this.#asking = isPromise(result);
      if (isPromise(result)) result.then(answered, failed);
    } catch (error) {
      failed(error);
    }
  }

  #rethrow(): void {
    const thrown = this.#thrown;
    this.#thrown = undefined;
    if (thrown) throw thrown.error;
  }

  /** One at a time. An ack that throws is tried again by the next call. */
  #flushAcks(): Promise<void> {
    const flush = async (): Promise<void> => {
      let done = 0;
      try {
        for (; done < this.#acks.length; done++) {
          if (this.#acks[done] !== undefined) await this.#spout.ack?.(this.#acks[done]);
        }
      } finally {
        this.#acks.splice(0, done);
      }
    };
    return (this.#acking = this.#acking.then(flush, flush));
  }

  /** Resolves when the spout emits or answers, or after the delay. */
  #change(delayMs: number, signal?: AbortSignal): Promise<void> {
    return this.#closing.signal.aborted ? Promise.resolve() : this.#changed.wait(delayMs, signal);
  }
}

function chooseStream(spout: Spout, given: string | undefined): string {
  const streams = [...readOutputs('fromSpout', spout.outputs).keys()];
  const stream = given ?? (streams.length === 1 ? streams[0] : undefined);
  if (stream !== undefined && streams.includes(stream)) return stream;
  const advice =
    streams.length === 0
      ? `Declare its outputs, as in outputs: { default: ['word'] }.`
      : given === undefined
        ? `Choose one of ${preview(streams)} with fromSpout(factory, { stream }).`
        : `It has no stream "${given}". ${offerNearest(given, streams)}`;
  refuse('BAD_PLAN', `fromSpout reads one stream of its spout. ${advice}`);
}

/**
 * A source of any spout's tuples, each as a row of its values. Messages are acked after their commit, so
 * after a crash a spout may send committed ones again: this source is at least once.
 */
export function fromSpout<T = Values>(
  factory: Factory<Spout, { collector: SpoutCollector }>,
  options: { readonly stream?: string } = {},
): Source<T> {
  checkFactory(factory, 'fromSpout');
  const sample = factory();
  checkInstance(sample, ['nextTuple'], 'fromSpout');
  const stream = chooseStream(sample, options.stream);
  let opened: Promise<Opening> | undefined;
  const source: Source<T, Position> & { [SOLE]: Sole } = {
    kind: 'spout',
    pinned: true,
    replayable: false,
    [SOLE]: { maker: 'fromSpout' },
    // The spout is not opened, since that could take messages from the run that has it.
    check: () => void chooseStream(factory(), stream),
    partitions: () => ['spout'],
    async read(_partition, position, limit, context) {
      opened ??= new Opening(factory(), stream, context).open().catch((error) => {
        opened = undefined;
        throw error;
      });
      return (await (await opened).read(position, limit, context.follow)) as ReadResult<T, Position>;
    },
    wait: async (_partition, signal) => (await opened)?.wait(signal),
    committed: async (_partition, position) => (await opened)?.commit(position),
    async close() {
      const closing = opened;
      opened = undefined;
      await (await closing?.catch(() => undefined))?.close();
    },
  };
  return source as Source<T>;
}
