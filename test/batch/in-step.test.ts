// How far partitions run ahead of each other, worked out from their input and the positions of each commit.
import fc from 'fast-check';
import { count, defineSink, defineSource, pipeline, pushSource, start, tumbling } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { defaultSettings } from '../../src/batch/settings.ts';
import { planOf } from '../../src/pipeline/planner.ts';
import { FAULT_KINDS, inject } from '../../src/testing/simulator/faults.ts';
import { Simulation } from '../../src/testing/simulator/simulation.ts';
import { resultOf } from '../../src/testing/trial.ts';
import { until } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';
import { FULL } from '../e2e/workspace.ts';
import { NOW, range, sink, source } from './deploys.ts';

type Row = { t: number; skip?: boolean };
type Inputs = Record<string, Record<string, Row[]>>;

const SPAN = 4000;
/** Rows in each of some spans of time: one a millisecond if dense, and otherwise ten in all. */
const rowsOf = (...spans: ('dense' | 'sparse')[]): Row[] =>
  spans.flatMap((kind, i) =>
    range(kind === 'dense' ? SPAN : 10).map((n) => ({
      t: i * SPAN + (kind === 'dense' ? n : (n * SPAN) / 10),
    })),
  );
const [A, B] = [rowsOf('dense', 'sparse', 'dense'), rowsOf('sparse', 'dense', 'sparse')];

const stamped = (rows, options = {}) =>
  rows.filter((row) => !row.skip).eventTime((row) => row.t, { lag: 0, ...options });
const byTime = (rows) => rows.groupBy((row) => row.t);
const counted = (rows, name = 'it') =>
  byTime(rows).window(tumbling(1)).aggregate(name, count()).sink(`${name} out`, sink);

/** With these, a batch holds some 300 rows, and a piece 20. */
const SMALL = { batchBytes: 2 ** 18, chunkRowsMax: 20 };

/** `cuts` has, for each commit, how many rows had been read of each partition. */
async function simulate(
  build,
  inputs: Inputs,
  { workers = 1, pinned = '', faults = [], ...settings }: any = {},
) {
  const from = (p) => (name, options?) => p.source(name, { ...source, pinned: name === pinned }, options);
  const program = pipeline('job', (p) => void build(from(p)));
  const sim = new Simulation({
    plan: () => planOf(program),
    settings: { ...defaultSettings, ...SMALL, overlap: workers > 1, drain: true, ...settings },
    ...{ inputs, workers, nowMs: NOW },
  });
  const cuts: Record<string, number>[] = [];
  inject(sim, faults);
  try {
    await sim.finish();
    for (const { positions } of (await sim.world.store.checkpoints(1000)).reverse()) {
      if (positions.length === 0) continue;
      cuts.push({ ...cuts.at(-1), ...Object.fromEntries(positions.map(({ label, rows }) => [label, rows])) });
    }
    return { cuts, wasHeld: 'lead' in sim.limitsMet, ...(await resultOf(sim)).result };
  } finally {
    await sim.close();
  }
}

/** The most rows that were ever read beyond the slowest partition, until one of them ended. */
function leadOf(cuts: Record<string, number>[], partitions: Record<string, Row[]>) {
  const all = Object.entries(partitions);
  const leads = cuts
    .filter((cut) => all.every(([id, rows]) => (cut[id] ?? 0) < rows.length))
    .map((cut) => {
      const read = all.map(([id, rows]) => rows.slice(0, cut[id] ?? 0));
      const slowest = Math.min(...read.map((rows) => rows.findLast(({ skip }) => !skip)?.t ?? -1));
      return read.flat().filter(({ t }) => t > slowest).length;
    });
  return Math.max(...leads);
}

function expectCounts(rows: any, ...partitions: Row[][]) {
  const counts = new Map<number, number>();
  for (const { t, skip } of partitions.flat()) if (!skip) counts.set(t, (counts.get(t) ?? 0) + 1);
  const found = rows.map(({ key, value }) => [key, value]).sort(([a], [b]) => a - b);
  expect(String(found)).toBe(String([...counts].sort(([a], [b]) => a - b)));
}

const merged = (from) => counted(stamped(from('x')).merge(stamped(from('y'))));
const TWO = { x: { a: A }, y: { b: B } };

test.each([1, 2])('partitions of one source stay in step, on %i worker(s)', async (workers) => {
  const inputs = { in: { a: A, b: B, c: B } };
  const { cuts, sinks } = await simulate((from) => counted(stamped(from('in'))), inputs, { workers });
  expect(leadOf(cuts, inputs.in)).toBeLessThan(SPAN / 5);
  expectCounts(sinks['it out'], A, B, B);
});

test.each([
  { workers: 3 },
  { pinned: 'x' },
  ...(FULL ? [{}, { batchSize: 50 }, { pinned: 'y', workers: 2 }, { firesMax: 1, workers: 2 }] : []),
])('merged sources stay in step, with %o', async (options) => {
  const { cuts, sinks } = await simulate(merged, TWO, options);
  expect(leadOf(cuts, { a: A, b: B })).toBeLessThan(SPAN / 5);
  expectCounts(sinks['it out'], A, B);
});

test('the sides of a join stay in step, also where many rows have one time', async () => {
  const coarse = A.map(({ t }) => ({ t: t - (t % 1000) + 1 }));
  const job = (from) =>
    byTime(stamped(from('x')))
      .join('it', byTime(stamped(from('y'))), { within: 0 })
      .map(({ key }) => key)
      .sink('out', sink);
  const { cuts, sinks } = await simulate(job, { x: { a: coarse }, y: { b: B } }, { workers: 2 });
  expect(Math.max(...cuts.filter(({ a }) => a! < SPAN).map(({ b }) => b!))).toBeLessThan(SPAN / 5);
  const times = new Set(B.map(({ t }) => t));
  expect(sinks.out!.toSorted()).toEqual(coarse.flatMap(({ t }) => (times.has(t) ? t : [])).sort());
});

test('an idle partition is left out, and the others stay in step', async () => {
  const inputs = { in: { a: A, b: B, idle: [] } };
  const job = (from) => counted(stamped(from('in'), { idleAfter: 1 }));
  const { cuts } = await simulate(job, inputs, { workers: 2 });
  expect(leadOf(cuts, { a: A, b: B })).toBeLessThan(SPAN / 5);
});

const EARLY = rowsOf('dense').slice(0, 1500);
const LATE = EARLY.map(({ t }) => ({ t: t + 10 * SPAN }));
const ONE_SOURCE = (from) => counted(stamped(from('in')));
const UNHELD = {
  'is at its end': [ONE_SOURCE, { in: { slow: [{ t: -1 }], EARLY, LATE } }],
  'is empty': [ONE_SOURCE, { in: { slow: [], EARLY, LATE } }],
  'has no watermark': [ONE_SOURCE, { in: { slow: EARLY.map(() => ({ skip: true })), EARLY, LATE } }],
  'has not come': [merged, { x: {}, y: { EARLY, LATE } }],
  'shares no timed state': [
    (from) => {
      const [x, y] = [stamped(from('x')), stamped(from('y'))];
      [x, y].forEach((rows, i) => counted(rows, `it${i}`));
      byTime(x.merge(y)).persistentAggregate('all', count());
    },
    { x: { EARLY }, y: { LATE } },
  ],
  'is read after a bootstrap': [
    (from) => counted(stamped(from('x', { bootstrap: true })).merge(stamped(from('y')))),
    { x: { EARLY, LATE }, y: { slow: [{ t: -1 }] } },
  ],
};

test.each(Object.keys(UNHELD))('nothing is held if the slowest %s', async (name) => {
  for (const workers of [1, 2]) {
    const [job, inputs] = UNHELD[name];
    expect((await simulate(job, inputs, { workers })).wasHeld, `on ${workers}`).toBe(false);
  }
});

test('a partition that gives only filtered rows is soon waited for no longer', async () => {
  const slow = [{ t: 0 }, ...range(30_000).map((t) => ({ t, skip: true }))];
  const { cuts, wasHeld } = await simulate(ONE_SOURCE, { in: { slow, LATE } });
  expect(wasHeld).toBe(true);
  expect(cuts.findLast((cut) => cut.LATE! < LATE.length)!.slow).toBeLessThan(12_000);
});

test.each(FULL ? [1, 2, 4] : [2])(
  'partitions that are in step get full batches, on %i worker(s)',
  async (workers) => {
    const dealt = (parts) => ({
      in: Object.fromEntries(
        range(parts).map((i) => [i, range(8000 / parts).map((n) => ({ t: n * parts + i }))]),
      ),
    });
    const alone = await simulate(ONE_SOURCE, dealt(1));
    const { cuts } = await simulate(ONE_SOURCE, dealt(4), { workers });
    expect(cuts.length).toBeLessThanOrEqual(1.1 * alone.cuts.length);
  },
);

test('a pinned source that is in step with another gets full batches', async () => {
  const every = (from, step) => range(8000 / step).map((n) => ({ t: from + n * step }));
  const alone = await simulate(ONE_SOURCE, { in: { a: every(0, 1) } });
  const inputs = { x: { a: every(0, 2) }, y: { b: every(1, 2) } };
  for (const overlap of [false, true]) {
    const { cuts } = await simulate(merged, inputs, { pinned: 'x', overlap });
    // Each of the two tasks has a whole batch's bytes.
    expect(cuts.length).toBeLessThanOrEqual(0.75 * alone.cuts.length);
  }
});

test('files of consecutive days wait only for the first, and take few batches more', async () => {
  const days = (dayMs) => ({
    in: Object.fromEntries(range(12).map((day) => [day, range(600).map((t) => ({ t: day * dayMs + t }))])),
  });
  const job = (from) =>
    byTime(stamped(from('in')))
      .dedupe('it', { ttl: 1 })
      .sink('out', sink);
  const { cuts } = await simulate(job, days(600), { workers: 2 });
  expect(cuts.length).toBeLessThanOrEqual(1.2 * (await simulate(job, days(0), { workers: 2 })).cuts.length);
});

test('whatever is held, every row is read and the same rows are late', async () => {
  const steps = fc.array(fc.constantFrom(0, 1, 1, 2, -1, -5, 40, NaN), { maxLength: 40, size: 'max' });
  const fault = fc.record({
    kind: fc.constantFrom(...FAULT_KINDS),
    txid: fc.integer({ min: 1, max: 9 }),
    skip: fc.constant(0),
    variant: fc.nat(99),
  });
  const options = fc.record({
    workers: fc.integer({ min: 1, max: 3 }),
    batchBytes: fc.constantFrom(1000, 8000),
    chunkRowsMax: fc.constantFrom(1, 3),
    pinned: fc.constantFrom('', 'x'),
    faults: fc.array(fault, { maxLength: 2 }),
  });
  const numRuns = FULL ? 40 : 12;
  let held = 0;
  await fc.assert(
    fc.asyncProperty(fc.tuple(steps, steps, steps), options, async (all, given) => {
      const [a, b, c] = all.map((list) => {
        let t = 500;
        return list.map((step) => (Number.isNaN(step) ? { t, skip: true } : { t: (t += step) }));
      }) as [Row[], Row[], Row[]];
      const { sinks, deadLetters, wasHeld } = await simulate(merged, { x: { a }, y: { b, c } }, given);
      const isLate = (row: Row, i: number, rows: Row[]) =>
        !row.skip && rows.slice(0, i).some(({ t, skip }) => !skip && t > row.t);
      const late = Object.entries({ a, b, c }).flatMap(([id, rows]) =>
        rows.flatMap((row, i) => (isLate(row, i, rows) ? `${id}:${i + 1}` : [])),
      );
      expect(deadLetters.map(({ origin }) => origin).sort()).toEqual(late.sort());
      expectCounts(
        sinks['it out'],
        ...[a, b, c].map((rows) => rows.filter((row, i) => !isLate(row, i, rows))),
      );
      held += Number(wasHeld);
    }),
    { seed: 1, numRuns },
  );
  expect(held).toBeGreaterThan(numRuns / 4);
});

test('pushes far ahead of an endless backlog are not held, and a partition that is held still moves', async () => {
  const pushed = pushSource<Row>();
  const reads = { slow: 0, fast: 0 };
  const endless = defineSource<Row, number>({
    partitions: () => ['slow', 'fast'],
    read(id, from = 0, limit) {
      reads[id] = from + limit;
      return {
        rows: range(limit).map((n) => ({ t: from + n + (id === 'fast' ? 1e8 : 0) })),
        position: from + limit,
      };
    },
  });
  const program = pipeline('job', (p) =>
    byTime(stamped(p.source('pushed', pushed)).merge(stamped(p.source('endless', endless))))
      .window(tumbling(1))
      .aggregate('it', count())
      .sink('out', defineSink({ write() {} })),
  );
  const job = await start(program, {
    state: `${tempDir()}/s.db`,
    follow: true,
    conf: { 'leister.batch.mb': 1 },
  });
  onTestFinished(async () => void (await job.stop()));
  await pushed.push(range(6000).map((n) => ({ t: 1e8 + n })));
  expect(reads.slow).toBeLessThan(50_000);
  const { slow, fast } = reads;
  await until(() => reads.slow > slow + 10_000);
  expect(reads.fast).toBeGreaterThan(fast);
  expect(reads.fast).toBeLessThan(fast + 1000);
});
