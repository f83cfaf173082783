import { describe, expect, test } from 'vitest';
import { readKafka } from '../../../dist/kafka.js';
import { until } from '../../support/cli.ts';
import { collector, gone } from '../../support/replay.ts';
import { consume, deleteBefore, deleteTopic, groupOffsets, kafka, newTopic } from './support.ts';
import { produce, transactionalProducer, unique, values } from './support.ts';

const sourceOf = (topic: string, options: object = {}): any =>
  readKafka({ brokers: kafka.brokers, topic, group: false, ...options });
const valuesOf = (rows: any[]) => rows.map(({ value }) => value).sort();

describe('a topic that is read again', () => {
  test('gives the committed records, moves no offset of its group, and then serves the run', async () => {
    const [topic, group] = [await newTopic(2), unique('group')];
    const { transact } = await transactionalProducer();
    await produce(topic, [...values([0, 1, 2, Buffer.from('{')]), ...values([3], 1)]);
    await deleteBefore(topic, 1);
    await transact('abort', topic, values(['x']));
    const { run, again, rows } = collector(() => sourceOf(topic, { group }));
    await run();
    const offsets = await groupOffsets(group);
    await produce(topic, [...values([4]), ...values([5], 1)]);
    const source = sourceOf(topic, { group });
    expect((await again(2, source)).toSorted((a, b) => a.value - b.value)).toEqual(
      rows.toSorted((a, b) => a.value - b.value),
    );
    expect(await groupOffsets(group)).toEqual(offsets);
    await run(source);
    expect(valuesOf(rows)).toEqual([1, 2, 3, 4, 5]);

    await deleteBefore(topic, 2);
    await expect(again()).rejects.toMatchObject(gone(new RegExp(`"input".*${topic}-0 from offset 1`)));
  });

  test('begins where a start at its end did, and is refused once it is made anew', async () => {
    const topic = await newTopic();
    await produce(topic, values([1, 2]));
    const { run, again } = collector(() => sourceOf(topic, { start: 'latest' }));
    await run();
    await produce(topic, values([3]));
    await run();
    expect(valuesOf(await again())).toEqual([3]);
    await deleteTopic(topic);
    await newTopic(1, {}, topic);
    await expect(again()).rejects.toMatchObject(
      gone(/deleted and created again, or this is another cluster\.$/),
    );
  });

  test('is refused after compaction', async () => {
    const config = { 'cleanup.policy': 'compact', 'segment.ms': '1', 'min.cleanable.dirty.ratio': '0.01' };
    const topic = await newTopic(1, config);
    const timestamp = Date.now() - 60_000;
    await produce(
      topic,
      [...'abc'].map((key, value) => ({ key, value, timestamp })),
    );
    const { run, again } = collector(() => sourceOf(topic));
    await run();
    await produce(topic, [{ key: 'b', value: 3 }]);
    await produce(topic, [{ key: 'd', value: 4, timestamp: Date.now() + 1000 }]);
    await until(async () => (await consume(topic)).length === 4);
    await expect(again()).rejects.toMatchObject(gone(/2 of the 3 rows/));
  });
});
