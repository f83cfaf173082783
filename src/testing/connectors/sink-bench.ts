// Plays a run's part towards a sink: the checkpoint, and the processes that deliver from it.
import { randomUUID } from 'node:crypto';
import { decode, encode } from '../../base/codec.ts';
import { messageOf, preview } from '../../base/errors.ts';
import { checkSink } from '../../connectors/define.ts';
import type { Sink, SinkCheckContext, SinkContext } from '../../contracts/sink.ts';
import type { Awaitable } from '../../contracts/source.ts';
import { canonical } from '../canonical.ts';
import { Bench, breach, expectRows, type ConnectorOptions, type Place } from './rules.ts';

/** A new and empty table, topic or file. It must only append, so that a row written twice shows twice. */
export interface SinkTarget<T> extends Place {
  /** A new instance of the sink, as another process would make it. */
  sink(): Sink<T, any>; // eslint-disable-line @typescript-eslint/no-explicit-any
  /** What a reader sees now, in the order written and in the form of `row`. */
  rows(): Awaitable<readonly unknown[]>;
  /** Makes the target refuse the row numbered `n`, and none before it. Gives the function that repairs it. */
  refuse?(n: number): Awaitable<() => unknown>;
}

export interface SinkOptions<T> extends ConnectorOptions<T> {
  /** The target takes one writer and one state, as a file does, and the sink must refuse any other. */
  readonly exclusive?: boolean;
  /** `rows` waits for a delivery that is under way, so it is not called in the middle of one. */
  readonly readerWaits?: boolean;
  /** The target cannot tell a repeat, as a plain webhook cannot. The rules against doubled rows are skipped. */
  readonly atLeastOnce?: boolean;
}

export class SinkBench<T = unknown> extends Bench<SinkTarget<T>, T> {
  readonly options: SinkOptions<T>;

  constructor(target: SinkTarget<T>, options: SinkOptions<T>) {
    super(target, options);
    this.options = options;
  }

  newSink(): Sink<T> {
    const sink = this.place.sink();
    checkSink(sink, 'What sink() gives');
    return sink;
  }

  async shown(): Promise<readonly unknown[]> {
    const rows = await this.call('rows', () => this.place.rows());
    if (!Array.isArray(rows)) breach(`rows() of the target gave ${preview(rows, 80)}. Return an array.`);
    return rows;
  }

  /** The target must show just these, in this order. */
  async expect(when: string, expected: readonly T[]): Promise<void> {
    const found = await this.shown();
    expectRows(when, found, expected);
    const at = found.findIndex((row, index) => canonical(row) !== canonical(expected[index]));
    if (at >= 0) breach(`${when}: ${preview(found[at], 60)} comes before ${preview(expected[at], 60)}.`);
  }
}

interface Saved {
  pipeline: string;
  name: string;
  lineage: string;
  txid: number;
  mark: string | undefined;
  /** The newest process, as the newest run owns a store. */
  owner: object | undefined;
}

interface Sending {
  readonly lineage?: string;
  /** The store never learns that the delivery was made, and no flush follows. */
  readonly crash?: boolean;
  /** The flush that the sink has asked for is not due yet. */
  readonly unflushed?: boolean;
}

/** One sink's part of a state. */
export class Checkpoint<T> {
  readonly saved: Saved;
  readonly #bench: SinkBench<T>;

  constructor(bench: SinkBench<T>, identity: Partial<Saved> = {}) {
    const fresh = { pipeline: 'shop', name: 'out', lineage: randomUUID(), txid: 0 };
    this.saved = { ...fresh, mark: undefined, owner: undefined, ...identity };
    this.#bench = bench;
  }

  /** One that `shares` the store's owner is as a replaced task on a cluster. */
  process({
    shares = false,
    sink = this.#bench.newSink(),
  }: { shares?: boolean; sink?: Sink<T> } = {}): Deliverer<T> {
    if (!shares) this.saved.owner = {};
    return new Deliverer(this.#bench, this.saved, sink);
  }

  /** A whole run. With `crash`, its last delivery is not recorded. */
  async run(deliveries: Readonly<Record<number, T[]>>, { lineage, crash }: Sending = {}): Promise<void> {
    const process = this.process();
    const entries = Object.entries(deliveries);
    await process.open();
    for (const [index, [txid, rows]] of entries.entries())
      await process.write(Number(txid), rows, { lineage, crash: crash && index === entries.length - 1 });
    if (!crash) await process.flush();
    await process.close();
  }

  /** As a run that is about to take over. */
  async check(sink: Sink<T>): Promise<void> {
    const { mark } = this.saved;
    await this.#bench.call('check', () => sink.check!(readingContext(this.saved, () => mark)));
  }
}

function readingContext(saved: Saved, mark: () => string | undefined): SinkCheckContext<unknown> {
  const { pipeline, name, lineage } = saved;
  return {
    ...{ pipeline, name, lineage },
    notice() {},
    committedTxid: async () => saved.txid,
    get mark() {
      const text = mark();
      return text === undefined ? undefined : decode(text);
    },
  };
}

/** One process. It opens the sink when it needs it, and closes it after a throw. */
class Deliverer<T> {
  readonly sink: Sink<T>;
  /** The sink has called `flushIn`, and has not had the flush. */
  owesFlush = false;
  readonly #bench: SinkBench<T>;
  readonly #saved: Saved;
  readonly #owner: object | undefined;
  #mark: string | undefined;
  #markOnDelivery: string | undefined;
  #context: SinkContext<unknown> | undefined;

  constructor(bench: SinkBench<T>, saved: Saved, sink: Sink<T>) {
    this.sink = sink;
    this.#bench = bench;
    this.#saved = saved;
    this.#owner = saved.owner;
    this.#mark = saved.mark;
    bench.atEnd(() => this.close());
  }

  open(): Promise<void> {
    return this.#opened(async () => {});
  }

  async write(txid: number, rows: T[] | AsyncIterable<T[]>, sending: Sending = {}): Promise<void> {
    const { sink } = this;
    const delivery = { lineage: sending.lineage ?? this.#saved.lineage, txid };
    await this.#opened(async (context) => {
      // A run opens its sinks before it commits anything.
      this.#saved.txid = Math.max(this.#saved.txid, txid);
      this.#markOnDelivery = undefined;
      await (Array.isArray(rows)
        ? this.#bench.call('write', () => sink.write(rows, delivery, context))
        : this.#bench.call('writeParts', () => sink.writeParts!(rows, delivery, context)));
      if (!sending.crash) this.#store(this.#markOnDelivery);
    });
    if (!sending.crash && !sending.unflushed) await this.flush();
  }

  /** As in a run, only a sink that has asked is flushed. */
  flush(): Promise<void> {
    return this.#opened(async (context) => {
      if (!this.owesFlush) return;
      this.owesFlush = false;
      await this.#bench.call('flush', () => this.sink.flush!(context));
    });
  }

  async close(): Promise<void> {
    if (!this.#context) return;
    this.#context = undefined;
    await this.#bench.call('close', () => this.sink.close?.());
  }

  async #opened(work: (context: SinkContext<unknown>) => Promise<void>): Promise<void> {
    try {
      if (!this.#context) {
        const context = (this.#context = this.#newContext());
        await this.#bench.call('open', () => this.sink.open?.(context));
      }
      await work(this.#context);
    } catch (error) {
      await this.close().catch(() => {});
      throw error;
    }
  }

  #newContext(): SinkContext<unknown> {
    const writing: Omit<SinkContext<unknown>, keyof SinkCheckContext<unknown>> = {
      record: async (mark) => this.#store(storable(mark)),
      recordOnDelivery: (mark) => void (this.#markOnDelivery = storable(mark)),
      flushIn: () => {
        if (!this.sink.flush)
          breach('It calls flushIn, but has no "flush". A sink that wraps another must pass it on.');
        this.owesFlush = true;
      },
      pulse() {},
    };
    return Object.assign(
      readingContext(this.#saved, () => this.#mark),
      writing,
    );
  }

  #store(mark: string | undefined): void {
    if (this.#saved.owner !== this.#owner) throw new Error('Another run has taken over this state.');
    this.#saved.mark = this.#mark = mark ?? this.#mark;
  }
}

function storable(mark: unknown): string {
  try {
    return encode(mark);
  } catch (error) {
    breach(`Its mark ${preview(mark, 80)} cannot be stored: ${messageOf(error)}`);
  }
}

/** `before` hears of each part, and of the end, in every loop. */
export const inParts = <T>(
  rows: T[],
  size: number,
  before?: (part: number) => unknown,
): AsyncIterable<T[]> => ({
  async *[Symbol.asyncIterator]() {
    for (let part = 0; ; part++) {
      await before?.(part);
      if (part * size >= rows.length) return;
      yield rows.slice(part * size, (part + 1) * size);
    }
  },
});
