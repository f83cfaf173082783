import { refuse } from '../../base/errors.ts';
import { Queue } from '../../base/queue.ts';
import { headerOf, nameOf, type Message, type TopicPartition } from './client.ts';

/** What a message costs in memory beside its bytes. */
const MESSAGE_BYTES = 300;
const TAKE_BYTES_MAX = 4 << 20;

export function sizeOf({ key, value, headers = [] }: Message): number {
  let bytes = MESSAGE_BYTES + (key?.length ?? 0) + (value?.length ?? 0);
  for (const header of headers) bytes += MESSAGE_BYTES + headerOf(header)[1].length;
  return bytes;
}

/** One partition: what the broker holds of it, and what has been fetched ahead of its reader. */
export class PartitionBuffer implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  readonly name: string;
  readonly topicId: string;
  /** The log's first offset, and the end of what is committed, as last surveyed. */
  first = 0;
  stable = 0;
  /** Where the reader is expected to go on. Nothing is fetched until it is set. */
  cursor: number | undefined;
  /** Every committed message from `cursor` up to here is held. */
  fetched = 0;
  bytes = 0;
  /** `stale` after a seek: the consumer still fetches from the old place. */
  fetching: 'no' | 'yes' | 'stale' = 'no';
  /** Whether the broker is known to have reached the offset of the last seek. */
  confirmed = true;
  /**
   * The consumer goes on past a batch that it cannot read, and its error may be dropped. So while it is `doubted`, a
   * gap in the offsets is fetched again, and is `checking` until what follows has come in a way that drops no error.
   */
  trust: 'full' | 'doubted' | 'checking' = 'full';
  /** Why what follows `fetched` cannot be read. */
  damage: Error | undefined;
  #held = new Queue<Message>();

  constructor(topic: string, partition: number, topicId: string) {
    this.topic = topic;
    this.partition = partition;
    this.topicId = topicId;
    this.name = nameOf(this);
  }

  /** Whether retention has removed what is to be fetched next. */
  get overtaken(): boolean {
    return this.cursor !== undefined && this.fetched < this.first;
  }

  get behind(): boolean {
    return this.cursor !== undefined && this.cursor < Math.max(this.fetched, this.stable);
  }

  seek(offset: number): void {
    this.cursor = this.fetched = offset;
    this.#held = new Queue();
    this.bytes = 0;
    this.damage = undefined;
    this.confirmed = offset <= this.stable;
    if (this.fetching === 'yes') this.fetching = 'stale';
  }

  /** The consumer has been told to fetch from `fetched`. */
  begin(): void {
    this.fetching = 'yes';
    if (this.trust === 'doubted') this.trust = 'full';
  }

  /** The consumer may have dropped an error. */
  doubt(): void {
    if (this.trust === 'full') this.trust = 'doubted';
  }

  checkIfDoubted(): void {
    if (this.fetching !== 'yes' || this.trust !== 'doubted') return;
    this.fetching = 'stale';
    this.trust = 'checking';
  }

  add(message: Message): void {
    // No checksum covers a batch's offset.
    if (this.fetching === 'yes' && message.offset < this.fetched) {
      refuse(
        'KAFKA_DAMAGED',
        `Cannot read ${this.name} at offset ${this.fetched}: the next record claims the offset ${message.offset}. ` +
          `Check the partition's files with kafka-dump-log.sh before you run again, or records may be skipped.`,
      );
    }
    if (!this.#reaches(message.offset)) return;
    this.trust = 'full';
    this.#held.push(message);
    this.bytes += sizeOf(message);
    this.fetched = message.offset + 1;
  }

  /** The consumer has found nothing more at this offset. */
  ended(offset: number): void {
    if (this.#reaches(offset)) this.trust = 'full';
  }

  /** Markers, aborted rows and compacted ones take offsets too. */
  passed(offset: number): void {
    this.#reaches(offset);
  }

  /** Moves the cursor past what it gives. */
  take(limit: number): Message[] {
    const messages: Message[] = [];
    const leftBytes = this.bytes - TAKE_BYTES_MAX;
    while (this.#held.length > 0 && messages.length < limit && this.bytes > leftBytes) {
      const message = this.#held.shift()!;
      this.bytes -= sizeOf(message);
      messages.push(message);
    }
    this.cursor = this.#held.length > 0 ? messages.at(-1)!.offset + 1 : this.fetched;
    return messages;
  }

  /** Moves `fetched` on, over offsets that gave no message, if the consumer can be believed. */
  #reaches(offset: number): boolean {
    if (offset > this.fetched) this.checkIfDoubted();
    if (this.fetching !== 'yes' || offset < this.fetched) return false;
    this.fetched = offset;
    return true;
  }
}
