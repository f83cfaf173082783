import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  asInput,
  bag,
  byKey,
  groups,
  inTimeOrder,
  lags,
  onTime,
  partitions,
  type Row,
  rowsOf,
  run,
  RUNS,
  settings,
  source,
} from './scenario.ts';

const types = fc.constantFrom('inner', 'left', 'outer');
const withins = fc.constantFrom(0, 1, 5);

function joined(lefts: Row[], rights: Row[], within: number, type: string) {
  const match = (a: Row, b: Row) => a.key === b.key && Math.abs(a.time - b.time) <= within;
  const result = (left: Row | null, right: Row | null, time: number) => {
    return { row: { key: (left ?? right)!.key, left, right }, time };
  };
  const alone = (rows: Row[], others: Row[]) =>
    rows.filter((row) => !others.some((other) => match(row, other)));
  return [
    ...lefts.flatMap((l) =>
      rights.filter((r) => match(l, r)).map((r) => result(l, r, Math.max(l.time, r.time))),
    ),
    ...(type === 'inner' ? [] : alone(lefts, rights).map((l) => result(l, null, l.time + within))),
    ...(type === 'outer' ? alone(rights, lefts).map((r) => result(null, r, r.time + within)) : []),
  ];
}

/** Shows the time of each row, and checks on the way that none is late for what follows. */
const withTimes = () => ({ execute: (row: unknown, { time, emit }: any) => emit({ row, time }) });

test('a join gives every pair within the distance, and each unmatched row once', async () => {
  await fc.assert(
    fc.asyncProperty(
      partitions(2),
      partitions(2),
      lags,
      withins,
      types,
      settings,
      async (lefts, rights, lag, within, type, options) => {
        const { out } = await run(lefts, { ...options, inputs: { right: asInput(rights) } }, (rows, p) =>
          byKey(rows, lag)
            .join('pairs', byKey(p.source('right', source), lag), { within, type })
            .groupBy((pair) => pair.key)
            .statefulBolt('times', withTimes, { order: 'eventTime' }),
        );
        expect(bag(out)).toEqual(bag(joined(onTime(lefts, lag), onTime(rights, lag), within, type)));
      },
    ),
    { ...RUNS, numRuns: RUNS.numRuns * 2 },
  );
});

test('pairs with equal times go on in one order, whichever side arrived first', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(2), partitions(2), settings, async (lefts, rights, options) => {
      const { out } = await run(lefts, { ...options, inputs: { right: asInput(rights) } }, (rows, p) =>
        byKey(rows, 100)
          .join('pairs', byKey(p.source('right', source), 100), { within: 20 })
          .groupBy(() => null)
          .statefulBolt('times', withTimes, { order: 'eventTime' }),
      );
      expect(out).toEqual(joined(lefts.flat(), rights.flat(), 20, 'inner').sort((a, b) => a.time - b.time));
    }),
    { ...RUNS, numRuns: 10 },
  );
});

test('a stream joins with itself, and each copy that flatMap made is a row of its own', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(2), withins, settings, async (parts, within, options) => {
      const { out } = await run(parts, options, (rows) => {
        const grouped = byKey(
          rows.flatMap((row) => [row, row]),
          100,
        );
        return grouped.join('pairs', grouped, { within });
      });
      const twice = [...parts.flat(), ...parts.flat()];
      expect(bag(out)).toEqual(bag(joined(twice, twice, within, 'inner').map(({ row }) => row)));
    }),
    { ...RUNS, numRuns: 10 },
  );
});

test.each([
  ['a@4', 'a@0'],
  ['a@0', 'a@4'],
])('a matched row does not come again without its partner: %s and %s', async (left, right) => {
  const options = { batchSize: 1, inputs: { right: rowsOf(`${right} z@100`) } };
  const { out } = await run([rowsOf(`${left} z@100`)], options, (rows, p) =>
    byKey(rows, 0).join('pairs', byKey(p.source('right', source), 0), { within: 5, type: 'outer' }),
  );
  expect(out.filter(({ key }) => key === 'a')).toEqual([
    { key: 'a', left: rowsOf(left)[0], right: rowsOf(right)[0] },
  ]);
});

test('dedupe passes the earliest row of a key, and the next that is a ttl or more after it', async () => {
  await fc.assert(
    fc.asyncProperty(
      partitions(),
      lags,
      fc.integer({ min: 1, max: 15 }),
      settings,
      async (parts, lag, ttl, options) => {
        const { out } = await run(parts, options, (rows) => byKey(rows, lag).dedupe('seen', { ttl }));
        const expected = groups(inTimeOrder(onTime(parts, lag))).flatMap(([, rows]) =>
          rows.reduce<Row[]>(
            (kept, row) => (kept.some(({ time }) => row.time < time + ttl) ? kept : [...kept, row]),
            [],
          ),
        );
        expect(bag(out)).toEqual(bag(expected));
      },
    ),
    RUNS,
  );
});

test('dedupe by the clock passes the first row to arrive', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(1), settings, async (parts, options) => {
      const { out } = await run(parts, options, (rows) =>
        rows.groupBy((row) => row.key).dedupe('seen', { ttl: '30d' }),
      );
      expect(bag(out)).toEqual(bag(groups(parts.flat()).map(([, rows]) => rows[0])));
    }),
    { ...RUNS, numRuns: 10 },
  );
});
