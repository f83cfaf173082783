import { randomBytes } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Feed } from '../../../dist/connectors/kafka/feed.js';
import { writeKafka } from '../../../dist/kafka.js';
import { built, sinkConformance, type Row } from '../../connectors/sink-conformance.ts';
import { until } from '../../support/cli.ts';
import { sinksOf, sourceOf } from './direct.ts';
import { consume, consumeJson, deleteBefore, deleteTopic, kafka, newTopic, offsetOf } from './support.ts';
import { library, produce, range, transactionalProducer, unique } from './support.ts';

sinkConformance('writeKafka', {
  readerWaits: true,
  async target() {
    const options = { brokers: kafka.brokers, topic: await newTopic(1, { 'max.message.bytes': '500000' }) };
    let refused: number | undefined;
    // Too large for the topic but not for the client, so the broker has taken the rows before it.
    const value = (row: Row) => (row.id === refused ? 'x'.repeat(900_000) : row);
    return {
      sink: () => writeKafka<Row>({ ...options, value, config: { 'batch.size': 200_000 } }),
      module: `import { writeKafka } from ${built('kafka.js')}; export default writeKafka(${JSON.stringify(options)});`,
      rows: () => consumeJson(options.topic),
      async refuse(id) {
        refused = id;
        return async () => (refused = undefined);
      },
    };
  },
});

describe('writeKafka', () => {
  test("writes keys, tombstones, headers and timestamps, to the Java client's partitions", async () => {
    const topic = await newTopic(4);
    const sink = sinksOf({
      topic,
      format: 'text',
      key: (row: any) => row.key,
      value: (row: any) => row.value,
      headers: (row: any) => ({ text: row.value ?? undefined, raw: Uint8Array.of(255, 0) }),
      timestamp: (row: any) => new Date(row.time),
    })();
    await sink.write(1, [
      { key: 21, value: '', time: 1 },
      { key: 'foobar', value: null, time: 2 },
      { key: 'abc', value: 'é', time: 3 },
    ]);
    const raw = { raw: Buffer.of(255, 0) };
    // Kafka's own murmur2 of these keys, from its UtilsTest.
    const partition = (hash: number) => (hash & 0x7fffffff) % 4;
    const record = (key: string, hash: number, value: string | null) => ({
      key: Buffer.from(key),
      partition: partition(hash),
      value: value === null ? null : Buffer.from(value),
      headers: value === null ? [raw] : [{ text: Buffer.from(value) }, raw],
    });
    const found = (await consume(topic, 4)).map(({ key, partition, value, headers, timestamp }) => ({
      key,
      partition,
      value,
      headers,
      timestamp,
    }));
    expect(found.sort((a, b) => a.timestamp - b.timestamp)).toEqual([
      { ...record('21', -973932308, ''), timestamp: 1 },
      { ...record('foobar', -790332482, null), timestamp: 2 },
      { ...record('abc', 479470107, 'é'), timestamp: 3 },
    ]);
  });

  test('writes a tombstone for a row that is deleted, in its place among the others', async () => {
    const topic = await newTopic();
    const instance = sinksOf({
      topic,
      key: (change: any) => change.key,
      value: (change: any) => change.after.n,
      deleted: (change: any) => change.gone,
    });
    const [put, gone] = [
      (n: number) => ({ key: 'a', after: { n }, gone: false }),
      { key: 'a', after: null, gone: true },
    ];
    await instance().write(1, [put(1), gone, put(2), gone]);
    await expect(instance({ key: undefined }).open()).rejects.toThrow('needs "key"');
    await expect(instance().write(2, [{ ...gone, key: null }])).rejects.toThrow('its key is null');
    await expect(instance().write(2, [{ ...put(3), gone: undefined }])).rejects.toThrow('true or false');
    expect((await consume(topic)).map(({ key, value }) => [`${key}`, value && `${value}`])).toEqual([
      ['a', '1'],
      ['a', null],
      ['a', '2'],
      ['a', null],
    ]);
  });

  test("writes a delivery that is larger than the client's queue", async () => {
    const topic = await newTopic();
    await sinksOf({ topic, config: { 'queue.buffering.max.messages': 100 } })().write(1, range(1000));
    expect(await consumeJson(topic)).toEqual(range(1000));
  });

  test("finds its txid behind another writer's open transaction", async () => {
    const [topic, txidTopic] = [await newTopic(), unique('txids')];
    const instance = sinksOf({ topic, txidTopic });
    const first = instance();
    await first.write(1, ['a']);
    const { begin } = await transactionalProducer();
    const end = await begin(txidTopic, [{ key: 'other', value: 1 }]);
    await first.write(2, ['b']);
    const take = vi.spyOn(Feed.prototype, 'take');
    onTestFinished(() => take.mockRestore());
    let isSettled = false;
    const again = instance().write(2, ['b']);
    again.catch(() => {}).finally(() => (isSettled = true));
    // It has read up to the open transaction, and either waits there or has wrongly gone on.
    await until(
      () =>
        isSettled ||
        take.mock.calls.some(([buffer, offset]) => buffer.topic === txidTopic && offset >= buffer.stable),
    );
    await end('abort');
    await again.catch(() => instance().write(2, ['b']));
    expect((await consumeJson(topic)).filter((value) => typeof value === 'string')).toEqual(['a', 'b']);
  });

  test('keeps its txids in a compacted topic', async () => {
    await sinksOf({ topic: await newTopic() })().write(1, ['a']);
    const described = await kafka.tool('TopicCommand', '--describe', '--topic', 'leister-txids');
    expect(described).toMatch(/cleanup\.policy=compact(,(?!delete)|\s)/);
  });

  test.for(['deleted', 'trimmed'])(
    'stops once, if a txid in doubt was in a topic that is %s',
    async (fate) => {
      const [topic, txidTopic] = [await newTopic(), await newTopic()];
      const instance = sinksOf({ topic, txidTopic });
      await instance().write(1, ['a']);
      await until(async () => (await offsetOf(txidTopic, 'end')) === 2);
      await (fate === 'deleted' ? deleteTopic(txidTopic) : deleteBefore(txidTopic, 2));
      await expect(instance().write(1, ['a'])).rejects.toMatchObject({ code: 'KAFKA_TXID_LOST' });
      await instance().write(2, ['b']);
      expect(await consumeJson(topic)).toEqual(['a', 'b']);
    },
  );

  test('says what the broker refuses, and does not call it unreachable', async () => {
    await expect(sinksOf({ topic: 'absent' })().open()).rejects.toThrow(/has no topic "absent"/);
    const instance = sinksOf({
      topic: await newTopic(1, { 'cleanup.policy': 'compact', 'max.message.bytes': '9000' }),
    });
    const refusal = (message: RegExp) => ({ code: 'KAFKA_REFUSED', message: expect.stringMatching(message) });
    await expect(instance().write(1, ['a'])).rejects.toMatchObject(refusal(/compacted topic needs a "key"/));
    for (const [size, advice] of [
      [10_000, /too large.*raise max\.message\.bytes on the topic/is],
      [2_000_000, /too large.*raise message\.max\.bytes in "config"/is],
    ] as const)
      await expect(instance({ key: () => 'k' }).write(1, ['x'.repeat(size)])).rejects.toMatchObject(
        refusal(advice),
      );
    // The failure comes while later rows are still being queued.
    await expect(instance().write(1, range(90_000))).rejects.toMatchObject(refusal(/"key"/));
  });

  test.for([
    ['none', 20_000],
    ['gzip', 1000],
  ] as const)(
    'delivers rows that each fit the topic, with compression %s and a limit of %i',
    async ([codec, limit]) => {
      const topic = await newTopic(1, { 'max.message.bytes': String(limit) });
      const rows = range(200).map(() => randomBytes(300).toString('hex'));
      const sink = sinksOf({ topic, config: { 'compression.type': codec, 'linger.ms': 1000 } })();
      await sink.write(1, rows);
      const end = await offsetOf(topic, 'end');
      await sink.write(2, rows);
      expect(await consumeJson(topic)).toEqual([...rows, ...rows]);
      // The rows and their marker, and perhaps the marker before: nothing was tried twice.
      expect((await offsetOf(topic, 'end')) - end).toBeLessThanOrEqual(rows.length + 2);
      expect(sink.notices).toEqual([expect.stringMatching(/max\.message\.bytes.*batch\.size/)]);
    },
  );

  test('starts again from the first part after a refused batch, and refuses parts that cannot', async () => {
    const topic = await newTopic(1, { 'max.message.bytes': '20000' });
    const rows = range(300).map((n) => `${n}`.padEnd(600));
    async function* parts() {
      for (const from of [0, 100, 200]) yield rows.slice(from, from + 100);
    }
    // The queue is flushed, and refused, before the parts are at their end.
    const config = { 'queue.buffering.max.messages': 100, 'batch.size': 100_000, 'linger.ms': 1000 };
    const instance = sinksOf({ topic, config });
    await expect(instance().writeParts(1, parts())).rejects.toThrow('not a generator');
    await instance().writeParts(1, { [Symbol.asyncIterator]: parts });
    expect(await consumeJson(topic)).toEqual(rows);
  });

  test('headers of any name are written and read, also through a dead letter', async () => {
    const topic = await newTopic();
    const names = ['__proto__', 'constructor', 'toString', 'hasOwnProperty', 'length', '0', '', '$', 'é'];
    const entries = names.map((name) => [name, `of ${name}`]).sort();
    const sink = sinksOf({ topic, format: 'text', headers: () => Object.fromEntries(entries) })();
    await sink.write(1, ['1', '{oops']);
    const { list, readAll } = sourceOf(topic);
    await list();
    const { rows, unreadable } = await readAll(`${topic}-0`);
    const again = await sourceOf(topic, { format: 'text' }).source.reread(unreadable[0].text);
    for (const { headers } of [rows[0], again[0]]) expect(Object.entries(headers).sort()).toEqual(entries);
    await expect(sinksOf({ topic, headers: () => ({ 'a\0b': 'c' }) })().write(1, [1])).rejects.toMatchObject({
      code: 'BAD_ROW',
    });
  });

  test.for([
    ['Producer', 'produce'],
    ['Producer', 'initTransactions'],
    ['Producer', 'connect'],
    ['KafkaConsumer', 'consume'],
  ])('a programming error in %s.%s is no outage', async ([client, method]) => {
    const [topic, txidTopic] = [await newTopic(), await newTopic()];
    await produce(txidTopic, [{ key: 'other', value: 1 }]);
    const { prototype } = library[client!];
    const real = prototype[method!];
    const spy = vi.spyOn(prototype, method!).mockImplementation(function (this: any, ...args: unknown[]) {
      if (this.globalConfig['client.id'] === 'faulty') throw new RangeError('planted');
      return real.apply(this, args);
    });
    onTestFinished(() => spy.mockRestore());
    const sink = sinksOf({ topic, txidTopic, config: { 'client.id': 'faulty' } })();
    await expect(sink.write(1, ['a'])).rejects.toMatchObject({
      code: 'INTERNAL',
      message: expect.stringContaining('RangeError: planted'),
    });
  });
});
