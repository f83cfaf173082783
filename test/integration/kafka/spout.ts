import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { LocalCluster, TopologyBuilder } from '../../../dist/core.js';
import { KafkaSpout } from '../../../dist/kafka.js';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import {
  addPartitions,
  deleteBefore,
  groupOffsets,
  kafka,
  newTopic,
  produce,
  range,
  unique,
  values,
} from './support.ts';

/** Runs the spout into a bolt on this thread. */
export async function runSpout(options: object, execute: (tuple: any, collector: any) => void, tasks = 1) {
  const builder = new TopologyBuilder();
  const all: any = { brokers: kafka.brokers, commitEvery: '20ms', ...options };
  builder.setSpout('kafka', () => new KafkaSpout(all), tasks);
  builder.setBolt('use', () => ({ execute })).shuffleGrouping('kafka');
  const notices: string[] = [];
  const cluster = new LocalCluster({ onNotice: (text: string) => notices.push(text), onFailure() {} });
  onTestFinished(() => cluster.shutdown());
  await cluster.submitTopology('t', { 'topology.message.timeout.secs': 600 }, builder.createTopology());
  return { notices, stop: () => cluster.shutdown() };
}

export const committed = (group: string, offsets: number[]) =>
  until(async () => String(await groupOffsets(group)) === String(offsets));

describe('KafkaSpout', () => {
  test('commits an offset only when all before it are acked, and reads no further than its cap', async () => {
    const [topic, group] = [await newTopic(2), unique('group')];
    await produce(topic, values(range(100)));
    const seen: unknown[] = [];
    let release = () => {};
    await runSpout({ topic, group, maxUncommitted: 10 }, (tuple, collector) => {
      seen.push(tuple.values.value);
      if (tuple.values.value === 3) release = () => collector.ack(tuple);
      else collector.ack(tuple);
    });
    await committed(group, [3, 0]);
    await until(() => seen.length >= 13);
    // Once a later record of the other partition is committed, the spout has had its chance to read and commit more.
    await produce(topic, values(['later'], 1));
    await until(async () => (await groupOffsets(group))[1] === 1);
    expect([seen, await groupOffsets(group)]).toEqual([
      [...range(13), 'later'],
      [3, 1],
    ]);
    release();
    await committed(group, [100, 1]);
    expect(seen.filter((value) => value !== 'later')).toEqual(range(100));
  });

  test('retries with backoff, and hands over what it gives up on or cannot read', async () => {
    const [topic, group] = [await newTopic(), unique('group')];
    await produce(topic, values(['fine', 'poison', Buffer.from('{oops'), 'fine']));
    const triesMs: number[] = [];
    const dead: any[] = [];
    const onDeadLetter = (letter: unknown) => dead.push(letter);
    await runSpout({ topic, group, retries: 3, backoff: '50ms', onDeadLetter }, (tuple, collector) => {
      if (tuple.values.value === 'fine') return collector.ack(tuple);
      triesMs.push(performance.now());
      collector.fail(tuple);
    });
    await committed(group, [4]);
    expect(dead).toMatchObject([
      { messageId: `${topic}-0@2`, attempts: 0, values: { value: '{oops' } },
      { messageId: `${topic}-0@1`, attempts: 4, values: { value: 'poison' } },
    ]);
    for (const i of range(3)) expect(triesMs[i + 1]! - triesMs[i]!).toBeGreaterThan(45 * 2 ** i);
  });

  test('shares partitions among its tasks, those added later too', async () => {
    const [topic, group] = [await newTopic(2), unique('group')];
    await produce(topic, values(['old']));
    const seen: string[] = [];
    const execute = (tuple: any, collector: any) => {
      seen.push(`${tuple.values.value}:${tuple.sourceTask}`);
      collector.ack(tuple);
    };
    await runSpout({ topic, group, start: 'latest' }, execute, 2);
    await committed(group, [1, 0]);
    await addPartitions(topic, 3);
    await produce(
      topic,
      range(3).flatMap((partition) => values([partition], partition)),
      { fresh: true },
    );
    await committed(group, [2, 1, 1]);
    const first = Number(seen.sort()[0]!.slice(2));
    expect(seen).toEqual([`0:${first}`, `1:${first + 1}`, `2:${first}`]);
  });

  test('stops at a record that it cannot read, and at offsets that retention has passed', async () => {
    const [topic, group] = [await newTopic(), unique('group')];
    await produce(topic, values([Buffer.from('{oops'), 1, 2]));
    const seen: number[] = [];
    const execute = (tuple: any, collector: any) => (seen.push(tuple.values.value), collector.ack(tuple));
    for (const message of [/Cannot read .*-0@0.*onDeadLetter/s, /removed offsets 0 to 1/]) {
      const { notices, stop } = await runSpout({ topic, group }, execute);
      await until(() => notices.some((notice) => message.test(notice)));
      await stop();
      await deleteBefore(topic, 2);
    }
    await runSpout({ topic, group, onLoss: 'skip' }, execute);
    await committed(group, [3]);
    expect(seen).toEqual([2]);
  });

  test('feeds bolts on worker threads, and after kill -9 goes on from the first record not acked', async () => {
    const [topic, group] = [await newTopic(), unique('group')];
    await produce(topic, values(range(50)));
    const { launch, write, path } = workspace({
      hold: '20',
      'topology.mjs': `
        import { appendFileSync, readFileSync } from 'node:fs';
        import { isMainThread } from 'node:worker_threads';
        import { TopologyBuilder } from 'leister/core';
        import { KafkaSpout } from 'leister/kafka';
        const hold = Number(readFileSync('hold', 'utf8'));
        const builder = new TopologyBuilder();
        builder.setSpout('kafka', () => new KafkaSpout(${JSON.stringify({ brokers: kafka.brokers, topic, group })}));
        builder.setBolt('note', () => ({
          execute(tuple, collector) {
            if (!isMainThread) appendFileSync('seen', tuple.values.value + ' ');
            if (tuple.values.value !== hold) collector.ack(tuple);
          },
        }), 2).shuffleGrouping('kafka');
        export default builder.createTopology();`,
    });
    const first = launch('run', 'topology.mjs', '--workers', '2');
    await committed(group, [20]);
    first.child.kill('SIGKILL');
    await first.exited;
    write('hold', '-1');
    write('seen', '');
    const second = launch('run', 'topology.mjs', '--workers', '2');
    await committed(group, [50]);
    second.child.kill('SIGINT');
    expect(await second.exited).toMatchObject({ code: 0 });
    const seen = readFileSync(path('seen'), 'utf8').trim().split(' ').map(Number);
    expect(seen.sort((a, b) => a - b)).toEqual(range(30, 20));
  });
});
