// Every emit counts, and one partition's order survives keyed steps and workers.
import fc from 'fast-check';
import { count, reducer, tumblingCount } from 'leister';
import { expect, test } from 'vitest';
import { at, byKey, deploys, passes, range, shown, sink, timed } from './deploys.ts';

const seen = reducer({ init: [], reduce: (all: number[], row: any) => [...all, row.n] });
const twice = () => ({
  execute: (row, { emit }) => [row, { ...row, k: row.k + 1, n: -row.n }].forEach(emit),
});
const echoes = () => ({
  execute: (row, { emit, state, timers, time }) => (emit(row), state.set(row), timers.set(time)),
  onTimer: (_, { emit, state }) => emit({ ...state.get(), k: state.get().k + 1, n: -state.get().n }),
});
const mirrored = (rows: any[]) => rows.flatMap((row) => [row, { ...row, n: -row.n }]);
const inTime = (rows: any[]) => rows.toSorted((a, b) => a.t - b.t);

/** Each step, and what it does to a list. */
const STEPS = {
  bolt: [(rows, name) => byKey(rows).statefulBolt(name, twice), mirrored],
  ordered: [(rows, name) => byKey(rows).statefulBolt(name, passes, { order: 'eventTime' }), inTime],
  echo: [
    (rows, name) => byKey(rows).statefulBolt(name, echoes, { order: 'eventTime' }),
    (rows) => mirrored(inTime(rows)),
  ],
  lookup: [
    (rows, name, from) =>
      rows
        .stateQuery(byKey(from(`${name}-table`)).persistentAggregate(name, count()), (row) => row.k)
        .map(({ row }) => row),
    (rows) => rows,
  ],
  counted: [
    (rows, name) =>
      byKey(rows)
        .window(tumblingCount(1))
        .aggregate(name, reducer({ init: null, reduce: (_, row) => row }))
        .map(({ value }) => value),
    (rows) => rows,
  ],
} as const;

test('rows come through any keyed steps as they would through a list', async () => {
  const row = fc.record({ k: fc.nat(9), t: fc.nat(3) });
  const options = fc.record({
    workers: fc.integer({ min: 2, max: 3 }),
    batchSize: fc.constantFrom(4, 100),
    chunkRowsMax: fc.constantFrom(2, 100),
    firesMax: fc.constantFrom(2, 100),
  });
  const chains = fc.array(fc.constantFrom(...Object.values(STEPS)), { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(
      fc.array(row, { minLength: 8, maxLength: 14 }),
      chains,
      options,
      async (drawn, chain, options) => {
        const rows = drawn.map((row, n) => ({ ...row, n: n + 1 }));
        const job = (from) => {
          const start = from().eventTime((row) => row.t, { lag: 5 });
          const end = chain.reduce((rows, [step], i) => step(rows, `step-${i}`, from), start);
          end.persistentAggregate('seen', seen);
          end.sink('out', sink);
        };
        const { state, sinks } = await deploys().run(job, rows, { ...options, drain: true });
        const expected = chain.reduce((rows, [, model]) => model(rows), rows).map(({ n }) => n);
        expect([state('seen').null, sinks.out.map(({ n }) => n)]).toEqual([expected, expected]);
      },
    ),
    { seed: 1, numRuns: 40 },
  );
});

test.each([1, 100])(
  'a timer that fires again at one time delivers each emit, in batches of %i',
  async (batchSize) => {
    const rings = () => ({
      execute: (row, { state, timers, time }) => (state.set(row.n), timers.set(time)),
      onTimer: (_, { key, state, emit }) => emit({ k: key, n: state.get() }),
    });
    const job = (from) => {
      const fired = timed(from()).statefulBolt('first', rings, { order: 'eventTime' });
      byKey(fired).statefulBolt('second', passes, { order: 'eventTime' }).sink('out', sink);
    };
    const rows = range(12).map((n) => ({ k: 'a', t: 5, n }));
    const { sinks } = await deploys().run(job, rows, { drain: true, batchSize, firesMax: batchSize });
    expect(sinks.out.map(({ n }) => n)).toEqual(range(12));
  },
);

test('rows that are read again add to those that still wait', async () => {
  const { run } = deploys();
  const job = (from) =>
    timed(from(), 10).statefulBolt('rule', passes, { order: 'eventTime' }).sink('out', sink);
  await run(job, at('a@1 b@2'));
  await run(job, [], { reset: ['in'] });
  expect(shown((await run(job, [], { reset: ['in'], drain: true })).sinks.out)).toBe(
    'a@1 a@1 a@1 b@2 b@2 b@2',
  );
});
