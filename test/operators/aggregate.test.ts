import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  combiner,
  count,
  countDistinct,
  max,
  mean,
  min,
  reducer,
  sum,
  topK,
} from '../../src/pipeline/index.ts';
import {
  bag,
  byKey,
  groups,
  inTimeOrder,
  lags,
  onTime,
  partitions,
  type Row,
  run,
  RUNS,
  settings,
  source,
  asInput,
} from './scenario.ts';
import { aggregatorOf, everything, ordered, orderFree, summaryOf } from './summaries.ts';

test.each([
  ['in any order', partitions(), orderFree],
  ['in the order of one partition', partitions(1), ordered],
])('persistentAggregate summarises the rows of each key %s', async (_, inputs, choices) => {
  await fc.assert(
    fc.asyncProperty(inputs, fc.constantFrom(...choices), settings, async (parts, choice, options) => {
      const { states, out } = await run(parts, options, (rows) => {
        rows.persistentAggregate('all', aggregatorOf(choice));
        return rows
          .groupBy((row) => row.key)
          .persistentAggregate('each', aggregatorOf(choice))
          .newValues();
      });
      const expected = groups(parts.flat()).map(([key, rows]) => ({ key, value: summaryOf(choice, rows) }));
      expect(bag(states.each)).toEqual(bag(expected));
      expect(states.all).toEqual([{ key: null, value: summaryOf(choice, parts.flat()) }]);
      expect(bag([...new Map(out.map((update) => [update.key, update])).values()])).toEqual(bag(expected));
    }),
    RUNS,
  );
});

test('with a ttl, a key starts from empty when a row comes that long after its last', async () => {
  const choices = fc.constantFrom(...ordered, 'sum' as const);
  const ttls = fc.integer({ min: 1, max: 12 });
  await fc.assert(
    fc.asyncProperty(
      partitions(),
      lags,
      ttls,
      choices,
      settings,
      async (parts, lag, ttl, choice, options) => {
        const { out, states } = await run(parts, options, (rows) =>
          byKey(rows, lag).persistentAggregate('recent', aggregatorOf(choice), { ttl }).newValues(),
        );
        const end = Math.max(...parts.flat().map((row) => row.time)) + 1;
        const alive = [];
        for (const [key, rows] of groups(inTimeOrder(onTime(parts, lag)))) {
          let recent: Row[] = [];
          const updates = rows.map((row, i) => {
            recent = i > 0 && row.time < rows[i - 1]!.time + ttl ? [...recent, row] : [row];
            return { key, value: summaryOf(choice, recent) };
          });
          expect(out.filter((update) => update.key === key)).toEqual(updates);
          if (end < rows.at(-1)!.time + ttl) alive.push(updates.at(-1));
        }
        expect(bag(states.recent)).toEqual(bag(alive));
      },
    ),
    RUNS,
  );
});

test('a ttl by the clock keeps what is recent', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(1), settings, async (parts, options) => {
      const { states } = await run(parts, options, (rows) => {
        rows.persistentAggregate('recent', aggregatorOf(everything), { ttl: '30d' });
      });
      expect(states.recent).toEqual([{ key: null, value: summaryOf(everything, parts.flat()) }]);
    }),
    { ...RUNS, numRuns: 8 },
  );
});

test('stateQuery sees the whole of a bootstrap table, and undefined for a miss', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(), partitions(), settings, async (parts, table, options) => {
      const { out } = await run(parts, { ...options, inputs: { table: asInput(table) } }, (rows, p) => {
        const state = p
          .source('table', source, { bootstrap: true })
          .groupBy((row) => row.key)
          .persistentAggregate('totals', aggregatorOf('sum'));
        return rows.stateQuery(state, (row) => row.key);
      });
      const totals = new Map(groups(table.flat()).map(([key, rows]) => [key, summaryOf('sum', rows)]));
      expect(bag(out)).toEqual(bag(parts.flat().map((row) => ({ row, value: totals.get(row.key) }))));
    }),
    RUNS,
  );
});

test('stateQuery sees the updates of its own batch', async () => {
  const { out } = await run([['a', 'b', 'a']], { batchSize: 1, workers: 2 }, (words) =>
    words.stateQuery(words.groupBy(String).persistentAggregate('counts', count()), String),
  );
  expect(out.map(({ row, value }) => row + value)).toEqual(['a1', 'b1', 'a2']);
});

const resultOf = async (values: unknown[], aggregator: any, options = {}) => {
  const result = await run([values], options, (rows) => void rows.persistentAggregate('result', aggregator));
  return { ...result, value: result.states.result?.[0]?.value };
};
const itself = (row: any) => row;

test.each([
  ['sum', sum(itself), '5', 'Convert it with Number()'],
  ['sum', sum(itself), undefined, 'Check the name of the field'],
  ['sum', sum(itself), NaN, 'but got NaN'],
  ['mean', mean(itself), Infinity, 'but got Infinity'],
  ['min', min(itself), true, 'but got true'],
  ['max', max(itself), new Date(0), 'getTime()'],
  ['topK', topK(1, itself), NaN, 'but got NaN'],
  ['countDistinct', countDistinct(itself), {}, 'but got {}'],
  ['sum', sum((row) => Promise.reject(row) as any), 1, 'returned a promise'],
  ['reducer', reducer({ init: 0, reduce: (() => {}) as any }), 1, 'returned nothing'],
  [
    'combiner',
    combiner({ zero: 0, init: itself, combine: () => Promise.resolve(1) }),
    1,
    'returned a promise',
  ],
])('%s stops on a value that it cannot use (%#)', async (_, aggregator, value, message) => {
  await expect(resultOf([value], aggregator)).rejects.toThrow(message);
});

test('a row that one field refuses is counted by none', async () => {
  const failOnTwo = reducer({ init: 0, reduce: (n, row) => (row === 2 ? undefined! : n + 1) });
  const fields = { rows: count(), distinct: countDistinct(itself), total: sum(itself), failOnTwo };
  const { value, deadLetters } = await resultOf([1, 'x', 2, 4], fields, { onError: 'dead-letter' });
  expect(value).toEqual({ rows: 2, distinct: 2, total: 5, failOnTwo: 2 });
  expect(deadLetters.map(({ row }) => row)).toEqual(['x', 2]);
});

test('values that compare equal give the same result in either order', async () => {
  const fields = {
    min: min(itself),
    max: max(itself),
    top: topK(1, itself),
    constructor: countDistinct(itself),
  };
  for (const values of [
    [0, -0, 0n],
    [0n, -0, 0],
  ]) {
    expect((await resultOf(values, fields)).value).toEqual({ min: 0, max: 0, top: [0], constructor: 2 });
  }
});
