// Decimals, scores, deviations and sketches on awkward values. windows.test.ts has them in every kind of window.
import fc from 'fast-check';
import {
  approxDistinct,
  maxBy,
  maxDecimal,
  minBy,
  minDecimal,
  quantile,
  stddev,
  sum,
  sumDecimal,
  topK,
} from 'leister';
import { expect, test } from 'vitest';
import { decode, encode } from '../../src/base/codec.ts';
import { aggregationOf } from '../../src/operators/aggregation.ts';
import { tallyOf } from '../../src/operators/tally.ts';
import { units } from './fractions.ts';
import { savedRuns } from './saved.ts';
import { run, RUNS, settings } from './scenario.ts';
import {
  decimalExtreme,
  decimalSum,
  deviation,
  exactQuantile,
  ranked,
  roundedQuantile,
} from './statistics.ts';

const itself = (row: any) => row;
const stored = (value: unknown) => decode(encode(value));
const range = (length: number, from = 0) => Array.from({ length }, (_, i) => from + i);

/** As the engine goes about it: each batch is combined, stored and added, and sessions are merged. */
function accumulate(aggregator: unknown, sessions: unknown[][][]) {
  const { lift, combine, add, merge } = aggregationOf(aggregator, 'test');
  const addBatch = (total: unknown, rows: unknown[]) =>
    stored(
      add(total, stored(rows.map((row) => lift(row)).reduce((a, b) => combine!(a, b))), undefined as never),
    );
  return sessions
    .map((batches) => batches.reduce(addBatch, undefined))
    .reduce((a, b) => stored(merge!(a, b)));
}
const resultOf = (aggregator: unknown, sessions: unknown[][][]): any =>
  aggregationOf(aggregator, 'test').result(accumulate(aggregator, sessions));
const over = (aggregator: unknown, ...rows: unknown[]) => resultOf(aggregator, [[rows]]);

const MAX = Number.MAX_VALUE;
const numeric = fc.oneof(
  fc.constantFrom<number | bigint>(0, -0, 0n, 1, 1n, -1, 0.1, 127.5, 2 ** 53, 2n ** 53n + 1n, -(10n ** 300n)),
  fc.constantFrom(5e-324, -5e-324, 129 * 5e-324, 2.225073858507201e-308, 2.2250738585072014e-308, MAX, -MAX),
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.nat(1000).map((n) => 1e15 + n / 8),
  fc.integer({ min: -300, max: 300 }),
);
const amount = fc.oneof(
  fc.stringMatching(/^[-+]?[019]{1,20}(\.[019]{0,20})?([eE][-+]?\d{1,2})?$/),
  fc.constantFrom(
    '1',
    '1.0',
    '1.00',
    '-1',
    '-1.0',
    '0',
    '-0.00',
    '.5',
    '-.50',
    '9007199254740991',
    '9.00',
    '10',
  ),
  fc.constantFrom('0.10000000000000000001', '0.1', '-0.10000000000000000001', '-0.1', '1e400', '2e400'),
  numeric,
);
const column = fc.constantFrom<unknown>(
  ...[1, 1n, 2, -0, 0, -Infinity, 2n ** 53n + 1n, 2 ** 53],
  ...['', '\0', 'a', 'a ', 'ab', '~', '\uffff', '😀', '\ud83d', '\ud83d\uffff', '\ue000'],
);
const score = fc.oneof(fc.constantFrom(1, 1n, 2), fc.array(column, { minLength: 1, maxLength: 3 }));
const row = fc.record(
  { tag: fc.nat(2), n: fc.option(numeric), amount: fc.option(amount), score: fc.option(score) },
  { noNullPrototype: true },
);

const FIELDS = {
  total: sumDecimal((r: any) => r.amount),
  least: minDecimal((r: any) => r.amount),
  most: maxDecimal((r: any) => r.amount),
  lowest: minBy((r: any) => r.score),
  highest: maxBy((r: any) => r.score),
  top: topK(3, (r: any) => r.score),
  p0: quantile((r: any) => r.n, 0),
  p60: quantile((r: any) => r.n, 0.6),
  p100: quantile((r: any) => r.n, 1),
  deviation: stddev((r: any) => r.n),
};

function recompute(rows: any[]) {
  const [amounts, ns] = [rows.flatMap((r) => r.amount ?? []), rows.flatMap((r) => r.n ?? [])];
  const [up, down] = ([1, -1] as const).map((way) => ranked(rows, (r) => r.score, way, encode));
  return {
    total: decimalSum(amounts),
    least: decimalExtreme(amounts, 1),
    most: decimalExtreme(amounts, -1),
    lowest: up![0] ?? null,
    highest: down![0] ?? null,
    top: down!.slice(0, 3),
    p0: roundedQuantile(ns, 0),
    p60: roundedQuantile(ns, 0.6),
    p100: roundedQuantile(ns, 1),
    deviation: deviation(ns),
  };
}

const few = <T>(item: fc.Arbitrary<T>, maxLength = 3) => fc.array(item, { minLength: 1, maxLength });

test('results are those of a plain computation, however rows are combined and merged', () => {
  const property = fc.property(few(few(few(row)), 2), (sessions) => {
    expect(resultOf(FIELDS, sessions)).toEqual(recompute(sessions.flat(2)));
  });
  fc.assert(property, { ...RUNS, numRuns: 5 * RUNS.numRuns });
});

test('a state and a table have those results under any cuts, workers and faults', async () => {
  const change = fc.record({ id: fc.nat(7), row: fc.option(row, { freq: 4 }) });
  const log = fc.array(change, { minLength: 1, maxLength: 24, size: 'max' });
  const property = fc.asyncProperty(log, settings, async (changes, options) => {
    const parts = [0, 1].map((half) => changes.filter(({ id }) => id % 2 === half));
    const { states } = await run(parts, options, (all) => {
      all.flatMap((c) => (c.row ? [c.row] : [])).persistentAggregate('ever', FIELDS);
      all
        .groupBy((c) => c.id)
        .table('latest', { value: (c) => c.row })
        .aggregate('now', FIELDS);
    });
    const stateOf = (rows: any[]) =>
      rows.some(Boolean) ? [{ key: null, value: recompute(rows.filter(Boolean)) }] : [];
    expect(states.ever).toEqual(stateOf(changes.map((c) => c.row)));
    expect(states.now).toEqual(stateOf([...new Map(changes.map((c) => [c.id, c.row])).values()]));
  });
  await fc.assert(property, { ...RUNS, numRuns: Math.ceil(RUNS.numRuns * (process.env.FULL ? 3 : 0.4)) });
});

test('on a table, scores and decimals sort as they do on a stream', () => {
  const fields = ['least', 'most', 'lowest', 'highest'] as const;
  const property = fc.property(row, row, (a, b) => {
    const expected = recompute([
      { ...a, n: null },
      { ...b, n: null },
    ]);
    for (const field of fields) {
      const tally = tallyOf(FIELDS[field], 'test');
      const add = (total: unknown, r: object) =>
        tally.apply(total, tally.lift({ ...r, n: null }), 1, new Map() as never);
      expect(tally.result([a, b].reduce(add, undefined))).toEqual(expected[field]);
    }
  });
  fc.assert(property, { ...RUNS, numRuns: 20 * RUNS.numRuns });
});

test('what is taken back takes its decimals with it, and a reader sees results and not accumulators', async () => {
  const saved = savedRuns<[id: number, amount: string | null]>();
  const build = (rows) => {
    const table = rows.groupBy(([id]) => id).table('amounts', { value: ([, amount]) => amount });
    table.aggregate('now', {
      total: sumDecimal(itself),
      most: maxDecimal(itself),
      p100: quantile(Number, 1),
    });
    const amounts = rows.flatMap(([, amount]) => (amount ? [amount] : []));
    amounts.persistentAggregate('total', sumDecimal(itself));
    amounts.persistentAggregate('least', minDecimal(itself));
    amounts.persistentAggregate('median', quantile(Number, 0.5));
    amounts.persistentAggregate('deviation', stddev(Number));
    amounts.persistentAggregate('distinct', approxDistinct(itself));
    amounts.persistentAggregate('highest', maxBy(Number));
  };
  const shown = (...names: string[]) => Promise.all(names.map((name) => saved.get(name, null)));
  await saved.run([[1, '1.5']], build);
  expect(await shown('total', 'least', 'median', 'deviation', 'distinct', 'highest')).toEqual([
    '1.5',
    '1.5',
    1.5,
    null,
    1,
    '1.5',
  ]);
  await saved.run([[2, '7.125']], build);
  expect(await shown('now')).toEqual([{ total: '8.625', most: '7.125', p100: 7.125 }]);
  await saved.run([[2, null]], build);
  expect(await shown('now', 'total')).toEqual([{ total: '1.5', most: '1.5', p100: 1.5 }, '8.625']);
});

test('a stored topK goes on when its score gains a column', async () => {
  const saved = savedRuns<{ id: string; points: number }>();
  const build = (score) => (rows) => {
    rows.persistentAggregate('ever', topK(3, score));
    rows
      .groupBy((r) => r.id)
      .table('players')
      .aggregate('now', topK(3, score));
  };
  const [a, b, c, d] = [5, 9, 5, 1].map((points, i) => ({ id: 'abcd'[i]!, points }));
  await saved.run(
    [a!, b!],
    build((r) => r.points),
  );
  await saved.run(
    [c!, d!],
    build((r) => [r.points, r.id]),
  );
  expect([await saved.get('ever', null), await saved.get('now', null)]).toEqual([
    [b, c, a],
    [b, c, a],
  ]);
});

test.each([
  [['0.10', '0.2'], '0.30'],
  [[0.1, 0.2], '0.3'],
  [['-0.05', '0.05'], '0.00'],
  [['9007199254740991', 2, 10n ** 20n], '100009007199254740993'],
  [[1e21, 1e-7], '1000000000000000000000.0000001'],
  [['1.50e1', '+.5'], '15.5'],
  [[null], '0'],
])('the decimal sum of %o is %s', (terms, total) => {
  expect(over(sumDecimal(itself), ...terms)).toBe(total);
});

test('a deviation survives a large mean, and the ends of the range of numbers', () => {
  const of = (...values: unknown[]) => over(stddev(itself), ...values);
  expect(of(1e15 + 1, 1e15 + 2, 1e15 + 3)).toBe(1);
  expect(of(10n ** 300n, 10n ** 300n + 2n)).toBe(Math.SQRT2);
  expect([of(0.1, 0.1, 0.1), of(-MAX, 0, MAX), of(-5e-324, 0, 5e-324)]).toEqual([0, MAX, 5e-324]);
  expect([of(7), of(7, null), of(null)]).toEqual([null, null, null]);
});

test('a quantile is within 1%, at any size and sign', () => {
  const property = fc.property(few(numeric, 30), fc.nat(100), (values, percent) => {
    const exact = units(exactQuantile(values, percent / 100)!);
    const error = units(over(quantile(itself, percent / 100), ...values)) - exact;
    expect((100n * error) ** 2n <= exact ** 2n).toBe(true);
  });
  fc.assert(property, { ...RUNS, numRuns: 50 * RUNS.numRuns });
});

test('a sketch stops growing', () => {
  const sizeOf = (aggregator: unknown, rows: number) =>
    encode(accumulate(aggregator, [[range(rows).map((i) => 1000 ** (i / rows))]])).length;
  expect(sizeOf(quantile(itself, 0.99), 100_000)).toBeLessThan(3000);
  expect(sizeOf(approxDistinct(itself), 100_000)).toBeLessThan(22_000);
  expect(sizeOf(approxDistinct(itself), 3)).toBeLessThan(50);
});

test('approxDistinct is exact for few values, and compares them as keys', () => {
  expect(over(approxDistinct(itself), 1, '1', 1n, [1], true, 0, -0, null, 1)).toBe(6);
  expect(over(approxDistinct(itself), ...range(1024), ...range(1024))).toBe(1024);
  expect(over(approxDistinct(itself), null)).toBe(0);
});

test('approxDistinct has the same sketch in any order and grouping, on both sides of its change of form', () => {
  const spans = fc.tuple(fc.constantFrom(1, 500, 1023, 1100), fc.nat(600)).map(([n, from]) => range(n, from));
  const property = fc.property(few(few(spans, 2), 2), (sessions) => {
    const once = [...new Set(sessions.flat(2))].reverse();
    const [cut, whole] = [sessions, [[once]]].map((rows) => encode(accumulate(approxDistinct(itself), rows)));
    expect(cut).toBe(whole);
  });
  fc.assert(property, RUNS);
});

test.each(process.env.FULL ? [1100, 5000, 40_000, 80_000] : [1500])(
  'approxDistinct of %i values has a standard error below one in a hundred, and no bias',
  (size) => {
    const forms = [
      (t, i) => t * size + i,
      (t, i) => `user-${i}-${t}`,
      (t, i) => [t, String.fromCodePoint(0x10000 + i)],
    ];
    const errors = range(60).map((trial) => {
      const values = range(size).map((i) => forms[trial % 3]!(trial, i));
      return resultOf(approxDistinct(itself), [[values]]) / size - 1;
    });
    const mean = (all: number[]) => all.reduce((a, b) => a + b) / all.length;
    expect(Math.sqrt(mean(errors.map((error) => error ** 2)))).toBeLessThan(0.01);
    expect(Math.abs(mean(errors))).toBeLessThan(0.003);
  },
);

test('the stored forms are fixed', () => {
  const text = (aggregator: unknown, ...rows: unknown[]) => encode(accumulate(aggregator, [[rows]]));
  expect(text(sumDecimal(itself), '1.5', '0.25')).toBe('[175,2]');
  expect(text(stddev(itself), 3, 4)).toBe('[2,"7","25",0]');
  // At first they were stored as bigints.
  expect(aggregationOf(stddev(itself), 'test').result([3, 6n, 14n, 0])).toBe(1);
  expect(text(quantile(itself, 0.5), 0, 1, 1, 1.5)).toBe('[[0,1,"?1"],[1087,3,"?2_1"]]');
  expect(
    text(
      topK(1, () => 2),
      'a',
    ),
  ).toBe('[[2,"\\"a\\""]]');
  // Another hash would count each stored value again.
  expect(text(approxDistinct(itself), 'a')).toBe('["7d831221fa2ca"]');
});

const UNUSABLE: [aggregator: unknown, value: unknown, message: RegExp][] = [
  [sumDecimal(itself), '1e999999999', /at most 1000 digits on each side of the point, but got '1e999999999'/],
  [sumDecimal(itself), '0e-999999999', /at most 1000 digits/],
  [minDecimal(itself), '9'.repeat(1001), /at most 1000 digits/],
  [maxDecimal(itself), 1n << 10_000_000n, /at most 1000 digits/],
  [sumDecimal(itself), `${'1'.repeat(1e6)}x`, /needs a decimal string/],
  [sumDecimal(itself), '1,234.50', /give the CSV column the type 'decimal'/],
  [sumDecimal(itself), '', /needs a decimal string/],
  [sumDecimal(itself), '.', /needs a decimal string/],
  [sumDecimal(itself), '0x10', /needs a decimal string/],
  [sumDecimal(itself), 'NaN', /no amount. To skip such rows, return null/],
  [maxDecimal(itself), -Infinity, /no amount/],
  [sumDecimal(itself), undefined, /Check the name of the field/],
  [sumDecimal(itself), ['1'], /needs a decimal string/],
  [sum(itself), '0.10', /use sumDecimal/],
  [maxBy(itself), '9.00', /would outrank '10.00'.*write \[text\]/],
  [topK(1, itself), 'a', /write \[text\]/],
  [minBy(itself), [], /at least one column/],
  [minBy(itself), [1, null], /column 2 is null/],
  [minBy(itself), [NaN], /column 1 is NaN/],
  [minBy(itself), [[1]], /column 1 is/],
  [maxBy(itself), [new Date(0)], /getTime/],
  [quantile(itself, 0.5), Infinity, /quantile needs a finite number/],
  [quantile(itself, 0.5), '5', /Convert it with Number/],
  [stddev(itself), NaN, /stddev needs a finite number/],
  [stddev(itself), 1n << 10_000_000n, /beyond the range of numbers/],
  [approxDistinct(itself), {}, /approxDistinct needs a string/],
  [approxDistinct(() => Promise.resolve(1) as never), 1, /returned a promise/],
];

test('a value that cannot be used is refused, with what to do', () => {
  for (const [aggregator, value, message] of UNUSABLE) expect(() => over(aggregator, value)).toThrow(message);
});

test('bad arguments, and approxDistinct on a table, are refused before anything runs', () => {
  for (const q of [99, -0.1, NaN, '0.5', undefined, [0.5, 0.99]]) {
    expect(() => quantile(itself, q as never)).toThrow(/q of quantile is .* from 0 to 1/);
  }
  for (const make of [sumDecimal, minDecimal, maxDecimal, minBy, maxBy, quantile, stddev, approxDistinct]) {
    expect(() => make('price' as never, 0.5)).toThrow(`${make.name} must be a function`);
  }
  expect(() => tallyOf({ users: approxDistinct(itself) }, 'a')).toThrow(
    /"users" of "a" is approxDistinct.*cannot take one back. Use countDistinct/,
  );
});
