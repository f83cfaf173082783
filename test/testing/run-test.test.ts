import { setTimeout as sleep } from 'node:timers/promises';
import { count, pipeline, readLines, sum, tumbling, writeJsonl } from 'leister';
import { runTest } from 'leister/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { sink, source, wordCount } from './simulator/support.ts';

afterEach(() => void vi.useRealTimers());

const hourly = pipeline('hourly', (p) => {
  p.source('in', source<number>())
    .eventTime((time) => time, { lag: p.arg('lag', '0ms') })
    .window(tumbling(10))
    .aggregate('windows', count())
    .sink('out', sink());
});

test('gives states, sink rows and dead letters', async () => {
  expect(await runTest(wordCount, { inputs: { text: ['a b a'] } })).toEqual({
    states: {
      counts: [
        { key: 'a', value: 2 },
        { key: 'b', value: 1 },
      ],
    },
    sinks: { words: ['a', 'b', 'a'] },
    deadLetters: [],
  });
});

test('needs no arguments for sources and sinks', async () => {
  const copy = pipeline('copy', (p) =>
    p.source('in', readLines(p.arg('input'))).sink('out', writeJsonl(p.arg('output'))),
  );
  expect((await runTest(copy, { inputs: { in: ['x'] } })).sinks).toEqual({ out: ['x'] });
  expect((await runTest(copy, { inputs: {} })).sinks).toEqual({ out: [] });
});

test('drains unless told not to, and then shows the open windows', async () => {
  const inputs = { in: [1, 2, 11] };
  const [first, second] = [
    { key: null, start: 0, end: 10, value: 2 },
    { key: null, start: 10, end: 20, value: 1 },
  ];
  expect(await runTest(hourly, { inputs })).toMatchObject({
    states: { windows: [] },
    sinks: { out: [first, second] },
  });
  expect(await runTest(hourly, { inputs, drain: false })).toMatchObject({
    states: { windows: [second] },
    sinks: { out: [first] },
  });
});

test('judges lateness in each partition, and takes args', async () => {
  const late = await runTest(hourly, { inputs: { in: [11, 1] } });
  expect(late.deadLetters).toMatchObject([{ reason: 'late', origin: 'in:2', row: 1 }]);
  expect((await runTest(hourly, { inputs: { in: { x: [11], y: [1] } }, workers: 2 })).deadLetters).toEqual(
    [],
  );
  expect((await runTest(hourly, { inputs: { in: [11, 1] }, args: { lag: '10ms' } })).deadLetters).toEqual([]);
});

test('the clock stands at the given time', async () => {
  const { deadLetters } = await runTest(hourly, { inputs: { in: [5, 86_400_006] }, now: new Date(5) });
  expect(deadLetters).toMatchObject([{ reason: 'future', row: 86_400_006 }]);
});

test('faults strike, as a replayed peek shows, and change nothing', async () => {
  const seen: number[] = [];
  const total = pipeline('total', (p) => {
    p.source('in', source<number>())
      .peek((n) => seen.push(n))
      .persistentAggregate(
        'total',
        sum((n) => n),
      );
  });
  const faults = [{ kind: 'crash-before-commit', txid: 2 }] as const;
  const { states } = await runTest(total, { inputs: { in: [1, 2, 4] }, batchSize: 1, faults });
  expect(seen).toEqual([1, 2, 2, 4]);
  expect(states.total).toEqual([{ key: null, value: 7 }]);
});

test('a replay gets fresh rows, so code that changes them is not held against it', async () => {
  const bump = pipeline('bump', (p) => {
    p.source('in', source<{ n: number }>())
      .map((row) => ++row.n)
      .sink('out', sink());
  });
  const rows = [{ n: 1 }];
  const { sinks } = await runTest(bump, { inputs: { in: rows }, faults: [{ kind: 'failed-commit' }] });
  expect(sinks.out).toEqual([2]);
  expect(rows).toEqual([{ n: 1 }]);
});

test('waits for async functions that use real timers', async () => {
  const slow = pipeline('slow', (p) => {
    p.source('in', source<number>())
      .mapAsync((n) => sleep(n * 3, n * 2), { concurrency: 3 })
      .sink('out', sink());
  });
  const { sinks } = await runTest(slow, {
    inputs: { in: [4, 1, 2, 3] },
    faults: [{ kind: 'crash-before-commit' }],
  });
  expect(sinks.out).toEqual([8, 2, 4, 6]);
});

test('runs under fake timers', async () => {
  vi.useFakeTimers();
  expect((await runTest(wordCount, { inputs: { text: ['a'] } })).sinks.words).toEqual(['a']);
});

test('a throw in user code rejects as a run would, or is set aside', async () => {
  const picky = pipeline('picky', (p) => {
    p.source('in', source<{ n: number } | null>())
      .map((row) => row!.n)
      .sink('out', sink());
  });
  const inputs = { in: [{ n: 1 }, null] };
  await expect(runTest(picky, { inputs })).rejects.toMatchObject({
    code: 'USER_CODE',
    message: expect.stringContaining('in:2'),
  });
  expect(await runTest(picky, { inputs, onError: 'dead-letter' })).toMatchObject({
    sinks: { out: [1] },
    deadLetters: [{ reason: 'error', origin: 'in:2', row: null }],
  });
});

test.each([
  [undefined, /"inputs" is undefined/],
  [{ inputs: { txet: [] } }, /"txet" is not a source of "word-count". Did you mean "text"/],
  [{ inputs: { text: 'a b' } }, /Give an array of rows/],
  [{ inputs: { text: new Set(['a']) } }, /Give an array of rows/],
  [{ inputs: {}, worker: 2 }, /Did you mean "workers"/],
  [{ inputs: {}, batchSize: 0 }, /"batchSize" is 0/],
  [{ inputs: {}, onError: 'skip' }, /'stop' or 'dead-letter'/],
  [{ inputs: {}, now: 'today' }, /"now" is 'today'/],
  [{ inputs: {}, faults: ['crash'] }, /must be a list such as/],
  [{ inputs: {}, faults: [{ kind: 'lost-acks' }] }, /Did you mean "lost-ack"/],
])('refuses the options %j', async (options, message) => {
  await expect(runTest(wordCount, options as any)).rejects.toMatchObject({
    code: 'USAGE',
    message: expect.stringMatching(message),
  });
});
