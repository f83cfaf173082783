// Reads partitions one at a time and from any offset, over one consumer, which delivers them all mixed.
import { LeisterError, refuse, UnreachableError } from '../../base/errors.ts';
import { Wakeup } from '../wakeup.ts';
import { nameOf, type Consumer, type Message, type Offset } from './client.ts';
import type { Cluster, Topic } from './cluster.ts';
import { clientCode, CODE } from './errors.ts';
import { PartitionBuffer, sizeOf } from './partition-buffer.ts';

/** Messages up to `next`; or, with `lost`, the news that the log now begins at `next`. */
interface Taken {
  readonly messages: readonly Message[];
  readonly next: number;
  readonly lost: boolean;
}

interface FeedOptions {
  readonly topics: readonly string[];
  readonly group: string;
  /** What to do about a log that is no longer the one that was read. */
  readonly advice: string;
}

/** Fetching of a partition stops at its share of this, and goes on at half. */
const HELD_BYTES_MAX = 32 << 20;
const BUFFER_BYTES_MIN = 1 << 20;
const PULL_BYTES = 4 << 20;
/** The consumer says when it has something. This is for when it does not. */
const POLL_MS = 200;
/** A read that gets nothing asks the broker why this often, and gives up after that many times. */
const STALL_MS = 1500;
const STALLS_MAX = 12;

const FETCH = {
  // The end of a partition is reported by a fetch that finds nothing, so after this long.
  'fetch.wait.max.ms': 100,
  'fetch.queue.backoff.ms': 10,
  'max.partition.fetch.bytes': 256 << 10,
  'queued.max.messages.kbytes': 4 << 10,
};

export function recreated(topic: string, advice: string): LeisterError {
  return new LeisterError(
    'KAFKA_LOG_CHANGED',
    `The topic "${topic}" is not the one that was read before: it was deleted and created again, or this is ` +
      `another cluster. The saved offsets do not apply to it. ${advice}`,
  );
}

export class Feed {
  /** By partition name. Filled by `survey`. */
  readonly buffers: Map<string, PartitionBuffer> = new Map();
  surveyedMs: number = -Infinity;
  /** Notified when a buffer has changed, or the feed has failed. */
  readonly changed: Wakeup = new Wakeup();
  readonly #cluster: Cluster;
  readonly #options: FeedOptions;
  readonly #work = new Wakeup();
  readonly #ids = new Map<string, string>();
  #surveying: Promise<void> | undefined;
  #pumping = false;
  #workDue = false;
  /** The consumer has stopped fetching a partition, and may yet report it. */
  #needsNewConsumer = false;
  #failure: Error | undefined;

  constructor(cluster: Cluster, options: FeedOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  get failed(): boolean {
    return this.#failure !== undefined;
  }

  /** Learns which partitions there are, and where their logs begin and end. */
  survey(): Promise<void> {
    if (this.#failure) return Promise.reject(this.#failure);
    // One that is under way may have asked before what its caller has just seen.
    const survey = (this.#surveying ?? Promise.resolve()).then(() => this.#survey());
    this.#surveying = survey.catch(() => {});
    return survey;
  }

  /** Starts fetching ahead. */
  seek(buffer: PartitionBuffer, offset: number): void {
    buffer.seek(offset);
    this.#wake();
    if (this.#pumping) return;
    this.#pumping = true;
    this.#pump().catch((error: unknown) => this.stop(this.#cluster.explain(error, 'read from Kafka')));
  }

  /**
   * Gives nothing only at the end of the partition, or of `until` if that is further: a partition that is slow
   * to arrive must not pass for an idle one. Calls for one buffer must not overlap.
   */
  async take(buffer: PartitionBuffer, offset: number, limit: number, until = 0): Promise<Taken> {
    if (buffer.cursor !== offset) this.seek(buffer, offset);
    if (!buffer.confirmed) await this.survey();
    for (let stalls = 0, sinceMs = performance.now(); ;) {
      if (this.#failure) throw this.#failure;
      if (buffer.fetched > offset || (!buffer.overtaken && offset >= Math.max(buffer.stable, until))) break;
      if (buffer.overtaken) return { messages: [], next: buffer.first, lost: true };
      if (performance.now() - sinceMs < STALL_MS) await this.changed.wait(STALL_MS);
      else if (++stalls < STALLS_MAX) [, sinceMs] = [await this.survey(), performance.now()];
      else {
        throw new UnreachableError(
          offset >= buffer.stable
            ? `Another writer's transaction is still open in ${buffer.name}.`
            : `Kafka has ${buffer.name} up to offset ${buffer.stable}, but sends nothing from offset ${offset}.`,
        );
      }
    }
    const messages = buffer.take(limit);
    if (buffer.fetching === 'no') this.#wake();
    return { messages, next: buffer.cursor!, lost: false };
  }

  stop(error: Error = new UnreachableError('The connection to Kafka was closed.')): void {
    this.#failure ??= error;
    this.#wake();
    this.changed.notify();
  }

  #wake(): void {
    this.#workDue = true;
    this.#work.notify();
  }

  async #describe(): Promise<Topic[]> {
    const topics = await this.#cluster.describe(this.#options.topics);
    for (const { name, id } of topics) {
      if ((this.#ids.get(name) ?? id) !== id) throw recreated(name, this.#options.advice);
      this.#ids.set(name, id);
    }
    return topics;
  }

  async #survey(): Promise<void> {
    const buffers = (await this.#describe()).flatMap(({ name: topic, id, partitions }) =>
      Array.from(
        { length: partitions },
        (_, partition) =>
          this.buffers.get(nameOf({ topic, partition })) ?? new PartitionBuffer(topic, partition, id),
      ),
    );
    const reached = buffers.map(({ fetched }) => fetched);
    const first = await this.#cluster.offsets(buffers, 'first');
    const stable = await this.#cluster.offsets(buffers, 'stable');
    for (const [i, buffer] of buffers.entries()) {
      buffer.first = first.get(buffer.name)!;
      buffer.stable = stable.get(buffer.name)!;
      if (reached[i]! > buffer.stable) await this.#checkReaches(buffer, reached[i]!);
      buffer.confirmed ||= buffer.fetched <= Math.max(buffer.stable, reached[i]!);
      this.#needsNewConsumer ||= buffer.overtaken;
      this.buffers.set(buffer.name, buffer);
    }
    this.surveyedMs = performance.now();
    this.changed.notify();
  }

  async #checkReaches(buffer: PartitionBuffer, offset: number): Promise<void> {
    const end = (await this.#cluster.offsets([buffer], 'end')).get(buffer.name)!;
    if (offset <= end) return;
    await this.#describe();
    refuse(
      'KAFKA_LOG_CHANGED',
      `${buffer.name} ends at offset ${end}, but was read up to ${offset}: Kafka has lost the end of its log. ` +
        this.#options.advice,
    );
  }

  /** Only this loop touches the consumer, so that nothing fetched before a seek is taken for what follows it. */
  async #pump(): Promise<void> {
    const { group, topics } = this.#options;
    while (!this.#failure) {
      this.#needsNewConsumer = false;
      const consumer = await this.#cluster.consumer(group, topics[0]!, FETCH, {
        'enable.partition.eof': true,
        queue_non_empty_cb: () => this.#wake(),
      });
      await this.#fetch(consumer);
      for (const buffer of this.buffers.values()) buffer.fetching = 'no';
      await this.#cluster.release(consumer);
    }
  }

  async #fetch(consumer: Consumer): Promise<void> {
    const ends: Offset[] = [];
    consumer.on('partition.eof', (end) => ends.push(end));
    for (let count = 16; !this.#failure && !this.#needsNewConsumer;) {
      this.#workDue = false;
      const messages = await this.#pull(consumer, count);
      // The consumer follows a topic's name, and would carry on in a new topic at the old one's offset.
      if (messages.length > 0 || ends.some((end) => end.offset > this.buffers.get(nameOf(end))!.fetched))
        await this.#describe();
      let bytes = 0;
      let buffer: PartitionBuffer | undefined;
      for (const message of messages) {
        if (buffer?.partition !== message.partition || buffer.topic !== message.topic)
          buffer = this.buffers.get(nameOf(message))!;
        buffer.add(message);
        bytes += sizeOf(message);
      }
      for (const end of ends) this.buffers.get(nameOf(end))!.reached(end.offset);
      if (ends.splice(0).length + messages.length > 0) this.changed.notify();
      if (messages.length > 0) count = Math.min(count * 4, Math.ceil((PULL_BYTES * messages.length) / bytes));
      else if (!this.#workDue) await this.#work.wait(POLL_MS);
    }
  }

  /** The client drops an error that follows a message. Fetching then stops, which `take` notices. */
  async #pull(consumer: Consumer, count: number): Promise<Message[]> {
    try {
      return await this.#cluster.call<Message[]>((done) => {
        this.#assign(consumer);
        consumer.consume(count, done);
      });
    } catch (error) {
      // A topic that is gone, or a log that has moved, has a better explanation than the consumer's.
      await this.survey();
      if (clientCode(error) !== CODE.offsetReset) throw error;
      if (this.#needsNewConsumer) return [];
      refuse(
        'KAFKA_LOG_CHANGED',
        `Kafka has replaced records of ${this.#options.topics.join(', ')} that were already read, as it does ` +
          'after an unclean leader election. Running again goes on from the saved offsets, whatever is there now.',
      );
    }
  }

  #assign(consumer: Consumer): void {
    const bytesMax = Math.max(BUFFER_BYTES_MIN, HELD_BYTES_MAX / this.buffers.size);
    const buffers = [...this.buffers.values()].filter(({ cursor }) => cursor !== undefined);
    const stopping = buffers.filter(
      ({ fetching, bytes }) => fetching === 'stale' || (fetching === 'yes' && bytes > bytesMax),
    );
    if (stopping.length > 0)
      consumer.incrementalUnassign(stopping.map(({ topic, partition }) => ({ topic, partition })));
    for (const buffer of stopping) buffer.fetching = 'no';
    const starting = buffers.filter(
      ({ fetching, bytes, overtaken }) => fetching === 'no' && bytes <= bytesMax / 2 && !overtaken,
    );
    if (starting.length > 0)
      consumer.incrementalAssign(
        starting.map(({ topic, partition, fetched: offset }) => ({ topic, partition, offset })),
      );
    for (const buffer of starting) buffer.fetching = 'yes';
  }
}
