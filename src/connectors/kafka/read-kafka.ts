import PQueue from 'p-queue';
import { isLeisterError, messageOf, refuse } from '../../base/errors.ts';
import { isNativePromise } from '../../base/realm.ts';
import { option } from '../../base/spelling.ts';
import type { ListContext, ReadContext, ReadResult, Source } from '../../contracts/source.ts';
import type { Partition, SourceContext, Unreadable } from '../../contracts/source.ts';
import type { Message } from './client.ts';
import { Cluster } from './cluster.ts';
import { Feed, recreated } from './feed.ts';
import { Mirror } from './mirror.ts';
import { checkText, settingsOf, topicsOf, type Settings } from './options.ts';
import type { PartitionBuffer } from './partition-buffer.ts';
import {
  checkReadOptions,
  fromLetter,
  GIVE_UP,
  onLoss,
  READ_OPTIONS,
  toLetter,
  toRecord,
} from './records.ts';
import type { KafkaRecord, ReadOptions } from './records.ts';

export interface ReadKafkaOptions<V = unknown> extends ReadOptions<V> {
  /** The consumer group that offsets are copied to, or `false` for none. Default `leister-PIPELINE-SOURCE`. */
  readonly group?: string | false;
}

/** A storage format. */
interface Position {
  /** The next to read. */
  readonly offset: number;
  readonly topicId: string;
  /** After a start at `'latest'`, how many partitions the topic had then. Later ones are read whole. */
  readonly skipped?: number;
  /** The offset of the first record that was read, or `null` before that. An earlier release did not note it. */
  readonly first?: number | null;
}

/** The hint by which a partition is read again. */
interface Again {
  readonly end: Position;
}

/** How often a run that follows looks for new partitions, and sees that the broker is there. */
const SURVEY_MS = 1000;

type Read = KafkaRecord<unknown, unknown>;
type Bytes = { readonly keyFormat: 'bytes' };
type KeyOf<O> = O extends Bytes ? Uint8Array : string;
type ValueOf<O, V> = O extends { readonly schema: object }
  ? V
  : O extends { readonly format: 'text' }
    ? string
    : O extends { readonly format: 'bytes' }
      ? Uint8Array
      : V;

/** The committed records of one or more topics, with a partition for each of theirs. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as JSON.parse: without a schema nothing is known
export function readKafka<V = any, const O extends ReadKafkaOptions = ReadKafkaOptions>(
  options: O & ReadKafkaOptions<V>,
): Source<KafkaRecord<ValueOf<O, V>, KeyOf<O>>> {
  let reader: Reader | undefined;
  const open = (context: SourceContext): Reader => (reader ??= new Reader(options, context));
  /** For a rebuild, which ends before the run lists its partitions. */
  let rereader: Reader | undefined;
  async function endRereading(): Promise<void> {
    const closing = rereader;
    rereader = undefined;
    await closing?.close();
  }
  const source: Source<Read, Position> = {
    kind: 'kafka',
    pinned: true,
    async check(context) {
      const own = new Reader(options, context);
      await own.check(context).finally(() => own.close());
    },
    async replay(context) {
      const own = new Reader(options, context);
      return asGone(own.listAgain(context)).finally(() => own.close());
    },
    async partitions(context) {
      if (rereader) await endRereading();
      return open(context).partitions(context);
    },
    read(partition, position, limit, context) {
      const end = (context.hint as Again | null)?.end;
      if (!end) return open(context).read(partition, position, limit, context);
      return asGone((rereader ??= new Reader(options, context)).readAgain(partition, position, limit, end));
    },
    wait: (partition, signal) => reader?.wait(partition, signal),
    committed: (partition, position, context) => open(context).committed(partition, position),
    reread: async (text) => [await toRecord(fromLetter(text), options, () => {})],
    async close() {
      const closing = reader;
      reader = undefined;
      await Promise.all([closing?.close(), endRereading()]);
    },
  };
  return source as Source<never>;
}

const topicOf = (partition: string): string => partition.slice(0, partition.lastIndexOf('-'));

/** What would stop a run with advice on how to go on means, to a rebuild, that its input is gone. */
async function asGone<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (!isLeisterError(error, 'KAFKA_LOG_CHANGED') && !isLeisterError(error, 'KAFKA_NO_TOPIC')) throw error;
    refuse('INPUT_GONE', error.message.split(/(?<=\.) /)[0]!);
  }
}

function refuseTrimmed({ name, first }: PartitionBuffer, offset: number): never {
  refuse(
    'INPUT_GONE',
    `Kafka has removed the records of ${name} from offset ${offset}, and now begins at ${first}.`,
  );
}

const isStale = (feed: Feed): boolean => feed.failed || performance.now() - feed.surveyedMs >= SURVEY_MS;

/** One run's reading. */
class Reader {
  readonly #options: ReadKafkaOptions;
  readonly #context: SourceContext;
  readonly #settings: Settings;
  readonly #topics: readonly string[];
  readonly #group: string;
  readonly #advice: string;
  /** Where each partition begins that has no position yet. It is kept, so that a retry skips nothing. */
  readonly #starts = new Map<string, Position>();
  readonly #turns = new Map<string, PQueue>();
  readonly #closing = new Set<Promise<unknown>>();
  #link: { readonly cluster: Cluster; readonly feed: Feed } | undefined;
  #mirror: Mirror | undefined;
  #closed = false;

  constructor(options: ReadKafkaOptions, context: SourceContext) {
    this.#settings = settingsOf('readKafka', options, [...READ_OPTIONS, 'group']);
    checkReadOptions('readKafka', options);
    const { group } = options;
    if (group !== undefined && group !== false) checkText('readKafka', 'group', group);
    this.#options = options;
    this.#context = context;
    this.#topics = topicsOf('readKafka', options.topic);
    this.#group = group || `leister-${context.pipeline}-${context.name}`;
    this.#advice = `To begin again with what Kafka holds now, run with ${option({ reset: [context.name] })}.`;
  }

  /** Asks about the topics, and fetches nothing. */
  check({ positions }: ListContext<Position>): Promise<void> {
    return this.#using(async (feed) => {
      await feed.survey();
      for (const buffer of feed.buffers.values()) {
        const position = positions.get(buffer.name);
        if (!position) continue;
        this.#checkTopic(buffer, position);
        if (position.offset < buffer.first) onLoss(this.#options, buffer.name, position.offset, buffer.first);
      }
    });
  }

  partitions({ positions, follow }: ListContext<Position>): Promise<Partition[]> {
    return this.#using(async (feed) => {
      if (!follow || isStale(feed)) await feed.survey();
      const buffers = [...feed.buffers.values()];
      for (const buffer of buffers) {
        const position = positions.get(buffer.name) ?? this.#startOf(buffer, buffers, positions);
        this.#checkTopic(buffer, position);
        // All at once, instead of each when its turn to be read comes.
        if (buffer.cursor === undefined) feed.seek(buffer, position.offset);
      }
      return buffers.map(({ name }) => ({
        id: name,
        hint: positions.has(name) ? null : this.#starts.get(name),
      }));
    });
  }

  read(
    name: string,
    saved: Position | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<ReadResult<Read, Position>> {
    return this.#inTurn(name, async (feed, buffer) => {
      const position = saved ??
        (context.hint as Position | null) ?? { offset: buffer.first, topicId: buffer.topicId };
      this.#checkTopic(buffer, position);
      const { messages, next, lost } = await feed.take(buffer, position.offset, limit);
      // What goes before the first read from the start of a log was never promised.
      if (lost && (saved || position.skipped !== undefined))
        context.notice(onLoss(this.#options, name, position.offset, next));
      const first = !saved || saved.first === null ? { first: messages[0]?.offset ?? null } : {};
      return {
        ...(await this.#rowsOf(messages, name)),
        position: saved?.offset === next ? undefined : { ...position, ...first, offset: next },
        progress: { done: next, total: Math.max(buffer.stable, buffer.fetched, next) },
      };
    });
  }

  /** Records that compaction has removed show only in the count of those that are read again. */
  listAgain({ positions }: ListContext<Position>): Promise<Partition[]> {
    return this.#using(async (feed) => {
      await feed.survey();
      return [...feed.buffers.values()].flatMap((buffer) => {
        const end = positions.get(buffer.name);
        if (!end) return [];
        this.#checkTopic(buffer, end);
        if (typeof end.first === 'number' && end.first < buffer.first) refuseTrimmed(buffer, end.first);
        return { id: buffer.name, hint: { end } satisfies Again };
      });
    });
  }

  readAgain(
    name: string,
    saved: Position | undefined,
    limit: number,
    end: Position,
  ): Promise<ReadResult<Read, Position>> {
    return this.#inTurn(name, async (feed, buffer) => {
      this.#checkTopic(buffer, end);
      const offset = saved?.offset ?? (end.first === null ? end.offset : (end.first ?? buffer.first));
      if (offset >= end.offset) return { rows: [], position: undefined };
      const { messages, next, lost } = await feed.take(buffer, offset, limit);
      if (lost) refuseTrimmed(buffer, offset);
      const committed = messages.filter((message) => message.offset < end.offset);
      return {
        ...(await this.#rowsOf(committed, name)),
        position: { ...end, offset: Math.min(next, end.offset) },
      };
    });
  }

  /** Calls for one partition must not overlap. */
  #inTurn<T>(name: string, use: (feed: Feed, buffer: PartitionBuffer) => Promise<T>): Promise<T> {
    if (!this.#turns.has(name)) this.#turns.set(name, new PQueue({ concurrency: 1 }));
    const read = async (feed: Feed): Promise<T> => {
      if (!feed.buffers.has(name) || isStale(feed)) await feed.survey();
      const buffer = feed.buffers.get(name);
      if (!buffer) throw recreated(topicOf(name), this.#advice);
      return use(feed, buffer);
    };
    return this.#turns.get(name)!.add(() => this.#using(read));
  }

  async wait(name: string, signal: AbortSignal): Promise<void> {
    const feed = this.#link?.feed;
    if (!feed) return;
    while (!signal.aborted && !feed.failed && !feed.buffers.get(name)?.behind)
      await feed.changed.wait(SURVEY_MS, signal);
  }

  committed(name: string, { offset, topicId }: Position): void {
    const topic = topicOf(name);
    if (this.#options.group === false || !this.#topics.includes(topic)) return;
    this.#mirror ??= new Mirror(this.#settings, this.#group, (message) => this.#context.notice(message));
    this.#mirror.set({ topic, partition: Number(name.slice(topic.length + 1)), offset }, topicId);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#disconnect();
    await Promise.all([...this.#closing, this.#mirror?.close()]);
  }

  #startOf(
    buffer: PartitionBuffer,
    buffers: readonly PartitionBuffer[],
    positions: ReadonlyMap<string, Position>,
  ): Position {
    const { name, topic, topicId, partition } = buffer;
    let start = this.#starts.get(name);
    if (start) return start;
    let skipped: number | undefined;
    if (this.#options.start === 'latest') {
      const own = buffers.filter((other) => other.topic === topic);
      const begun = own
        .map((other) => positions.get(other.name) ?? this.#starts.get(other.name))
        .find(Boolean);
      skipped = begun ? begun.skipped : own.length;
    }
    start =
      partition < (skipped ?? 0)
        ? { offset: buffer.stable, topicId, skipped }
        : { offset: buffer.first, topicId };
    this.#starts.set(name, start);
    return start;
  }

  #checkTopic(buffer: PartitionBuffer, { topicId }: Position): void {
    if (topicId !== buffer.topicId) throw recreated(buffer.topic, this.#advice);
  }

  async #rowsOf(
    messages: readonly Message[],
    name: string,
  ): Promise<Omit<ReadResult<Read, never>, 'position'>> {
    const rows: Read[] = [];
    const unreadable: Unreadable[] = [];
    let bigints = false;
    const onBigint = (): void => void (bigints = true);
    for (const message of messages) {
      try {
        const record = toRecord(message, this.#options, onBigint);
        rows.push(isNativePromise(record) ? await record : record);
      } catch (error) {
        unreadable.push({
          origin: `${name}@${message.offset}`,
          cause: messageOf(error),
          text: toLetter(message),
        });
      }
    }
    if (bigints)
      this.#context.notice(`${topicOf(name)} has integers beyond 2^53, which are read as bigints.`);
    return { rows, unreadable, origin: { prefix: `${name}@`, numbers: rows.map(({ offset }) => offset) } };
  }

  async #using<T>(use: (feed: Feed) => Promise<T>): Promise<T> {
    if (!this.#link) {
      const cluster = new Cluster(this.#settings);
      const giveUp = `A run with ${option({ batchSize: 1 })} commits every record before it. ${GIVE_UP}`;
      const feed = new Feed(cluster, {
        topics: this.#topics,
        group: this.#group,
        advice: this.#advice,
        giveUp,
      });
      this.#link = { cluster, feed };
      if (this.#closed) feed.stop();
    }
    const link = this.#link;
    try {
      return await use(link.feed);
    } catch (error) {
      if (link === this.#link) this.#disconnect();
      throw error;
    }
  }

  #disconnect(): void {
    if (!this.#link) return;
    this.#link.feed.stop();
    const closing: Promise<unknown> = this.#link.cluster.close().then(() => this.#closing.delete(closing));
    this.#closing.add(closing);
    this.#link = undefined;
  }
}
