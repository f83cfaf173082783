// A consumer group's offsets. The group is never joined: who reads a partition is decided here, not by Kafka.
import { refuse } from '../../base/errors.ts';
import { Wakeup } from '../wakeup.ts';
import { nameOf, type ClientError, type Consumer, type Offset, type TopicPartition } from './client.ts';
import type { Cluster } from './cluster.ts';
import { clientCode } from './errors.ts';

/** Offsets expire some days after their last commit, so those that stand still are committed again. */
export const RECOMMIT_MS = 60_000;

const TIMEOUT_MS = 5000;
const UNKNOWN_MEMBER = 25;

export class Group {
  readonly #cluster: Cluster;
  readonly #name: string;
  readonly #wakeup = new Wakeup();
  #consumer: Consumer | undefined;
  #answer: { error: ClientError | null | undefined } | undefined;

  constructor(cluster: Cluster, name: string) {
    this.#cluster = cluster;
    this.#name = name;
  }

  /** By partition name, for those that have one. */
  async committed(partitions: readonly TopicPartition[]): Promise<Map<string, number>> {
    const consumer = await this.#connect(partitions[0]!.topic);
    const asked = partitions.map(({ topic, partition }) => ({ topic, partition }));
    try {
      const found = new Map<string, number>();
      const answers = await this.#cluster.call<(Error | Partial<Offset>)[]>((done) =>
        consumer.committed(asked, TIMEOUT_MS, done),
      );
      for (const answer of answers) {
        if ('message' in answer) throw answer;
        if ((answer.offset ?? -1) >= 0) found.set(nameOf(answer as Offset), answer.offset!);
      }
      return found;
    } catch (error) {
      throw this.#cluster.explain(error, `read the offsets of the group "${this.#name}"`);
    }
  }

  /** One at a time. */
  async commit(offsets: readonly Offset[]): Promise<void> {
    const consumer = await this.#connect(offsets[0]!.topic);
    try {
      await this.#cluster.run(() => consumer.commit(offsets));
      // The answer comes only while the consumer is polled.
      for (let waitMs = 1, untilMs = performance.now() + 2 * TIMEOUT_MS; !this.#answer; waitMs *= 2) {
        if (performance.now() > untilMs) throw new Error('there was no answer');
        await this.#wakeup.wait(Math.min(waitMs, 100));
        await this.#cluster.call<unknown>((done) => consumer.consume(1, done));
      }
      const { error } = this.#answer;
      this.#answer = undefined;
      if (error) throw error as Error;
    } catch (error) {
      if (clientCode(error) !== UNKNOWN_MEMBER)
        throw this.#cluster.explain(error, `commit offsets to the group "${this.#name}"`);
      refuse(
        'KAFKA_REFUSED',
        `The group "${this.#name}" has other consumers in it. Stop them, or give another "group".`,
      );
    }
  }

  async #connect(topic: string): Promise<Consumer> {
    if (this.#consumer) return this.#consumer;
    // A commit waits this long for the group's coordinator, and closing the consumer waits for the commit.
    const limits = { 'session.timeout.ms': TIMEOUT_MS, 'socket.timeout.ms': TIMEOUT_MS };
    const consumer = await this.#cluster.consumer(this.#name, topic, limits, { offset_commit_cb: true });
    consumer.on('offset.commit', (error) => {
      this.#answer = { error };
      this.#wakeup.notify();
    });
    return (this.#consumer = consumer);
  }
}
