import { Queue } from '../../base/queue.ts';
import { nameOf, type Message, type TopicPartition } from './client.ts';

/** What a message costs in memory beside its bytes. */
const MESSAGE_BYTES = 300;
const TAKE_BYTES_MAX = 4 << 20;

export function sizeOf({ key, value, headers = [] }: Message): number {
  let bytes = MESSAGE_BYTES + (key?.length ?? 0) + (value?.length ?? 0);
  for (const header of headers) for (const name in header) bytes += MESSAGE_BYTES + header[name]!.length;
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
    this.confirmed = offset <= this.stable;
    if (this.fetching === 'yes') this.fetching = 'stale';
  }

  add(message: Message): void {
    if (this.fetching !== 'yes' || message.offset < this.fetched) return;
    this.#held.push(message);
    this.bytes += sizeOf(message);
    this.fetched = message.offset + 1;
  }

  /** Markers, aborted rows and compacted ones take offsets too, and only the consumer's end shows them passed. */
  reached(end: number): void {
    if (this.fetching === 'yes') this.fetched = Math.max(this.fetched, end);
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
}
