// A transactional producer. It is never used after a failure: only a new one, which fences it, learns for sure
// whether its last transaction was committed.
import { LeisterError, UnreachableError } from '../../base/errors.ts';
import type { Callback, ClientError, Producer } from './client.ts';
import type { Cluster } from './cluster.ts';
import { clientCode, CODE, RAISE_TIMEOUT } from './errors.ts';

export interface Outgoing {
  readonly topic: string;
  readonly partition: number | null;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly timestamp?: number;
  readonly headers?: readonly Record<string, string | Buffer>[];
}

const SLICE_MS = 1500;
/** The client's defaults. */
const TRANSACTION_MS = 60_000;
export const BATCH_BYTES = 1_000_000;

/** The broker has refused a batch of records, which may have been a single one. */
export class BatchTooLarge extends LeisterError {
  constructor(topic: string) {
    super(
      'KAFKA_REFUSED',
      `Cannot write to the topic "${topic}": a record is too large for it. Make the record smaller, or raise ` +
        'max.message.bytes on the topic.',
    );
  }
}

// Keys go to the partitions that Kafka's Java client would choose.
const DEFAULTS = {
  partitioner: 'murmur2_random',
  'queue.buffering.max.kbytes': 64 << 10,
  'retry.backoff.ms': 20,
};

export class Transactions {
  readonly #cluster: Cluster;
  readonly #producer: Producer;
  readonly #topics: readonly string[];

  private constructor(cluster: Cluster, producer: Producer, topics: readonly string[]) {
    this.#cluster = cluster;
    this.#producer = producer;
    this.#topics = topics;
  }

  /** Fences every earlier producer with this id, and waits until its transaction is committed or aborted. */
  static async begin(
    cluster: Cluster,
    id: string,
    topics: readonly string[],
    batchBytes: number,
  ): Promise<Transactions> {
    const producer = await cluster.producer(id, topics[0]!, DEFAULTS, { 'batch.size': batchBytes });
    const transactions = new Transactions(cluster, producer, topics);
    try {
      await transactions.#retrying((done) => producer.initTransactions(SLICE_MS, done));
    } catch (error) {
      throw cluster.explain(error, `start transactions as "${id}"`);
    }
    return transactions;
  }

  /** One transaction, of all that `fill` sends. What `fill` itself throws aborts it, and is passed on as it is. */
  async commit(
    fill: (send: (records: readonly Outgoing[]) => Promise<void>) => Promise<void>,
  ): Promise<void> {
    const producer = this.#producer;
    try {
      await this.#explained(() => this.#cluster.call((done) => producer.beginTransaction(done)));
      await fill((records) => this.#explained(() => this.#send(records)));
      await this.#explained(() => this.#retrying((done) => producer.commitTransaction(SLICE_MS, done)));
    } catch (error) {
      // Left open, it would hold back the topic's readers until it timed out.
      await this.#cluster.call((done) => producer.abortTransaction(SLICE_MS, done)).catch(() => {});
      throw error;
    }
  }

  get #doing(): string {
    return `write to the topic "${this.#topics[0]}"`;
  }

  async #explained(work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const cause = clientCode(error) === CODE.state ? await this.#causeOfState(error) : error;
      const code = clientCode(cause);
      if (code === CODE.tooLarge || code === CODE.batchTooLarge) throw new BatchTooLarge(this.#topics[0]!);
      const explained = this.#cluster.explain(cause, this.#doing);
      const isLate = code === CODE.timedOut || code === CODE.messageTimedOut;
      throw isLate && explained.code === 'UNREACHABLE'
        ? new UnreachableError(`${explained.message} ${RAISE_TIMEOUT}`)
        : explained;
    }
  }

  /** Queues records, and empties the queue whenever it is full. */
  async #send(records: readonly Outgoing[]): Promise<void> {
    const producer = this.#producer;
    for (let i = 0, flushedAt = -1; i < records.length;) {
      const { topic, partition, value, key, timestamp, headers } = records[i]!;
      try {
        producer.produce(topic, partition, value, key, timestamp, undefined, headers);
        i++;
      } catch (error) {
        // By the client's own limit, which is on each record.
        if (clientCode(error) === CODE.tooLarge) throw this.#cluster.explain(error, this.#doing);
        if (clientCode(error) !== CODE.queueFull || flushedAt === i) throw error;
        flushedAt = i;
        await this.#retrying((done) => producer.flush(SLICE_MS, done));
      }
    }
  }

  /** In a transaction that has failed, `produce` says only "erroneous state". A new one is refused with the reason. */
  #causeOfState(error: unknown): Promise<unknown> {
    return this.#cluster
      .call((done) => this.#producer.beginTransaction(done))
      .then(
        () => error,
        (cause: unknown) => cause,
      );
  }

  /** These calls go on where they left off. Between them, a broker or topic that is gone ends the wait. */
  async #retrying(start: (done: Callback) => unknown): Promise<void> {
    // A shorter timeout is enforced by the client and the broker, and is no reason to give up on a start.
    const limitMs = Math.max(TRANSACTION_MS, this.#cluster.setting('transaction.timeout.ms') ?? 0);
    const untilMs = performance.now() + limitMs;
    for (;;) {
      try {
        return await this.#cluster.call(start);
      } catch (error) {
        if (clientCode(error) !== CODE.timedOut && !(error as ClientError).isRetriable) throw error;
        if (performance.now() > untilMs) throw error;
      }
      await this.#cluster.describe(this.#topics);
    }
  }
}
