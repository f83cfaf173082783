// Bytes are changed in the files of the running broker, which sends them on unchecked.
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { until } from '../../support/cli.ts';
import { sinksOf, sourceOf } from './direct.ts';
import { runSpout } from './spout.ts';
import { consumeJson, copier, deleteBefore, deleteTopic, kafka, newTopic, produce } from './support.ts';
import { range, transactionalProducer, unique, values } from './support.ts';

/** Places in a batch of records. The checksum covers all from the attributes on. */
const [LENGTH, MAGIC, CRC, ATTRIBUTES, RECORDS] = [8, 16, 17, 21, 61];

type Change = (batch: Buffer) => unknown;

/** Changes the batch that holds an offset, and gives the function that undoes it. */
function damage(topic: string, partition: number, offset: number, change: Change) {
  const file = kafka.segment(topic, partition);
  const [sound, log] = [readFileSync(file), readFileSync(file)];
  const endOf = (start: number) => start + LENGTH + 4 + log.readInt32BE(start + LENGTH);
  let start = 0;
  while (endOf(start) < log.length && log.readBigInt64BE(endOf(start)) <= offset) start = endOf(start);
  change(log.subarray(start, endOf(start)));
  writeFileSync(file, log, { flag: 'r+' });
  return () => writeFileSync(file, sound, { flag: 'r+' });
}

const replace = (from: string, to: string) => (batch: Buffer) =>
  batch.write(to, batch.indexOf(from, RECORDS));
const flipLast: Change = (batch) => (batch[batch.length - 2]! ^= 1);

/** With a checksum that fits, as if a faulty producer had written it. */
const signed = (change: Change) => (batch: Buffer) => {
  change(batch);
  let crc = ~0;
  for (const byte of batch.subarray(ATTRIBUTES)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  batch.writeInt32BE(~crc, CRC);
};

/** A restart of the broker would cut the damage off. */
async function doomedTopic(partitions = 1) {
  const topic = await newTopic(partitions);
  onTestFinished(() => deleteTopic(topic));
  return topic;
}

const damaged = (name: string, offset: number, code = 'KAFKA_DAMAGED') => ({
  code,
  message: expect.stringContaining(`${name} at offset ${offset}:`),
});

describe('a damaged log', () => {
  test('stops a run until it is repaired or given up, and no changed number is read', async () => {
    const topic = await doomedTopic();
    for (const cents of [100, 200, 300, 400, 500]) await produce(topic, values([cents]));
    const repair = damage(topic, 0, 1, replace('200', '900'));
    const { ok, fails, run, copied } = copier(topic, { group: false });
    const { stderr } = await fails(
      1,
      new RegExp(`${topic}-0 at offset 1:.*replica`),
      ...run({ onLoss: 'skip' }),
    );
    expect(stderr).not.toMatch(/Retrying/);
    repair();
    damage(topic, 0, 3, replace('400', '900'));
    await fails(1, /at offset 3:.*--batch-size 1.*onLoss: 'skip'/, ...run({}, '--batch-size', '1'));
    await deleteBefore(topic, 4);
    await ok(...run({ onLoss: 'skip' }));
    expect(copied()).toEqual([100, 200, 300, 500]);
  });

  test.for<[string, string, Change, string?]>([
    ['a changed record', 'none', flipLast],
    ['a changed record', 'gzip', flipLast],
    ['a changed record', 'snappy', flipLast],
    ['a changed record', 'lz4', flipLast],
    ['a changed record', 'zstd', flipLast],
    ['an unknown format', 'none', (batch) => (batch[MAGIC] = 7)],
    // That format has its compression in the next byte. At an unknown one the broker gives an error of no kind, which may pass.
    ['an older format', 'none', (batch) => batch.set([1, 0], MAGIC)],
    [
      'an older format that makes the broker fail',
      'none',
      (batch) => batch.set([1, 7], MAGIC),
      'UNREACHABLE',
    ],
    ['a length that is too small', 'none', (batch) => batch.writeInt32BE(3, LENGTH)],
    ['an unknown compression', 'none', signed((batch) => (batch[ATTRIBUTES + 1]! |= 7))],
    ['bytes that do not decompress', 'gzip', signed((batch) => batch.fill(7, RECORDS))],
    ['bytes that do not decompress', 'zstd', signed((batch) => batch.fill(7, RECORDS))],
  ])('is read up to %s, with compression %s, and no further', async ([, codec, change, code]) => {
    const topic = await doomedTopic(2);
    const rows = range(9).map((n) => `${n}`.repeat(200));
    const config = { 'compression.type': codec, 'linger.ms': 1000 };
    await produce(topic, [...values(rows.slice(0, 3), 1), ...values(rows)]);
    await produce(topic, values(rows.slice(3, 6), 1), { fresh: true, config });
    await produce(topic, values(rows.slice(6), 1));
    damage(topic, 1, 3, change);
    const { list, read, readAll } = sourceOf(topic);
    await list();
    expect((await readAll(`${topic}-0`)).values).toEqual(rows);
    const seen: unknown[] = [];
    const reading = async () => {
      for (
        let position, result;
        (result = await read(`${topic}-1`, position)).position;
        position = result.position
      )
        seen.push(...result.rows.map(({ value }: any) => value));
    };
    await expect(reading()).rejects.toMatchObject(damaged(`${topic}-1`, 3, code));
    expect(seen).toEqual(rows.slice(0, 3));
  });

  test('is not taken for the gap that a marker or an aborted transaction leaves, wherever it is', async () => {
    const topic = await doomedTopic();
    const { transact } = await transactionalProducer();
    for (const how of ['commit', 'abort', 'commit'] as const) await transact(how, topic, values([how]));
    await produce(topic, values(['last']));
    const { source, list, readAll } = sourceOf(topic);
    for (const offset of range(7)) {
      // The client goes on after this kind, as if nothing had been there.
      const repair = damage(topic, 0, offset, (batch) => (batch[MAGIC] = 7));
      await list();
      await expect(readAll(`${topic}-0`), `offset ${offset}`).rejects.toMatchObject({
        code: 'KAFKA_DAMAGED',
      });
      await source.close();
      repair();
    }
    expect((await readAll(`${topic}-0`)).values).toEqual(['commit', 'commit', 'last']);
  });

  test.for([0, 4])('is refused where the second record claims the offset %i', async (claimed) => {
    const topic = await doomedTopic();
    for (const value of range(6)) await produce(topic, values([value]));
    damage(topic, 0, 1, (batch) => batch.writeBigInt64BE(BigInt(claimed)));
    await expect(sourceOf(topic).readAll(`${topic}-0`)).rejects.toMatchObject({ code: 'KAFKA_DAMAGED' });
  });

  test('stops a spout', async () => {
    const topic = await doomedTopic();
    for (const cents of [100, 200, 300]) await produce(topic, values([cents]));
    damage(topic, 0, 1, replace('200', '900'));
    const seen = new Set<number>();
    const { notices, stop } = await runSpout({ topic, group: unique('group') }, (tuple, collector) => {
      seen.add(tuple.values.value);
      collector.ack(tuple);
    });
    await until(() => seen.has(300) || notices.some((notice) => notice.includes(`${topic}-0 at offset 1:`)));
    await stop();
    expect([...seen].filter((cents) => cents !== 100)).toEqual([]);
  });

  test('stops a sink that would take another txid for its last', async () => {
    const [topic, txidTopic] = [await newTopic(), await doomedTopic()];
    const instance = sinksOf({ topic, txidTopic });
    const first = instance();
    await first.write(1, ['a']);
    await first.write(2, ['b']);
    await until(async () => (await consumeJson(txidTopic)).length === 2);
    const repair = damage(txidTopic, 0, 2, replace('"txid":2', '"txid":9'));
    await expect(instance().write(3, ['c'])).rejects.toMatchObject(damaged(`${txidTopic}-0`, 2));
    repair();
    await instance().write(3, ['c']);
    expect(await consumeJson(topic)).toEqual(['a', 'b', 'c']);
  });
});
