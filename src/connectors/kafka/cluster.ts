// Connections to one cluster. After any failure its user closes it and makes a new one, so that no client goes
// on from a state that is unknown.
import { setTimeout as sleep } from 'node:timers/promises';
import { isLeisterError, refuse, UnreachableError, type LeisterError } from '../../base/errors.ts';
import { redact } from '../../io/redact.ts';
import { loadClient, nameOf } from './client.ts';
import type { Admin, Callback, Client, ClientError, Connectable, Consumer, Library } from './client.ts';
import type { Description, ListedOffset, Producer, Properties, TopicPartition } from './client.ts';
import { clientCode, CODE, explain, isRefusal, tidy } from './errors.ts';
import { type Settings } from './options.ts';

export interface Topic {
  readonly name: string;
  /** A topic that is deleted and made again has a new id. */
  readonly id: string;
  readonly partitions: number;
}

/** `stable` is where the oldest open transaction begins, which is as far as a read-committed consumer gets. */
type Bound = 'first' | 'stable' | 'end';

/**
 * A call holds one of libuv's four threads and cannot be cancelled, not even by the process's exit. So each is
 * short, and the first is shortest, to show a wrong password at once.
 */
const TIMEOUTS_MS = [500, 1500, 5000];
const CONNECT_MS = 5000;

export class Cluster {
  readonly #settings: Settings;
  readonly #calls = new Set<Promise<unknown>>();
  readonly #clients = new Map<Client, (done: () => void) => unknown>();
  #admin: Admin | undefined;
  #closing: Promise<void> | undefined;
  /** Why a connection last failed. The client's errors say only "timed out". */
  #failure: string | undefined;
  #allDown = false;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** A number from the user's "config". */
  setting(name: string): number | undefined {
    const given = this.#settings.properties[name];
    return given === undefined ? undefined : Number(given);
  }

  explain(error: unknown, doing: string): LeisterError {
    return explain(error, doing, this.#settings, this.#failure);
  }

  /** Every call that leaves this thread goes through here: closing a client under one would crash the process. */
  call<T = void>(start: (done: Callback<T>) => unknown): Promise<T> {
    const call = new Promise<T>((resolve, reject) => {
      this.#checkOpen();
      start((error, result) => (error ? reject(error as Error) : resolve(result)));
    });
    const settled: Promise<unknown> = call.catch(() => {}).then(() => this.#calls.delete(settled));
    this.#calls.add(settled);
    return call;
  }

  /** As `call`, for one that answers at once. */
  run<T>(use: () => T): Promise<T> {
    return this.call<T>((done) => done(null, use()));
  }

  /** Never joins `group`. Its `consume` does not wait. */
  async consumer(group: string, topic: string, defaults: Properties, own: Properties): Promise<Consumer> {
    const { KafkaConsumer } = await loadClient();
    const properties = this.#properties(defaults, {
      'group.id': group,
      'enable.auto.commit': false,
      'enable.auto.offset.store': false,
      'auto.offset.reset': 'error',
      'isolation.level': 'read_committed',
      'check.crcs': true,
      ...own,
    });
    const consumer = this.#configured(() => new KafkaConsumer(properties));
    consumer.setDefaultConsumeTimeout(0);
    await this.#connect(consumer, topic, (done) => consumer.disconnect(done));
    return consumer;
  }

  async producer(
    transactionalId: string,
    topic: string,
    defaults: Properties,
    own: Properties,
  ): Promise<Producer> {
    const { Producer } = await loadClient();
    const properties = this.#properties(defaults, { 'transactional.id': transactionalId, ...own });
    const producer = this.#configured(() => new Producer(properties));
    // `disconnect` would flush first, and throws if the producer never connected.
    await this.#connect(producer, topic, (done) => producer._disconnect(done));
    producer.setPollInBackground(true);
    return producer;
  }

  /** Closes one client, which must have no call under way. */
  async release(client: Client): Promise<void> {
    await this.call((done) => {
      const disconnect = this.#clients.get(client)!;
      this.#clients.delete(client);
      disconnect(() => done(null));
    });
  }

  /** Leaves out those that do not exist. */
  async find(names: readonly string[]): Promise<Topic[]> {
    const found = await this.#ask('reach Kafka', async (admin, timeout) => {
      const topics = await this.call<Description[]>((done) => admin.describeTopics(names, { timeout }, done));
      for (const { name, error } of topics) {
        if (error?.code === CODE.topicDenied) throw this.explain(error, `use the topic "${name}"`);
        if (error && error.code !== CODE.unknownTopic) throw error as Error;
      }
      return topics.filter(({ error }) => !error);
    });
    return found.map(({ name, topicId, partitions }) => ({
      name,
      // As Kafka's tools print it.
      id: Buffer.from(topicId.base64, 'base64').toString('base64url'),
      partitions: partitions.length,
    }));
  }

  async describe(names: readonly string[]): Promise<Topic[]> {
    let found = await this.find(names);
    // A topic that was just created reaches the brokers one by one.
    for (let tries = 0; tries < 4 && found.length < names.length; tries++) {
      await sleep(250);
      found = await this.find(names);
    }
    return names.map((name) => {
      const topic = found.find((one) => one.name === name);
      if (topic) return topic;
      refuse(
        'KAFKA_NO_TOPIC',
        `Kafka at ${this.#settings.brokers} has no topic "${name}". Correct the name, or create the topic.`,
      );
    });
  }

  /** By partition name. The client knows only the partitions that it saw when it last described their topic. */
  async offsets(partitions: readonly TopicPartition[], bound: Bound): Promise<Map<string, number>> {
    const offset = { timestamp: bound === 'first' ? -2 : -1 };
    const asked = partitions.map(({ topic, partition }) => ({ topic, partition, offset }));
    return this.#ask('reach Kafka', async (admin, timeout) => {
      const answers = await this.call<ListedOffset[]>((done) =>
        admin.listOffsets(asked, { timeout, isolationLevel: bound === 'stable' ? 1 : 0 }, done),
      );
      const found = new Map(answers.map((answer) => [nameOf(answer), answer]));
      return new Map(
        asked.map(nameOf).map((name) => {
          const { offset = -1, error } = found.get(name) ?? {};
          if (error || offset < 0) throw (error as Error | undefined) ?? new Error(`${name} has no leader`);
          return [name, offset];
        }),
      );
    });
  }

  /** With one partition, and the broker's default number of replicas. */
  async create(topic: string, config: Properties): Promise<void> {
    await this.#ask(`create the topic "${topic}"`, (admin, timeout) =>
      this.call((done) =>
        admin.createTopic({ topic, num_partitions: 1, replication_factor: -1, config }, timeout, done),
      ).catch((error: unknown) => {
        if (clientCode(error) !== CODE.topicExists) throw error;
      }),
    );
  }

  close(): Promise<void> {
    return (this.#closing ??= (async () => {
      await Promise.all(this.#calls);
      await Promise.all(Array.from(this.#clients.values(), (disconnect) => new Promise<void>(disconnect)));
      this.#admin?.disconnect();
    })());
  }

  async #ask<T>(doing: string, ask: (admin: Admin, timeoutMs: number) => Promise<T>): Promise<T> {
    const admin = this.#admin ?? this.#openAdmin(await loadClient());
    for (let tries = 0; ; tries++) {
      const timeoutMs = TIMEOUTS_MS[tries]!;
      try {
        const answer = await ask(admin, timeoutMs);
        this.#failure = undefined;
        this.#allDown = false;
        return answer;
      } catch (error) {
        const explained = this.explain(error, doing);
        const mayPass = !isLeisterError(error) && explained.code === 'UNREACHABLE' && !this.#allDown;
        if (!mayPass || tries === TIMEOUTS_MS.length - 1) throw explained;
        // A partition that is changing its leader answers with an error at once.
        if (clientCode(error) !== CODE.timedOut) await sleep(timeoutMs / 4);
      }
    }
  }

  #openAdmin({ AdminClient }: Library): Admin {
    this.#checkOpen();
    return (this.#admin ??= this.#configured(() =>
      AdminClient.create(this.#properties({}, {}), {
        'event.log': this.#onLog,
        // The client cuts an error's message at its colons, and keeps the whole in the stack.
        'event.error': ({ stack = '' }: ClientError) =>
          (this.#allDown ||= stack.includes('brokers are down')),
      }),
    ));
  }

  readonly #onLog = ({ fac, message }: { fac: string; message: string }): void => {
    if (fac === 'FAIL' && !isRefusal(this.#failure ?? '')) this.#failure = tidy(message);
  };

  async #connect(
    client: Connectable,
    topic: string,
    disconnect: (done: () => void) => unknown,
  ): Promise<void> {
    client.on('event.log', this.#onLog);
    // A client whose `connect` failed has disconnected itself, but its listeners still hold the process.
    this.#clients.set(client, disconnect);
    await this.call<unknown>((done) =>
      client.connect({ topic, allTopics: false, timeout: CONNECT_MS }, done),
    ).catch((error: unknown) => {
      // Only properties that do not fit together keep the client from being made.
      if (clientCode(error) === CODE.state) this.#refuseProperties(error);
      throw this.explain(error, 'reach Kafka');
    });
    this.#checkOpen();
  }

  #properties(defaults: Properties, own: Properties): Properties {
    return {
      'client.id': 'leister',
      'reconnect.backoff.max.ms': 1000,
      'socket.keepalive.enable': true,
      ...defaults,
      ...this.#settings.properties,
      'allow.auto.create.topics': false,
      ...own,
    };
  }

  #configured<T>(create: () => T): T {
    this.#checkOpen();
    try {
      return create();
    } catch (error) {
      return this.#refuseProperties(error);
    }
  }

  #refuseProperties(error: unknown): never {
    const { code, message } = error as ClientError;
    const why = code === CODE.state ? 'they do not fit together' : redact(message, this.#settings.secrets);
    return refuse('USAGE', `Kafka's client refuses its settings: ${why}. Check "config", "tls" and "sasl".`);
  }

  #checkOpen(): void {
    if (this.#closing) throw new UnreachableError('The connection to Kafka was closed.');
  }
}
