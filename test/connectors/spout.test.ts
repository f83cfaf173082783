import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { fromSpout } from '../../src/connectors/spout.ts';
import { openState, pipeline, start, sum } from '../../src/index.ts';
import { numbers, range } from '../engine/harness.ts';
import { until } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';

const total = (factory, check = (row) => row) =>
  pipeline('total', (p) => {
    p.source('numbers', fromSpout(factory))
      .map(check)
      .persistentAggregate(
        'total',
        sum((row) => row.n),
      );
  });

test.each(['sync', 'async'])('a %s spout feeds a pipeline, and each ack follows its commit', async (kind) => {
  const state = join(tempDir(), 'state.db');
  const spout = numbers(30);
  const early: number[] = [];
  const factory = () => {
    const inner = spout.factory();
    const later = () => new Promise((resolve) => setTimeout(resolve, 2));
    return {
      ...inner,
      nextTuple() {
        return kind === 'sync' ? inner.nextTuple.call(this) : later().then(() => inner.nextTuple.call(this));
      },
      async ack(n) {
        const saved = openState(state);
        if (!((await saved.get('total', null)) >= (n * (n + 1)) / 2)) early.push(n);
        await saved.close();
        inner.ack.call(this, n);
      },
    };
  };
  const job = await start(total(factory), { state, batchSize: 7 });
  expect((await job.done).rows).toBe(30);
  expect([spout.acked(), spout.failed(), early]).toEqual([range(30), [], []]);
});

test('a replayed batch gets the same rows, and what never commits is failed back to the spout', async () => {
  const state = join(tempDir(), 'state.db');
  const spout = numbers(6, { resend: true });
  let failures = 2;
  const flaky = (row) => {
    row.n *= 10;
    if (row.n === 40 && failures-- > 0) throw new Error('not now');
    return row;
  };
  const options = { state, batchSize: 3, onNotice() {} };
  const first = await start(total(spout.factory, flaky), { ...options, conf: { 'leister.retries': 0 } });
  await expect(first.done).rejects.toThrow(/not now/);
  expect([spout.acked(), spout.failed()]).toEqual([
    [0, 1, 2],
    [3, 4, 5],
  ]);
  await (
    await start(total(spout.factory, flaky), options)
  ).done;
  const saved = openState(state);
  onTestFinished(() => saved.close());
  expect([await saved.get('total', null), spout.acked()]).toEqual([150, range(6)]);
});

test.each(['polled', 'pushing'])('a following run takes what a %s spout emits later', async (kind) => {
  const spout = numbers(1);
  let collector;
  const factory = () => {
    const inner = spout.factory();
    return {
      ...inner,
      nextTuple() {
        collector = this.collector;
        inner.nextTuple.call(this);
        if (kind === 'pushing') return new Promise(() => {});
      },
    };
  };
  const job = await start(total(factory), { state: join(tempDir(), 'state.db'), follow: true });
  onTestFinished(async () => void (await job.stop()));
  await until(() => spout.acked().length === 1);
  if (kind === 'polled') spout.queue.push(5);
  else collector.emit({ n: 5 }, { messageId: 5 });
  await until(() => spout.acked().length === 2);
  expect(await job.get('total', null)).toBe(5);
});

test('a spout with several streams needs one chosen', () => {
  const factory = () => ({ outputs: { good: ['n'], bad: ['n'] }, nextTuple() {} });
  expect(() => fromSpout(factory)).toThrow(/Choose one of \[ 'good', 'bad' \]/);
  expect(() => fromSpout(factory, { stream: 'god' })).toThrow(/mean "good"/);
});

test('a message id that would never be acked is refused', async () => {
  const factory = () => ({
    outputs: { default: ['n'] },
    open: (_, collector) => collector.emit({ n: 1 }, { msgId: 1 }),
    nextTuple() {},
  });
  const job = await start(total(factory), { state: join(tempDir(), 'state.db') });
  await expect(job.done).rejects.toThrow('as in emit(values, { messageId })');
});
