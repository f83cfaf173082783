import fc from 'fast-check';
import { count, pipeline, tumbling, type Stream } from 'leister';
import { checkRecovery, runTest } from 'leister/testing';
import { expect, test } from 'vitest';
import { sink, source } from './simulator/support.ts';

const over = (build: (rows: Stream<number>) => unknown) =>
  pipeline('suspect', (p) => void build(p.source('in', source<number>())));

const windows = over((rows) =>
  rows
    .eventTime((time) => time, { lag: 0, idleAfter: '1m' })
    .map((time) => (time === 3 ? JSON.parse('{') : time))
    .window(tumbling(10))
    .aggregate('counts', count())
    .sink('out', sink()),
);
const fired = ({ sinks }: any) => sinks.out.map(({ start, value }: any) => [start, value]);

test('rows after a drain are late, and a reset computes them anew', async () => {
  const inputs = { in: [1, 2, 5, 12] };
  const drained = await runTest(windows, { inputs, actions: [{ kind: 'drain', rows: 2 }] });
  expect(fired(drained)).toEqual([
    [0, 2],
    [10, 1],
  ]);
  expect(drained.deadLetters).toMatchObject([{ reason: 'late', row: 5 }]);
  const reset = await runTest(windows, {
    inputs,
    actions: [
      { kind: 'drain', rows: 2 },
      { kind: 'reset', rows: 1 },
      { kind: 'restore', rows: 1, after: 30 },
    ],
    faults: [{ kind: 'crash', part: 2, during: 'start', skip: 12 }],
  });
  expect(fired(reset)).toEqual([
    [0, 3],
    [10, 1],
  ]);
  expect(reset.deadLetters).toEqual([]);
});

test('a jump of the clock lets a partition go idle', async () => {
  const firedAfter = async (ms: number) => {
    const actions = [{ kind: 'clock', rows: 2, ms } as const];
    return fired(await runTest(windows, { inputs: { in: { a: [1, 12], b: [] } }, drain: false, actions }));
  };
  expect(await firedAfter(30_000)).toEqual([]);
  expect(await firedAfter(61_000)).toEqual([[0, 1]]);
});

test('a search takes every action, and asks the model only where it can hold', async () => {
  const rows = [1, 3, 4, 5, 12, 13, 25];
  const out = [0, 10, 20].map((start) => {
    const value = rows.filter((time) => time !== 3 && time >= start && time < start + 10).length;
    return { key: null, start, end: start + 10, value };
  });
  const options = { inputs: { in: rows }, onError: 'dead-letter', seed: 1, runs: 15 } as const;
  const report = await checkRecovery(windows, {
    ...options,
    actions: true,
    model: () => ({ sinks: { out } }),
  });
  const taken = Object.entries(report.actions!).flatMap(([kind, times]) => (times > 0 ? kind : []));
  expect(taken).toEqual(['stop', 'restore', 'reset', 'retry', 'drain', 'clock']);
  expect(report.modelled).toBeGreaterThan(0);
  expect(report.modelled).toBeLessThan(report.runs);
});

test('finds a timer that counts on a value which has expired, and the failure replays', async () => {
  const reminder = () => ({
    execute(n: number, { now, state, timers }: any) {
      state.set({ n });
      timers.set(now + 120_000, { clock: 'wall' });
    },
    onTimer: (_: number, { state, emit }: any) => emit(state.get().n),
  });
  const suspect = over((rows) =>
    rows
      .groupBy((n) => n)
      .statefulBolt('remind', reminder, { ttl: '1m' })
      .sink('out', sink()),
  );
  const options = { inputs: { in: fc.array(fc.nat(3), { minLength: 1, maxLength: 3 }) }, seed: 1 };
  expect(await checkRecovery(suspect, { ...options, runs: 5 })).not.toHaveProperty('actions');
  const error = await checkRecovery(suspect, { ...options, actions: true }).catch((thrown) => thrown);
  expect(error.message).toMatch(/The clock moves on by/);
  expect(error.replay).toMatchObject({ inputs: { in: [0] }, actions: [{ kind: 'clock', rows: 1 }] });
  await expect(runTest(suspect, error.replay)).rejects.toThrow(/reading 'n'/);
});

test.each([
  [{ actions: true }, /must be a list such as/],
  [{ actions: [{ kind: 'restor' }] }, /Did you mean "restore"/],
  [{ actions: [{ kind: 'drain', ms: 5 }] }, /"ms" is not a field of the action "drain"/],
  [{ actions: [{ kind: 'clock' }] }, /needs the length of its jump/],
  [{ faults: [{ kind: 'crash', part: 2 }] }, /"part" is 2/],
  [{ faults: [{ kind: 'crash', during: 'lunch' }] }, /one of start, drain, resumed-drain/],
])('refuses a schedule that makes no sense (%#)', async (options, message) => {
  await expect(runTest(windows, { inputs: {}, ...options } as any)).rejects.toThrow(message);
});
