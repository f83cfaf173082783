// The part of Confluent's client that is used here. Its own types would make it a dependency of every build.
import { isMainThread } from 'node:worker_threads';
import { refuse } from '../../base/errors.ts';
import { importAtRunTime } from '../../io/own-files.ts';
import { loadPeer } from '../../io/peer.ts';

export type Properties = Record<string, unknown>;
export type Callback<T = void> = (error: unknown, result: T) => void;

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

export interface Offset extends TopicPartition {
  readonly offset: number;
}

export interface Message extends Offset {
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers?: readonly Record<string, Buffer>[];
}

export interface ClientError {
  readonly code?: number;
  readonly message: string;
  readonly stack?: string;
  readonly isRetriable?: boolean;
}

export interface Client {
  on(event: 'event.log', listener: (entry: { fac: string; message: string }) => void): unknown;
  on(event: 'event.stats', listener: (entry: { message: string }) => void): unknown;
  on(event: 'partition.eof', listener: (end: Offset) => void): unknown;
  on(event: 'offset.commit', listener: (error: ClientError | null | undefined) => void): unknown;
}

export interface Connectable extends Client {
  connect(options: { topic: string; allTopics: false; timeout: number }, done: Callback<unknown>): unknown;
}

export interface Consumer extends Connectable {
  setDefaultConsumeTimeout(timeoutMs: number): void;
  consume(count: number, done: Callback<Message[]>): void;
  incrementalAssign(offsets: readonly Offset[]): unknown;
  incrementalUnassign(partitions: readonly TopicPartition[]): unknown;
  position(partitions: readonly TopicPartition[]): (TopicPartition & { offset?: number })[];
  commit(offsets: readonly Offset[]): unknown;
  committed(
    partitions: readonly TopicPartition[],
    timeoutMs: number,
    done: Callback<(Error | (TopicPartition & { offset?: number }))[]>,
  ): unknown;
  disconnect(done: () => void): unknown;
}

export interface Producer extends Connectable {
  setPollInBackground(on: boolean): unknown;
  produce(
    topic: string,
    partition: number | null,
    value: Buffer | null,
    key: Buffer | null,
    timestamp?: number,
    opaque?: undefined,
    headers?: readonly Record<string, string | Buffer>[],
  ): unknown;
  flush(timeoutMs: number, done: Callback): unknown;
  initTransactions(timeoutMs: number, done: Callback): void;
  beginTransaction(done: Callback): void;
  commitTransaction(timeoutMs: number, done: Callback): void;
  abortTransaction(timeoutMs: number, done: Callback): void;
  _disconnect(done: () => void): unknown;
}

export interface Description {
  readonly name: string;
  readonly topicId: { readonly base64: string };
  readonly partitions: readonly unknown[];
  readonly error?: ClientError;
}

export interface ListedOffset extends Offset {
  readonly error?: ClientError;
}

export interface Admin extends Client {
  describeTopics(
    topics: readonly string[],
    options: { timeout: number },
    done: Callback<Description[]>,
  ): void;
  listOffsets(
    partitions: readonly (TopicPartition & { offset: { timestamp: number } })[],
    options: { timeout: number; isolationLevel: number },
    done: Callback<ListedOffset[]>,
  ): void;
  createTopic(
    topic: { topic: string; num_partitions: number; replication_factor: number; config: Properties },
    timeoutMs: number,
    done: Callback,
  ): void;
  disconnect(): void;
}

export interface Library {
  readonly KafkaConsumer: new (properties: Properties) => Consumer;
  readonly Producer: new (properties: Properties) => Producer;
  readonly AdminClient: { create(properties: Properties, listeners: object): Admin };
}

const PACKAGE = '@confluentinc/kafka-javascript';

export async function loadClient(): Promise<Library> {
  // The addon registers once a process, and posts its events to the main thread's loop.
  if (!isMainThread) {
    refuse(
      'USAGE',
      "Kafka's client works only on a process's main thread. Start the pipeline or topology there, and call " +
        'pinToMainThread() on a component that wraps a KafkaSpout.',
    );
  }
  return loadPeer<Library>(PACKAGE, 'Kafka', () => importAtRunTime(PACKAGE));
}

/** The client assigns a header's value to its name, so that of `__proto__` becomes the object's prototype. */
export function headerOf(header: Record<string, Buffer>): [name: string, value: Buffer] {
  return Object.entries(header)[0] ?? ['__proto__', Object.getPrototypeOf(header) as Buffer];
}

/** Kafka's own name for a partition, as in `orders-3`. */
export const nameOf = ({ topic, partition }: TopicPartition): string => `${topic}-${partition}`;
