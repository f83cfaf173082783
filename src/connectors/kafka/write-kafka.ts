import { refuse } from '../../base/errors.ts';
import type { Delivery, Sink, SinkContext } from '../../contracts/sink.ts';
import { checkChoice } from '../options.ts';
import { wholeOf, writers, type Parts } from '../parts.ts';
import { refuseStateBehind } from '../state-behind.ts';
import { Cluster } from './cluster.ts';
import { ensureLedger, entryOf, LEDGER_PARTITION, readLedger, type Recorded } from './ledger.ts';
import { checkFunction, checkText, checkTopic, settingsOf, type KafkaConnection } from './options.ts';
import { FORMATS } from './records.ts';
import { render, type RenderOptions } from './render.ts';
import { BATCH_BYTES, BatchTooLarge, Transactions, type Outgoing } from './transactions.ts';

export interface WriteKafkaOptions<T> extends KafkaConnection, RenderOptions<T> {
  readonly topic: string;
  /** The compacted topic that txids are recorded in. Default `leister-txids`, which is created if need be. */
  readonly txidTopic?: string;
  /** Begins the sink's transactional ids and consumer group, for a cluster's ACLs. Default `leister-`. */
  readonly idPrefix?: string;
}

/** A storage format: the last delivery that was begun, and where its record would be if Kafka committed it. */
interface Mark {
  readonly begun?: Delivery & { readonly topicId: string; readonly after: number };
}

interface Session {
  readonly lineage: string;
  readonly key: Buffer;
  readonly transactions: Transactions;
  recorded: Recorded;
}

/** After the broker has refused a batch, the next are so many times smaller, and below the least hold one record. */
const SHRINK = 8;
const BATCH_BYTES_MIN = 1000;

const FUNCTIONS = ['key', 'value', 'deleted', 'headers', 'timestamp'] as const;

/** Writes each batch's rows in one Kafka transaction, exactly once for a read-committed consumer. */
export function writeKafka<T = unknown>(options: WriteKafkaOptions<T>): Sink<T> {
  let writer: Writer<T> | undefined;
  /** Set once the broker has refused a larger batch. The client cannot ask for a topic's limit. */
  let batchBytes: number | undefined;
  const close = async (): Promise<void> => {
    const closing = writer;
    writer = undefined;
    await closing?.close();
  };
  const using = async (use: (writer: Writer<T>) => Promise<void>): Promise<void> => {
    const used = (writer ??= new Writer(options, batchBytes));
    try {
      await use(used);
    } catch (error) {
      if (used === writer) await close();
      throw error;
    }
  };
  async function write(parts: Parts<T>, delivery: Delivery, context: SinkContext<Mark>): Promise<void> {
    const before = batchBytes;
    for (let tried = 0; ;) {
      try {
        await using((used) => ((tried = used.batchBytes), used.write(parts, delivery, context)));
        break;
      } catch (error) {
        if (!(error instanceof BatchTooLarge)) throw error;
        if (tried === 1) {
          batchBytes = before;
          throw error;
        }
        batchBytes = tried / SHRINK < BATCH_BYTES_MIN ? 1 : Math.floor(tried / SHRINK);
      }
    }
    if (batchBytes === before) return;
    context.notice(
      `The topic "${options.topic}" refused a batch of records as larger than its max.message.bytes, so they are ` +
        'sent in smaller ones. To spare the attempts, set batch.size in "config" below that limit.',
    );
  }
  const sink: Sink<T, Mark> = {
    kind: 'kafka',
    async check() {
      const own = new Writer(options);
      await own.check().finally(() => own.close());
    },
    open: (context) => using((used) => used.open(context)),
    ...writers<T, Mark>(write),
    close,
  };
  return sink;
}

class Writer<T> {
  readonly batchBytes: number;
  readonly #options: WriteKafkaOptions<T>;
  readonly #cluster: Cluster;
  readonly #ledger: string;
  readonly #prefix: string;
  #session: Session | undefined;

  constructor(options: WriteKafkaOptions<T>, batchBytes?: number) {
    const what = 'writeKafka';
    const settings = settingsOf(what, options, ['topic', 'format', 'txidTopic', 'idPrefix', ...FUNCTIONS]);
    const { topic, format, txidTopic = 'leister-txids', idPrefix = 'leister-' } = options;
    if (checkTopic(what, 'topic', topic) === checkTopic(what, 'txidTopic', txidTopic))
      refuse('USAGE', `The "topic" and "txidTopic" of ${what} are both "${topic}". Give each its own.`);
    checkChoice(what, 'format', format, FORMATS);
    checkText(what, 'idPrefix', idPrefix);
    for (const name of FUNCTIONS) checkFunction(what, name, options[name]);
    if (options.deleted && !options.key)
      refuse(
        'USAGE',
        `A tombstone deletes a key, so with "deleted" ${what} needs "key", as in key: (row) => row.key.`,
      );
    this.#options = options;
    this.#cluster = new Cluster(settings);
    this.batchBytes = batchBytes ?? this.#cluster.setting('batch.size') ?? BATCH_BYTES;
    this.#ledger = txidTopic;
    this.#prefix = idPrefix;
  }

  /** It begins no transaction, because that would fence the run that is writing. */
  async check(): Promise<void> {
    await this.#cluster.describe([this.#options.topic]);
    await this.#cluster.find([this.#ledger]);
  }

  async open(context: SinkContext<Mark>): Promise<void> {
    const { recorded } = await this.#sessionOf(context.lineage, context);
    await refuseStateBehind(context, recorded.txid ?? 0);
  }

  async write(parts: Parts<T>, { lineage, txid }: Delivery, context: SinkContext<Mark>): Promise<void> {
    const session = await this.#sessionOf(lineage, context);
    const { recorded, key, transactions } = session;
    const whole = wholeOf(parts);
    if (whole?.length === 0 || txid <= (recorded.txid ?? -1)) return;
    const recordsOf = (rows: readonly T[]): Outgoing[] =>
      rows.map((row) => render(row, this.#options.topic, this.#options));
    // Where it can be, a row is refused before a transaction is begun.
    const rendered = whole && recordsOf(whole);
    await this.#checkKnown({ lineage, txid }, recorded, context);
    await context.record({ begun: { lineage, txid, topicId: recorded.topicId, after: recorded.end } });
    await transactions.commit(async (send) => {
      for await (const rows of parts) await send(rendered ?? recordsOf(rows));
      await send([{ topic: this.#ledger, partition: LEDGER_PARTITION, key, value: entryOf(txid) }]);
    });
    session.recorded = { ...recorded, txid };
  }

  close(): Promise<void> {
    return this.#cluster.close();
  }

  /**
   * Whoever may deliver a txid has the same transactional id, and reads the record only after fencing the others.
   * So a commit that succeeds was decided on the latest record.
   */
  async #sessionOf(lineage: string, context: SinkContext<Mark>): Promise<Session> {
    if (this.#session?.lineage === lineage) return this.#session;
    const { topic } = this.#options;
    const cluster = this.#cluster;
    await cluster.describe([topic]);
    await ensureLedger(cluster, this.#ledger);
    // The store refuses this to a run that was superseded, before it can fence its successor.
    await context.record(context.mark ?? {});
    const id = `${this.#prefix}${topic}-${context.name}-${lineage}`;
    const transactions = await Transactions.begin(cluster, id, [topic, this.#ledger], this.batchBytes);
    const key = Buffer.from(JSON.stringify([topic, context.name, lineage]));
    const recorded = await readLedger(cluster, this.#ledger, `${this.#prefix}txids`, key);
    return (this.#session = { lineage, key, transactions, recorded });
  }

  /** No record means "not written" only if the log that would hold it is still whole. */
  async #checkKnown(delivery: Delivery, recorded: Recorded, context: SinkContext<Mark>): Promise<void> {
    const begun = context.mark?.begun;
    if (recorded.txid !== undefined || begun?.lineage !== delivery.lineage || begun.txid !== delivery.txid)
      return;
    if (begun.topicId === recorded.topicId && begun.after >= recorded.first) return;
    await context.record({});
    refuse(
      'KAFKA_TXID_LOST',
      `Cannot tell whether the rows of txid ${delivery.txid} reached the topic "${this.#options.topic}": a run ` +
        `stopped while writing them, and "${this.#ledger}" has lost its records since. That topic must be kept, ` +
        'with cleanup.policy=compact. The next run writes those rows, perhaps for the second time.',
    );
  }
}
