import fc from 'fast-check';
import { checkSource } from 'leister/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { readKafka } from '../../../dist/kafka.js';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { sourceOf } from './direct.ts';
import { addPartitions, consume, copier, deleteBefore, deleteTopic, groupOffsets, kafka } from './support.ts';
import { newTopic, offsetOf, produce, range, transactionalProducer, values } from './support.ts';

describe('readKafka', () => {
  test('keeps the contract of a source', async () => {
    const newInput = async () => {
      const topic = await newTopic(2);
      return {
        source: () => readKafka({ brokers: kafka.brokers, topic, group: false }),
        add: (rows) =>
          produce(
            topic,
            rows.map((value) => ({ value, partition: value.id % 2 })),
          ),
      };
    };
    const { skipped } = await checkSource(newInput, { pick: ({ value }) => value });
    expect(skipped).toEqual([]);
  });

  test('gives key, headers and timestamp, reads a tombstone as null, and shows its offsets to lag tools', async () => {
    const topic = await newTopic(2);
    const headers = [{ trace: 'old' }, { trace: 'é1' }, { empty: '' }];
    await produce(topic, [
      { key: 'k', value: { n: 1 }, timestamp: 1_700_000_000_000, headers },
      { key: 'k', value: null, timestamp: 1_700_000_000_001 },
      { value: 7, partition: 1, timestamp: 5 },
    ]);
    const { ok, run, records, group } = copier(topic);
    await ok(...run({}, '--workers', '2'));
    const first = { topic, partition: 0, key: 'k', headers: {} };
    expect(records().sort((a, b) => a.partition - b.partition)).toEqual([
      {
        ...first,
        offset: 0,
        timestamp: 1_700_000_000_000,
        value: { n: 1 },
        headers: { trace: 'é1', empty: '' },
      },
      { ...first, offset: 1, timestamp: 1_700_000_000_001, value: null },
      { topic, partition: 1, offset: 0, timestamp: 5, key: null, value: 7, headers: {} },
    ]);
    expect(await groupOffsets(group)).toEqual([2, 1]);
  });

  test('a tombstone deletes its key from a table in each format, and an empty value does not', async () => {
    const [topic, out] = [await newTopic(), await newTopic()];
    const { ok } = workspace({
      'tables.mjs': `
        import { pipeline } from 'leister';
        import { readKafka, writeKafka } from 'leister/kafka';
        const brokers = ${JSON.stringify(kafka.brokers)};
        export default pipeline('tables', (p) => {
          for (const format of ['json', 'text', 'bytes']) {
            p.source('in-' + format, readKafka({ brokers, topic: '${topic}', format, group: false }))
              .groupBy((record) => record.key)
              .table(format, { value: (record) => record.value })
              .changes()
              .sink('out-' + format, writeKafka({
                brokers, topic: '${out}', format,
                key: (change) => format + ' ' + change.key,
                value: (change) => change.after,
                deleted: (change) => change.op === 'delete',
              }));
          }
        });`,
    });
    const run = async (...records: [key: string, text: string | null][]) => {
      // A buffer with no memory behind it would be sent as null.
      const bytesOf = (text: string) => Buffer.from(`${text} `).subarray(0, -1);
      await produce(
        topic,
        records.map(([key, text]) => ({ key, value: text === null ? null : bytesOf(text) })),
      );
      await ok('run', 'tables.mjs', '--state', 's.db');
    };
    await run(['a', '1'], ['b', '2'], ['c', '3']);
    await run(['a', null], ['b', null], ['b', '4'], ['c', ''], ['never', null]);
    const seen: Record<string, unknown[]> = {};
    for (const { key, value } of await consume(out)) (seen[key] ??= []).push(value && `${value}`);
    const expected = (format: string) => ({
      [`${format} a`]: ['1', null],
      [`${format} b`]: ['2', '4'],
      // As JSON, an empty value is a dead letter.
      [`${format} c`]: format === 'json' ? ['3'] : ['3', ''],
    });
    expect(seen).toEqual({ ...expected('json'), ...expected('text'), ...expected('bytes') });
  });

  test('stops when retention has passed the saved offset, unless told to skip', async () => {
    const topic = await newTopic();
    const { ok, fails, run, copied } = copier(topic);
    await produce(topic, values([0, 1]));
    await ok(...run());
    await produce(topic, values([2, 3, 4, 5, 6]));
    await deleteBefore(topic, 5);
    await fails(1, new RegExp(`removed offsets 2 to 4 of ${topic}-0.*onLoss: 'skip'`), ...run());
    expect(copied()).toEqual([0, 1]);
    expect((await ok(...run({ onLoss: 'skip' }))).stderr).toMatch(/removed offsets 2 to 4/);
    expect(copied()).toEqual([0, 1, 5, 6]);
  });

  test('sees retention pass it while it reads', async () => {
    const topic = await newTopic();
    // More than is ever fetched ahead.
    await produce(topic, values(range(160).map(() => 'x'.repeat(500_000))));
    const { list, read, readAll } = sourceOf(topic);
    await list();
    const { position } = await read(`${topic}-0`, undefined, 1);
    await deleteBefore(topic, 159);
    await expect(readAll(`${topic}-0`, position)).rejects.toThrow(/removed offsets \d+ to 158 /);
    await deleteTopic(topic);
  });

  test('does not wait for offsets that are markers, aborted or in an open transaction', async () => {
    const topic = await newTopic();
    const { begin, transact } = await transactionalProducer();
    await produce(topic, values(['a']));
    await transact('abort', topic, values(['x']));
    await transact('commit', topic, values(['b']));
    const commit = await begin(topic, values(['c']));
    const { ok, run, records, copied, group } = copier(topic);
    await ok(...run());
    expect(records().map(({ offset, value }) => [offset, value])).toEqual([
      [0, 'a'],
      [3, 'b'],
    ]);
    expect(await groupOffsets(group)).toEqual([5]);
    await commit('commit');
    await ok(...run());
    expect(copied()).toEqual(['a', 'b', 'c']);
  });

  test('reads a compacted topic', async () => {
    const config = { 'cleanup.policy': 'compact', 'segment.ms': '1', 'min.cleanable.dirty.ratio': '0.01' };
    const topic = await newTopic(1, config);
    const timestamp = Date.now() - 60_000;
    await produce(
      topic,
      [...'abbb'].map((key, value) => ({ key, value, timestamp })),
    );
    await produce(topic, [{ key: 'c', value: 4 }]);
    await until(async () => (await consume(topic)).length === 3);
    const { list, readAll } = sourceOf(topic);
    await list();
    const all = await readAll(`${topic}-0`);
    expect(all.values).toEqual([0, 3, 4]);
    expect((await readAll(`${topic}-0`, { ...all.position, offset: 1 })).values).toEqual([3, 4]);
    // writeKafka takes a log that begins later to have lost records, so compaction must not move the start.
    await produce(topic, [{ key: 'a', value: 5, timestamp: Date.now() + 1000 }]);
    await produce(topic, [{ key: 'd', value: 6, timestamp: Date.now() + 2000 }]);
    await until(async () => (await consume(topic))[0].offset > 0);
    expect(await offsetOf(topic, 'first')).toBe(0);
  });

  test('gives no aborted row, whichever offset it resumes from', async () => {
    const topic = await newTopic();
    const { transact } = await transactionalProducer();
    await transact('abort', topic, values(['x']));
    await transact('abort', topic, values(['y']));
    await transact('commit', topic, values(['z']));
    const { source, list, readAll } = sourceOf(topic);
    await list();
    const { position } = await readAll(`${topic}-0`);
    for (const offset of range(7)) {
      await source.close();
      await list(new Map([[`${topic}-0`, { ...position, offset }]]));
      const all = await readAll(`${topic}-0`, { ...position, offset });
      expect([all.values, all.position]).toEqual([offset <= 4 ? ['z'] : [], { ...position, offset: 6 }]);
    }
    await expect(readAll(`${topic}-0`, { ...position, offset: 7 })).rejects.toThrow(
      /ends at offset 6, but was read up to 7.*reset: \['in'\]/,
    );
  });

  test('gives the same rows from a position however reads jump about, or one partition runs ahead', async () => {
    const topic = await newTopic(3);
    const size = 4000;
    const pad = 'x'.repeat(4000);
    for (const partition of range(3))
      await produce(
        topic,
        values(
          range(size).map((n) => [partition, n, pad]),
          partition,
        ),
      );
    const { list, read, readAll } = sourceOf(topic);
    const names = await list();
    const { position } = await read(names[0], undefined, 1);
    for (const [partition, name] of names.entries()) {
      const all = await readAll(name);
      expect(all.values.map(([p, n]) => `${p}:${n}`).join()).toBe(
        range(size)
          .map((n) => `${partition}:${n}`)
          .join(),
      );
    }
    const jumps = fc.array(fc.tuple(fc.nat(2), fc.nat(size - 1)), { minLength: 3, maxLength: 3 });
    for (const together of fc.sample(jumps, { numRuns: 8, seed: 1 })) {
      await Promise.all(
        together.map(async ([partition, offset]) => {
          const result = await read(names[partition], { ...position, offset }, 50);
          expect(result.rows.length).toBeGreaterThan(0);
          expect(result.rows.map(({ value }: any) => value[1])).toEqual(range(result.rows.length, offset));
          expect(result.progress).toEqual({ done: offset + result.rows.length, total: size });
        }),
      );
    }
    await deleteTopic(topic);
  });

  test('starts at the latest offset once, and reads partitions added later from their start', async () => {
    const topic = await newTopic();
    const { ok, launch, run, copied, count } = copier(topic, { start: 'latest' });
    await produce(topic, values(['old']));
    await ok(...run());
    await addPartitions(topic, 2);
    await produce(topic, [...values(['a']), ...values(['b'], 1)], { fresh: true });
    const running = launch(...run({}, '--follow'));
    await until(() => count() >= 2);
    await addPartitions(topic, 3);
    await produce(topic, [...values(['c'], 2), ...values(['d'])], { fresh: true });
    await until(() => count() >= 4);
    running.child.kill('SIGINT');
    expect(await running.exited).toMatchObject({ code: 0 });
    expect(copied().sort()).toEqual(['a', 'b', 'c', 'd']);
  });

  test('stops at a topic that was deleted and created again, until it is reset', async () => {
    const topic = await newTopic();
    const { ok, fails, launch, run, copied, count } = copier(topic);
    await produce(topic, values(['a', 'b']));
    const running = launch(...run({}, '--follow'));
    await until(() => count() === 2);
    running.child.kill('SIGSTOP');
    await deleteTopic(topic);
    await newTopic(1, {}, topic);
    await produce(topic, values(['c', 'd', 'e']), { fresh: true });
    running.child.kill('SIGCONT');
    const message = /deleted and created again.*--reset in/;
    expect(await running.exited).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    await fails(1, message, ...run());
    await ok(...run({}, '--reset', 'in'));
    expect(copied()).toEqual(['a', 'b', 'c', 'd', 'e']);
  });

  test('keeps what it cannot read, byte for byte, for a corrected program', async () => {
    const topic = await newTopic();
    const binary = Buffer.from([0xff, 0, 0xfe]);
    await produce(topic, [
      { value: Buffer.from('{"n":12345678901234567890}'), headers: [{ raw: binary }] },
      { value: Buffer.from('{oops') },
      { value: binary },
      { value: { n: 'text' } },
      { value: { n: 1 }, key: binary },
      { value: binary.subarray(0, 0), key: '' },
      { value: null },
    ]);
    const strict = sourceOf(topic, { schema: z.object({ n: z.union([z.number(), z.bigint()]) }) });
    await strict.list();
    const { rows, unreadable } = await strict.readAll(`${topic}-0`);
    expect(rows).toMatchObject([
      { value: { n: 12345678901234567890n }, headers: { raw: binary } },
      { value: null },
    ]);
    expect(unreadable.map(({ origin }) => origin)).toEqual(range(5, 1).map((n) => `${topic}-0@${n}`));
    expect(
      unreadable.map(({ cause }) => /not valid JSON|(key|value) is not UTF-8|schema/.exec(cause)?.[0]),
    ).toEqual(['not valid JSON', 'value is not UTF-8', 'schema', 'key is not UTF-8', 'not valid JSON']);
    const raw = sourceOf(topic, { format: 'bytes', keyFormat: 'bytes' });
    await raw.list();
    const again = await Promise.all(unreadable.map(({ text }) => raw.source.reread(text)));
    expect(again.flat()).toEqual((await raw.readAll(`${topic}-0`)).rows.slice(1, 6));
    expect(again[1][0].value).toEqual(binary);
    expect([again[4][0].key, again[4][0].value]).toEqual([Buffer.alloc(0), Buffer.alloc(0)]);
  });

  test('reads several topics, and names one that is missing without creating it', async () => {
    const [a, b] = [await newTopic(2), await newTopic()];
    await produce(b, [{ value: Buffer.from('plain') }]);
    const both = sourceOf([a, b], { format: 'text' });
    expect(await both.list()).toEqual([`${a}-0`, `${a}-1`, `${b}-0`]);
    expect((await both.readAll(`${b}-0`)).values).toEqual(['plain']);
    const { fails, run } = copier('missing');
    expect((await fails(1, /has no topic "missing"/, ...run())).stderr).not.toMatch(/Retrying/);
    await newTopic(1, {}, 'missing');
  });
});
