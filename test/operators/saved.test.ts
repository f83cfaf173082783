import { expect, onTestFinished, test, vi } from 'vitest';
import {
  count,
  countDistinct,
  max,
  session,
  sliding,
  slidingCount,
  type Stream,
  sum,
  tumbling,
  tumblingCount,
} from '../../src/index.ts';
import { savedRuns } from './saved.ts';

type Row = { key: string; time: number };

const at = (...times: number[]) => times.map((time) => ({ key: 'a', time }));
const byKey = (rows: Stream<Row>, lag = 0) =>
  rows.eventTime((row) => row.time, { lag }).groupBy((row) => row.key);
const tens = (rows: Stream<Row>) => byKey(rows).window(tumbling(10)).aggregate('tens', count());
const times = countDistinct((row: Row) => row.time);
const range = (length: number) => Array.from({ length }, (_, i) => i);

test('rows that wait in a window count after a restart, once', async () => {
  const { run, get } = savedRuns<Row>();
  expect((await run(at(1, 2), tens)).out).toEqual([]);
  expect(await get('tens', 'a')).toEqual([{ start: 0, end: 10, value: 2 }]);
  expect((await run(at(3, 10), tens)).out).toEqual([{ key: 'a', start: 0, end: 10, value: 3 }]);
  expect((await run([], tens)).out).toEqual([]);
});

test('the last window of a quiet stream is reported open, and only a drain fires it', async () => {
  const { run } = savedRuns<Row>();
  const { out, summary } = await run(at(1, 2), tens);
  expect([out, summary.openWindows]).toMatchObject([[], [{ name: 'tens', windows: 1 }]]);
  expect((await run([], tens, { drain: true })).out).toEqual([{ key: 'a', start: 0, end: 10, value: 2 }]);
  expect((await run([], tens, { drain: true })).out).toEqual([]);
});

test('dedupe keeps only the keys within its ttl', async () => {
  const { run, stored } = savedRuns<Row>();
  const rows = range(1000).map((time) => ({ key: `k${time}`, time }));
  const { out } = await run(rows, (stream) => byKey(stream).dedupe('seen', { ttl: 10 }), { batchSize: 300 });
  // The last row waits for the watermark, and those from 990 to 998 are remembered.
  expect(out).toHaveLength(999);
  expect(stored()).toEqual({ entries: 9, timers: 10 });
});

test.each<[string, (rows: Stream<Row>) => Stream<unknown>]>([
  ['a sliding window', (rows) => byKey(rows).window(sliding(2000, 1000)).aggregate('w', { times })],
  ['a session', (rows) => byKey(rows).window(session(5)).aggregate('w', { rows: count(), times })],
  ['a count window', (rows) => byKey(rows).window(tumblingCount(1250)).aggregate('w', times)],
  ['a join', (rows) => byKey(rows).join('w', byKey(rows), { within: 1, type: 'outer' })],
])('%s leaves nothing in the store once it has fired', async (_, build) => {
  const { run, stored } = savedRuns<Row>();
  await run(at(...range(2400)), build, { batchSize: 1000 });
  expect(stored().entries).toBeGreaterThan(0);
  await run(at(...range(100).map((i) => 2400 + i)), build, { drain: true });
  expect(stored()).toEqual({ entries: 0, timers: 0 });
});

test('an aggregate that expires takes its distinct values with it', async () => {
  const { run, stored } = savedRuns<Row>();
  const build = (rows: Stream<Row>) => void byKey(rows).persistentAggregate('recent', times, { ttl: 5 });
  await run(at(...range(2500)), build);
  expect(stored().entries).toBe(2500);
  await run([{ key: 'b', time: 9000 }], build);
  expect(stored()).toEqual({ entries: 0, timers: 1 });
});

test('a sliding count window keeps the distinct values of its open windows only', async () => {
  const { run, stored } = savedRuns<Row>();
  await run(at(...range(100)), (rows) => byKey(rows).window(slidingCount(4, 2)).aggregate('w', times));
  expect(stored().entries).toBe(1 + 2);
});

test('a new field starts empty, and a dropped one is as it was when it comes back', async () => {
  const { run, get } = savedRuns<Row>();
  const total = sum((row: Row) => row.time);
  const runWith = async (rows: Row[], fields: any) => {
    await run(rows, (stream) => void stream.persistentAggregate('stats', fields));
    return get('stats', null);
  };
  expect(await runWith(at(1, 2), { total, times })).toEqual({ total: 3, times: 2 });
  expect(await runWith(at(3), { rows: count(), total })).toEqual({ rows: 1, total: 6 });
  expect(await runWith(at(2, 4), { times, rows: count() })).toEqual({ times: 3, rows: 3 });
});

test('a row that waits while the fields change goes to the fields it was read for', async () => {
  const { run, get } = savedRuns<Row>();
  const [total, latest] = [sum((row: Row) => row.time), max((row: Row) => row.time)];
  const build = (fields: any) => (rows: Stream<Row>) =>
    void byKey(rows).persistentAggregate('stats', fields, { ttl: 100 });
  await run(at(7), build({ rows: count(), total, latest }));
  await run(at(8), build({ total, times, rows: count() }), { drain: true });
  expect(await get('stats', 'a')).toEqual({ total: 15, times: 1, rows: 2 });
});

test('a ttl by the clock forgets a key, and its distinct values, between runs', async () => {
  const { run, get, stored } = savedRuns<Row>();
  const build = (rows: Stream<Row>) => {
    const grouped = rows.groupBy((row) => row.key);
    grouped.persistentAggregate('recent', times, { ttl: 20 });
    return grouped.dedupe('seen', { ttl: 20 });
  };
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const runAt = async (nowMs: number, rows: Row[]) => {
    vi.setSystemTime(nowMs);
    return [(await run(rows, build)).out, await get('recent', 'a')];
  };
  expect(await runAt(1000, at(1))).toEqual([at(1), 1]);
  expect(await runAt(1019, at(2))).toEqual([[], 2]);
  expect(await runAt(1039, at(3))).toEqual([at(3), 1]);
  // Once the timers of that moment have fired, the key is left in each state, with one distinct value.
  expect(await runAt(1040, [])).toEqual([[], 1]);
  expect(stored().entries).toBe(3);
});
