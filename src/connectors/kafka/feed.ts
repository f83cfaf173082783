// Reads partitions one at a time and from any offset, over one consumer, which delivers them all mixed.
import { LeisterError, refuse, UnreachableError } from '../../base/errors.ts';
import { Wakeup } from '../wakeup.ts';
import { nameOf, type Message } from './client.ts';
import type { Cluster, Topic } from './cluster.ts';
import { markDamage } from './damage.ts';
import { clientCode, CODE, damageOf } from './errors.ts';
import { Fetcher } from './fetcher.ts';
import { PartitionBuffer } from './partition-buffer.ts';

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
  /** How to go on without records that are damaged. */
  readonly giveUp: string;
}

/** The consumer says when it has something. This is for when it does not. */
const POLL_MS = 200;
/** A read that gets nothing asks the broker why this often, and gives up after that many times. */
const STALL_MS = 1500;
const STALLS_MAX = 12;
/** By then a dropped error is likelier than a slow fetch. */
const STALLS_TO_CHECK = 4;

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
   * Stays at `offset` only at the end of the partition, or of `until` if that is further: a partition that is slow
   * to arrive must not pass for an idle one. Calls for one buffer must not overlap.
   */
  async take(buffer: PartitionBuffer, offset: number, limit: number, until = 0): Promise<Taken> {
    if (buffer.cursor !== offset) this.seek(buffer, offset);
    if (!buffer.confirmed) await this.survey();
    for (let stalls = 0, sinceMs = performance.now(); ;) {
      if (this.#failure) throw this.#failure;
      if (buffer.fetched > offset || (!buffer.overtaken && offset >= Math.max(buffer.stable, until))) break;
      if (buffer.overtaken) return { messages: [], next: buffer.first, lost: true };
      if (buffer.damage) throw buffer.damage;
      if (stalls === STALLS_TO_CHECK) buffer.checkIfDoubted();
      if (performance.now() - sinceMs < STALL_MS) await this.changed.wait(STALL_MS);
      else if (++stalls < STALLS_MAX) [, sinceMs] = [await this.survey(), performance.now()];
      else {
        throw new UnreachableError(
          offset >= buffer.stable
            ? `Another writer's transaction is still open in ${buffer.name}.`
            : `Kafka has ${buffer.name} up to offset ${buffer.stable}, but sends nothing from offset ${offset}. ` +
                `If this lasts, check the partition's files with kafka-dump-log.sh.`,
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

  async #pump(): Promise<void> {
    const { group, topics } = this.#options;
    while (!this.#failure) {
      this.#needsNewConsumer = false;
      const fetcher = await Fetcher.open(this.#cluster, {
        group,
        topic: topics[0]!,
        buffers: this.buffers,
        onWork: () => this.#wake(),
        // The consumer follows a topic's name, and would carry on in a new topic at the old one's offset.
        confirm: () => this.#describe(),
      });
      const failure = await this.#fetch(fetcher);
      await fetcher.close();
      if (failure) await this.#recover(failure.error);
    }
  }

  /** Until the consumer fails, or is of no more use. */
  async #fetch(fetcher: Fetcher): Promise<{ readonly error: unknown } | undefined> {
    while (!this.#failure && !this.#needsNewConsumer) {
      this.#workDue = false;
      const { moved, failure } = await fetcher.step();
      if (moved) this.changed.notify();
      if (failure) return failure;
      if (!moved && !this.#workDue) await this.#work.wait(POLL_MS);
    }
    return undefined;
  }

  /** Returns if the failure concerns only some partitions, whose readers will come upon it. */
  async #recover(error: unknown): Promise<void> {
    // A topic that is gone, or a log that has moved, has a better explanation than the consumer's.
    await this.survey();
    // Damage can send the consumer to any offset.
    const isReset = clientCode(error) === CODE.offsetReset;
    if (!isReset && damageOf(error) === undefined) throw error;
    const suspects = [...this.buffers.values()].filter(
      ({ cursor, fetched, stable, overtaken, damage }) =>
        cursor !== undefined && fetched < stable && !overtaken && !damage,
    );
    if (await markDamage(this.#cluster, suspects, this.#options)) return this.changed.notify();
    if (!isReset) throw error;
    if (this.#needsNewConsumer) return;
    refuse(
      'KAFKA_LOG_CHANGED',
      `Kafka has replaced records of ${this.#options.topics.join(', ')} that were already read, as it does ` +
        'after an unclean leader election. Running again goes on from the saved offsets, whatever is there now.',
    );
  }
}
