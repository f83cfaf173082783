// The shared broker, and ways to fill and read it that use the client alone.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { findPeersFrom } from '../../../dist/io/peer.js';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { jsonlFile } from '../../support/files.ts';
import { installKafkaClient } from '../servers/kafka-client.mjs';
import { startKafka } from '../servers/kafka.mjs';

export let kafka: Awaited<ReturnType<typeof startKafka>>;
export let library: any;
let admin: any;
let plainProducer: any;
let count = 0;

const call = (client: any, method: string, ...args: unknown[]): Promise<any> =>
  promisify(client[method]).call(client, ...args);
const common = () => ({ 'bootstrap.servers': kafka.brokers, 'reconnect.backoff.max.ms': 500 });
const WAIT_MS = 60_000;

export async function setUp(start: () => Promise<any> = startKafka) {
  const starting = start().then((started) => (kafka = started));
  const [modules] = await Promise.all([installKafkaClient().finally(() => starting), starting]);
  process.env.NODE_PATH = modules;
  findPeersFrom(join(modules, 'index.js'));
  library = createRequire(join(modules, 'index.js'))('@confluentinc/kafka-javascript');
  admin = library.AdminClient.create(common());
  plainProducer = await connect(
    new library.Producer({ ...common(), 'enable.idempotence': true, 'message.timeout.ms': 0 }),
  );
}

export async function tearDown() {
  admin?.disconnect();
  if (plainProducer) await call(plainProducer, 'disconnect', 0);
  await kafka?.stop();
}

async function connect(client: any) {
  await call(client, 'connect', { timeout: WAIT_MS });
  return client;
}

export const range = (count: number, from = 0) => Array.from({ length: count }, (_, i) => from + i);
export const unique = (prefix: string) => `${prefix}${++count}`;

/** The first offset of a partition, or its end with open transactions included. */
export async function offsetOf(topic: string, which: 'first' | 'end', partition = 0) {
  // This refreshes the client's list of partitions.
  await call(admin, 'describeTopics', [topic], { timeout: WAIT_MS });
  const offset = { timestamp: which === 'first' ? -2 : -1 };
  const [found] = await call(admin, 'listOffsets', [{ topic, partition, offset }], { timeout: WAIT_MS });
  if (found.error) throw found.error;
  return found.offset as number;
}

const ready = (topic: string, partitions: number) =>
  until(() =>
    Promise.all(range(partitions).map((partition) => offsetOf(topic, 'end', partition))).catch(() => false),
  );

export async function newTopic(partitions = 1, config = {}, topic = unique('topic')) {
  await call(
    admin,
    'createTopic',
    { topic, num_partitions: partitions, replication_factor: -1, config },
    WAIT_MS,
  );
  await ready(topic, partitions);
  return topic;
}

export async function addPartitions(topic: string, total: number) {
  await call(admin, 'createPartitions', topic, total, WAIT_MS);
  await ready(topic, total);
}

export async function deleteTopic(topic: string) {
  await call(admin, 'deleteTopic', topic, WAIT_MS);
  await until(async () => (await call(admin, 'describeTopics', [topic], { timeout: WAIT_MS }))[0].error);
}

/** Moves the start of the log, as retention does. */
export const deleteBefore = (topic: string, offset: number, partition = 0) =>
  call(admin, 'deleteRecords', [{ topic, partition, offset }], { timeout: WAIT_MS });

/** Each partition's leader and its replicas that are in sync, by the brokers' ids. */
export async function replicasOf(topic: string): Promise<{ leader: number; inSync: number[] }[]> {
  const [{ partitions }] = await call(admin, 'describeTopics', [topic], { timeout: 5000 });
  return partitions.map(({ leader, isr }: any) => ({
    leader: leader?.id,
    inSync: isr.map(({ id }: any) => id),
  }));
}

export async function groupOffsets(groupId: string) {
  const [{ partitions }] = await call(admin, 'listConsumerGroupOffsets', [{ groupId }], { timeout: WAIT_MS });
  return partitions
    .sort((a: any, b: any) => a.partition - b.partition)
    .map((one: any) => one.offset) as number[];
}

export interface Sent {
  /** Written as JSON, but for bytes and `null`. */
  value: unknown;
  key?: string | Buffer;
  partition?: number;
  timestamp?: number;
  headers?: Record<string, string | Buffer>[];
}

async function send(producer: any, topic: string, records: Sent[]) {
  for (const { value, key, partition = 0, timestamp, headers } of records) {
    const bytes = value === null || Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
    producer.produce(topic, partition, bytes, key, timestamp, undefined, headers);
  }
  await call(producer, 'flush', WAIT_MS);
}

export const values = (list: unknown[], partition = 0): Sent[] => list.map((value) => ({ value, partition }));

/** With `fresh`, by a producer that knows nothing of the topic's past, and has these properties. */
export async function produce(topic: string, records: Sent[], { fresh = false, config = {} } = {}) {
  const producer = fresh ? await connect(new library.Producer({ ...common(), ...config })) : plainProducer;
  await send(producer, topic, records);
  if (fresh) await call(producer, 'disconnect', 0);
}

/** Takes what is to be done at the end, by default of the test. */
export type Later = (cleanUp: () => Promise<void>) => unknown;

export async function transactionalProducer(config = {}, later: Later = onTestFinished) {
  const properties = { ...common(), 'transactional.id': unique('tests'), ...config };
  const producer = await connect(new library.Producer(properties));
  later(() => call(producer, 'disconnect', 0));
  await call(producer, 'initTransactions', WAIT_MS);
  /** Writes the records, and gives the function that ends their transaction and waits for its marker. */
  const begin = async (topic: string, records: Sent[]) => {
    await call(producer, 'beginTransaction');
    await send(producer, topic, records);
    return async (how: 'commit' | 'abort') => {
      const end = await offsetOf(topic, 'end');
      await call(producer, `${how}Transaction`, WAIT_MS);
      await until(async () => (await offsetOf(topic, 'end')) > end);
    };
  };
  const transact = async (how: 'commit' | 'abort', topic: string, records: Sent[]) =>
    (await begin(topic, records))(how);
  return { begin, transact };
}

/** What a read-committed consumer sees, once the transactions that are open now have ended. */
export async function consume(topic: string, partitions = 1) {
  const ends = await Promise.all(range(partitions).map((partition) => offsetOf(topic, 'end', partition)));
  const properties = { 'group.id': 'tests', 'enable.auto.commit': false, 'enable.partition.eof': true };
  const consumer = await connect(
    new library.KafkaConsumer({ ...common(), ...properties, 'fetch.wait.max.ms': 10 }),
  );
  const reached = ends.map(() => 0);
  const messages: any[] = [];
  consumer.on('partition.eof', ({ partition, offset }: any) => (reached[partition] = offset));
  consumer.setDefaultConsumeTimeout(10);
  consumer.assign(range(partitions).map((partition) => ({ topic, partition, offset: -2 })));
  try {
    await until(async () => {
      messages.push(...(await call(consumer, 'consume', 10_000)));
      return ends.every((end, partition) => reached[partition]! >= end);
    });
  } finally {
    await call(consumer, 'disconnect');
  }
  return messages;
}

export const consumeJson = async (topic: string, partitions = 1) =>
  (await consume(topic, partitions)).map(({ value }) => JSON.parse(value));

/** Gives the function that fetches a partition's newest committed value, through one consumer that stays. */
export async function follow(topic: string, partition = 0) {
  const properties = { 'group.id': 'tests', 'enable.auto.commit': false };
  const consumer = await connect(new library.KafkaConsumer({ ...common(), ...properties }));
  onTestFinished(() => call(consumer, 'disconnect'));
  consumer.setDefaultConsumeTimeout(0);
  consumer.assign([{ topic, partition, offset: -2 }]);
  let last: any;
  return async () => {
    last = (await call(consumer, 'consume', 100_000)).at(-1) ?? last;
    return last && JSON.parse(last.value);
  };
}

/** A folder with a pipeline that copies a topic to `out.jsonl`. `run` gives the command's arguments. */
export function copier(topic: string, base: object = {}) {
  const name = unique('copy');
  const folder = workspace({
    'copy.mjs': `
      import { readFileSync } from 'node:fs';
      import { pipeline, writeJsonl } from 'leister';
      import { readKafka } from 'leister/kafka';
      const options = JSON.parse(readFileSync('options.json', 'utf8'));
      export default pipeline('${name}', (p) => void p.source('in', readKafka(options)).sink('out', writeJsonl('out.jsonl')));`,
  });
  const records = () => jsonlFile(folder.path('out.jsonl'));
  return {
    ...folder,
    group: `leister-${name}-in`,
    records,
    copied: () => records().map(({ value }) => value),
    /** For polling a run that is still writing. */
    count() {
      try {
        return records().length;
      } catch {
        return 0;
      }
    },
    run(options: object = {}, ...flags: string[]) {
      folder.write('options.json', JSON.stringify({ brokers: kafka.brokers, topic, ...base, ...options }));
      return ['run', 'copy.mjs', '--state', 's.db', ...flags];
    },
  };
}
