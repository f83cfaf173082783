// An embedded job beside an application. Time passes only where the user's functions say so, so nothing here is timed.
import { join } from 'node:path';
import { count, defineSink, defineSource, pipeline, start, sum, tumbling } from 'leister';
import { afterEach, expect, test, vi } from 'vitest';
import { systemClock } from '../../../src/io/system-clock.ts';
import { tempDir } from '../../support/files.ts';
import { onEveryTurn } from '../../support/slicer.ts';

const SLICE_MS = 5;

afterEach(() => void vi.restoreAllMocks());

const numbers = (rows: number) =>
  defineSource<number, number>({
    partitions: () => ['all'],
    read(_, from = 0, limit) {
      const taken = Array.from({ length: Math.min(limit, rows - from) }, (_, i) => from + i);
      return { rows: taken, position: from + taken.length };
    },
  });

/** Runs a job whose `slow` takes so long. Gives the time that it took in all, and the most between two turns. */
async function beside(callMs: number, build: (p: any, slow: <T>(value: T) => T) => void, conf = {}) {
  let [nowMs, turnMs, longestMs] = [0, 0, 0];
  vi.spyOn(systemClock, 'steadyMs').mockImplementation(() => nowMs);
  vi.spyOn(process, 'cpuUsage').mockImplementation(() => ({ user: 1000 * nowMs, system: 0 }));
  const slow = <T>(value: T): T => (
    (nowMs += callMs),
    (longestMs = Math.max(longestMs, nowMs - turnMs)),
    value
  );
  onEveryTurn(() => (turnMs = nowMs));
  const program = pipeline('shared', (p) => build(p, slow));
  const job = await start(program, { state: join(tempDir(), 'state.db'), drain: true, conf, onNotice() {} });
  await job.done;
  return { job, allMs: nowMs, longestMs };
}

const ROWS = 300;
const own = (row: number) => row;
const PLACES: Record<string, (rows: any, slow: <T>(value: T) => T) => any> = {
  'a map': (rows, slow) => rows.map(slow),
  'a mapAsync that does not wait': (rows, slow) =>
    rows.mapAsync(async (row: number) => slow(row), { concurrency: 50 }),
  'a map after a mapAsync': (rows, slow) =>
    rows.mapAsync(async (row: number) => row, { concurrency: 50 }).map(slow),
  'a stateful bolt': (rows, slow) =>
    rows
      .groupBy(own)
      .statefulBolt('bolt', () => ({ execute: (row: number, { emit }: any) => emit(slow(row)) })),
  "a window's results": (rows, slow) =>
    rows
      .eventTime(() => 0, { lag: '1s' })
      .groupBy(own)
      .window(tumbling('1s'))
      .aggregate('windows', sum(own))
      .map(({ value }: any) => slow(value)),
  "a state's new values": (rows, slow) =>
    rows
      .groupBy(own)
      .persistentAggregate('each', sum(own))
      .newValues()
      .map(({ value }: any) => slow(value)),
  "a table's values": (rows, slow) =>
    rows
      .groupBy(own)
      .table('each')
      .mapValues(slow)
      .changes()
      .map(({ after }: any) => after),
};

test.each(Object.keys(PLACES))('the application gets its turns among slow calls in %s', async (place) => {
  const { job, allMs, longestMs } = await beside(1, (p, slow) => {
    PLACES[place]!(p.source('numbers', numbers(ROWS)), slow)
      .groupBy(() => 'all')
      .persistentAggregate('total', sum(own));
  });
  expect(await job.get('total', 'all')).toBe((ROWS * (ROWS - 1)) / 2);
  expect(allMs).toBe(ROWS);
  // After quick calls, the clock is read only at every eighth.
  expect(longestMs).toBeLessThanOrEqual(SLICE_MS + 8);
});

test('many rows of one time are sorted in steps, and leave in the order in which they came', async () => {
  const passed: number[] = [];
  await beside(0, (p) => {
    p.source('numbers', numbers(1500))
      .eventTime(() => 0, { lag: '1s' })
      .groupBy((row: number) => (row * 7919) % 1500)
      .dedupe('once', { ttl: '1s' })
      .sink('out', defineSink({ write: (rows: number[]) => void passed.push(...rows) }));
  });
  expect(passed).toEqual(Array.from({ length: 1500 }, (_, i) => i));
});

test("rows that the application adds to a source's array during a piece count once", async () => {
  const all = Array.from({ length: 20 }, () => 1);
  const growing = defineSource<number, number>({
    partitions: () => ['all'],
    read: (_, from = 0) => ({ rows: from === 0 ? all : all.slice(from), position: all.length }),
  });
  let calls = 0;
  onEveryTurn(() => calls > 0 && all.length < 25 && all.push(1));
  const { job } = await beside(1, (p, slow) => {
    p.source('ones', growing)
      .map((row: number) => (calls++, slow(row)))
      .groupBy(() => 'all')
      .persistentAggregate('n', count());
  });
  expect([await job.get('n', 'all'), (await job.done).rows]).toEqual([25, 25]);
});

test('with leister.slice.ms at 0 the job keeps the thread', async () => {
  const build = (p: any, slow: any) =>
    p.source('numbers', numbers(ROWS)).map(slow).persistentAggregate('n', count());
  expect((await beside(1, build, { 'leister.slice.ms': 0 })).longestMs).toBe(ROWS);
});

test("batches come to the size at which a sink's call takes two slices", async () => {
  const deliveries: number[][] = [];
  await beside(1 / 32, (p, slow) => {
    const write = (rows: number[]) => void deliveries.push(rows.map(slow));
    p.source('numbers', numbers(5000)).sink('out', defineSink({ write }));
  });
  expect(deliveries.flat()).toEqual(Array.from({ length: 5000 }, (_, i) => i));
  expect(deliveries[0]).toHaveLength(1024);
  expect(deliveries.at(-2)!.length / (2 * SLICE_MS * 32)).toBeCloseTo(1, 1);
});

test('a reader that asks in every turn sees whole commits only', async () => {
  let nowMs = 0;
  vi.spyOn(systemClock, 'steadyMs').mockImplementation(() => (nowMs += 0.25));
  const program = pipeline('shared', (p) => {
    const rows = p.source('numbers', numbers(3200));
    rows.groupBy((row) => row % 200).persistentAggregate('spread', count());
    rows.groupBy(() => 'all').persistentAggregate('rows', count());
  });
  const job = await start(program, { state: join(tempDir(), 'state.db'), batchSize: 200 });
  const asked: Promise<unknown[]>[] = [];
  const stop = onEveryTurn(() =>
    asked.push(Promise.all([job.get('spread', 0), job.get('spread', 199), job.get('rows', 'all')])),
  );
  await job.done;
  stop();
  // Each of the 16 commits adds one to every key.
  const commits = Array.from({ length: 16 }, (_, i) => `${i + 1},${i + 1},${200 * (i + 1)}`);
  expect([...new Set((await Promise.all(asked)).map(String))]).toEqual([',,', ...commits]);
});
