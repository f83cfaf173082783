// Fills the partitions' buffers from one consumer. Only this touches the consumer, so that nothing fetched before a
// seek is taken for what follows it.
import { nameOf, type Consumer, type Message, type Offset, type Properties } from './client.ts';
import type { Cluster } from './cluster.ts';
import { sizeOf, type PartitionBuffer } from './partition-buffer.ts';
import { Skipped } from './skipped.ts';

/** Fetching of a partition stops at its share of this, and goes on at half. */
const HELD_BYTES_MAX = 32 << 20;
const BUFFER_BYTES_MIN = 1 << 20;
const PULL_BYTES = 4 << 20;
/** How many messages one step takes singly. */
const SINGLES_MAX = 64;

export const FETCH: Properties = {
  // The end of a partition is reported by a fetch that finds nothing, so after this long.
  'fetch.wait.max.ms': 100,
  'fetch.queue.backoff.ms': 10,
  'max.partition.fetch.bytes': 256 << 10,
  'queued.max.messages.kbytes': 4 << 10,
};

interface FetcherOptions {
  readonly group: string;
  readonly topic: string;
  readonly buffers: ReadonlyMap<string, PartitionBuffer>;
  /** There may be something for `step` to do. */
  onWork(): void;
  /** Awaited before anything fetched is kept. */
  confirm(): Promise<unknown>;
}

/** What the consumer gave, and how that ended. */
interface Pulled {
  readonly messages: readonly Message[];
  /** `unknown` is either of the next two: the client drops an error that follows a message. */
  readonly end: 'more' | 'unknown' | 'empty' | { readonly error: unknown };
}

export class Fetcher {
  readonly #cluster: Cluster;
  readonly #consumer: Consumer;
  readonly #skipped: Skipped;
  readonly #options: FetcherOptions;
  readonly #ends: Offset[] = [];
  /** Those that have given a message since they were assigned. The consumer's position in others may be an old one. */
  readonly #heard = new Set<PartitionBuffer>();
  #count = 16;

  private constructor(cluster: Cluster, consumer: Consumer, skipped: Skipped, options: FetcherOptions) {
    this.#cluster = cluster;
    this.#consumer = consumer;
    this.#skipped = skipped;
    this.#options = options;
    consumer.on('partition.eof', (end) => this.#ends.push(end));
    consumer.on('event.stats', ({ message }) => skipped.onStatistics(message));
  }

  static async open(cluster: Cluster, options: FetcherOptions): Promise<Fetcher> {
    const skipped = new Skipped();
    const consumer = await cluster.consumer(options.group, options.topic, FETCH, {
      'enable.partition.eof': true,
      'statistics.interval.ms': 1000,
      queue_non_empty_cb: () => options.onWork(),
    });
    return new Fetcher(cluster, consumer, skipped, options);
  }

  /** Moves what has arrived into the buffers. `failure` is the consumer's, and came after that. */
  async step(): Promise<{ moved: boolean; failure?: { readonly error: unknown } }> {
    const { buffers } = this.#options;
    await this.#cluster.run(() => this.#assign());
    const skipped = this.#skipped.offsets();
    const isChecking = [...buffers.values()].some(
      ({ fetching, trust }) => fetching === 'yes' && trust === 'checking',
    );
    const { messages, end } = await (isChecking ? this.#pullSingly() : this.#pull(this.#count));
    const ends = this.#ends.splice(0);
    const passed = [...(await this.#positions(messages)), ...(end === 'empty' ? skipped : [])];
    const isAhead = (place: Offset): boolean => place.offset > buffers.get(nameOf(place))!.fetched;
    const moved = messages.length > 0 || ends.some(isAhead) || passed.some(isAhead);
    if (moved) await this.#options.confirm();

    let bytes = 0;
    let buffer: PartitionBuffer | undefined;
    for (const message of messages) {
      if (buffer?.partition !== message.partition || buffer.topic !== message.topic)
        buffer = buffers.get(nameOf(message))!;
      buffer.add(message);
      bytes += sizeOf(message);
    }
    for (const place of ends) buffers.get(nameOf(place))!.ended(place.offset);
    for (const place of passed) buffers.get(nameOf(place))!.passed(place.offset);
    if (end === 'unknown') for (const one of buffers.values()) one.doubt();
    if (messages.length > 0)
      this.#count = Math.min(this.#count * 4, Math.ceil((PULL_BYTES * messages.length) / bytes));
    return { moved, ...(typeof end === 'object' && { failure: end }) };
  }

  async close(): Promise<void> {
    for (const buffer of this.#options.buffers.values()) buffer.fetching = 'no';
    await this.#cluster.release(this.#consumer);
  }

  async #pull(count: number): Promise<Pulled> {
    try {
      const messages = await this.#cluster.call<Message[]>((done) => this.#consumer.consume(count, done));
      return {
        messages,
        end: messages.length === count ? 'more' : messages.length > 0 ? 'unknown' : 'empty',
      };
    } catch (error) {
      return { messages: [], end: { error } };
    }
  }

  /** Slow, but no error follows a message. */
  async #pullSingly(): Promise<Pulled> {
    const all: Message[] = [];
    for (;;) {
      const { messages, end } = await this.#pull(1);
      all.push(...messages);
      if (end !== 'more' || all.length === Math.min(this.#count, SINGLES_MAX)) return { messages: all, end };
    }
  }

  /** They are past the markers of transactions too. */
  async #positions(messages: readonly Message[]): Promise<Offset[]> {
    let last: Message | undefined;
    for (const message of messages) {
      if (last?.partition !== message.partition || last.topic !== message.topic)
        this.#heard.add(this.#options.buffers.get(nameOf((last = message)))!);
    }
    if (this.#heard.size === 0) return [];
    const asked = Array.from(this.#heard, ({ topic, partition }) => ({ topic, partition }));
    const positions = await this.#cluster.run(() => this.#consumer.position(asked));
    return positions.filter((place): place is Offset => place.offset !== undefined);
  }

  #assign(): void {
    const all = this.#options.buffers;
    const bytesMax = Math.max(BUFFER_BYTES_MIN, HELD_BYTES_MAX / all.size);
    const buffers = [...all.values()].filter(({ cursor }) => cursor !== undefined);
    const stopping = buffers.filter(
      ({ fetching, bytes }) => fetching === 'stale' || (fetching === 'yes' && bytes > bytesMax),
    );
    if (stopping.length > 0)
      this.#consumer.incrementalUnassign(stopping.map(({ topic, partition }) => ({ topic, partition })));
    for (const buffer of stopping) {
      buffer.fetching = 'no';
      this.#heard.delete(buffer);
      this.#skipped.forget(buffer);
    }
    const starting = buffers.filter(
      ({ fetching, bytes, overtaken, damage }) =>
        fetching === 'no' && bytes <= bytesMax / 2 && !overtaken && !damage,
    );
    if (starting.length > 0)
      this.#consumer.incrementalAssign(
        starting.map(({ topic, partition, fetched: offset }) => ({ topic, partition, offset })),
      );
    for (const buffer of starting) {
      buffer.begin();
      this.#skipped.watch(buffer);
    }
  }
}
