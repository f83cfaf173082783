// Tallies on the real cache and store, against a plain recomputation over the rows that are left.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode } from '../../src/base/codec.ts';
import { atOnce } from '../../src/base/slicer.ts';
import { Cells } from '../../src/batch/keyed/state/cells.ts';
import { Scope } from '../../src/batch/keyed/state/scope.ts';
import type { Operator } from '../../src/contracts/operator.ts';
import type { Store, Stored } from '../../src/contracts/store.ts';
import {
  combiner,
  count,
  countDistinct,
  last,
  max,
  maxBy,
  maxDecimal,
  mean,
  min,
  minBy,
  reducer,
  sum,
  topK,
} from '../../src/index.ts';
import { aggregationOf } from '../../src/operators/aggregation.ts';
import { jsonText, numericText, readJson, readNumeric } from '../../src/operators/ordered-text.ts';
import { tallyOf, type Tally } from '../../src/operators/tally.ts';
import { exactQuotient, units as inUnits } from './fractions.ts';
import { RUNS } from './scenario.ts';

type Numeric = number | bigint;
interface Row {
  term: Numeric | null;
  score: Numeric | null;
  text: string;
}

const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const order = (a: Numeric, b: Numeric) => (a < b ? -1 : a > b ? 1 : 0);

/** One group, whose cache is emptied by each commit. */
function groupOf(tally: Tally, { rangeRows = 16, pageRows = 1000 } = {}) {
  const stored = new Map<string, Stored>();
  const work = { reads: 0, entries: 0 };
  let subkeys: string[] = [];
  const store: Pick<Store, 'readEntries' | 'readRanges'> = {
    async readEntries(_, __, wanted) {
      work.reads++;
      work.entries += wanted.length;
      return wanted.map((subkey) => stored.get(subkey) ?? null);
    },
    async readRanges(_, ranges) {
      work.reads++;
      return ranges.map(({ from, to, limit }) => {
        expect(from + to).toMatch(/^\p{ASCII}*$/u);
        const found = subkeys.filter((subkey) => subkey >= from && subkey < to).slice(0, limit);
        work.entries += found.length;
        return found.map((subkey): [string, Stored] => [subkey, stored.get(subkey)!]);
      });
    },
  };
  const options = { bytesMax: 0, empty: false, seed: 1, rangeRows };
  const cells = new Cells(store as Store, 'test', { ranged: tally.ranged } as Operator, options);
  const scope = new Scope(cells, {}, { nowMs: 0, pageRows, undoable: false });
  scope.key = '1';
  let sequence = 1;
  atOnce(cells.begin(sequence, 0));
  let accumulator: unknown;
  return {
    stored,
    work,
    result: () => tally.result(accumulator),
    /** The changes are made in one call. */
    async change(...changes: [row: unknown, sign: 1 | -1][]) {
      const lifted = changes.map(([row, sign]) => [decode(encode(tally.lift(row))), sign] as const);
      for (;;) {
        for (const [value, sign] of lifted) tally.needs(accumulator, value, sign, scope);
        if (!cells.isMissing) break;
        await cells.load();
      }
      for (const [value, sign] of lifted) accumulator = tally.apply(accumulator, value, sign, scope);
      accumulator = decode(encode(accumulator));
    },
    commit() {
      for (const { values, details } of cells.takeWrites()) {
        values.forEach((value, i) => {
          if (value === null) stored.delete(details!.subkeys[i]!);
          else stored.set(details!.subkeys[i]!, value);
        });
      }
      subkeys = [...stored.keys()].sort();
      atOnce(cells.begin(sequence + 1, sequence++));
    },
  };
}

const HUGE = BigInt(Number.MAX_VALUE);
const finite = fc.oneof(
  fc.constantFrom<Numeric>(0, -0, 0n, 1, 1n, -1, -1n, 0.5, 0.1, 2 ** 53, 2n ** 53n, 2n ** 53n + 1n),
  fc.constantFrom<Numeric>(5e-324, -5e-324, 1e300, -1e300, Number.MAX_VALUE, -Number.MAX_VALUE, HUGE),
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc
    .tuple(fc.constantFrom(2n ** 70n, HUGE, HUGE * 3n), fc.bigInt(-300n, 300n), fc.constantFrom(1n, -1n))
    .map(([base, off, sign]) => sign * (base + off)),
);
const numeric = fc.oneof({ arbitrary: finite, weight: 6 }, fc.constantFrom(Infinity, -Infinity));
const text = fc
  .array(
    fc.constantFrom(
      'a',
      '}',
      '~',
      '~0',
      '\x7f',
      'é',
      '\n',
      '\u2028',
      '\uffff',
      '😀',
      '\ud800',
      'x'.repeat(400),
    ),
    {
      maxLength: 3,
    },
  )
  .map((parts) => parts.join(''));
const row = fc.record<Row>(
  {
    term: fc.option(finite),
    score: fc.option(fc.oneof(numeric, fc.constantFrom<Numeric>(1, 1n))),
    text,
  },
  { noNullPrototype: true },
);

const FIELDS = {
  rows: count(),
  sum: sum((r: Row) => r.term as number),
  mean: mean((r: Row) => r.term),
  min: min((r: Row) => r.score as number),
  max: max((r: Row) => r.score as number),
  top: topK(3, (r: Row) => r.score),
  texts: countDistinct((r: Row) => r.text || null),
  length: combiner({
    zero: { length: 0 },
    init: (r: Row) => ({ length: r.text.length }),
    combine: (a, b) => ((b.length += a.length), b),
    subtract: (total, value) => ((total.length -= value.length), total),
  }),
};

function recompute(rows: Row[]) {
  const terms = rows.flatMap(({ term }) => term ?? []);
  const units = terms.reduce<bigint>((total, term) => total + inUnits(term), 0n);
  const isBigint = terms.some((term) => typeof term === 'bigint') && units % (1n << 1074n) === 0n;
  const scored = rows.filter(({ score }) => score !== null);
  const first = (way: number) =>
    scored
      .map(({ score }) => (score === 0 ? 0 : score!))
      .sort((a, b) => way * order(a, b) || Number(typeof a === 'bigint') - Number(typeof b === 'bigint'))[0];
  return {
    rows: rows.length,
    sum: isBigint ? units >> 1074n : exactQuotient(terms),
    mean: terms.length > 0 ? exactQuotient(terms, terms.length) : null,
    min: first(1) ?? null,
    max: first(-1) ?? null,
    top: scored.sort((a, b) => order(b.score!, a.score!) || byBytes(encode(a), encode(b))).slice(0, 3),
    texts: new Set(rows.map((r) => r.text).filter(Boolean)).size,
    length: { length: rows.map((r) => r.text).join('').length },
  };
}

function onStream(aggregator: unknown, rows: Row[]) {
  const { lift, add, result } = aggregationOf(aggregator, 'test');
  const seen = new Set<string>();
  const members = { add: (member: string) => seen.size < seen.add(member).size };
  return result(rows.reduce<unknown>((total, r) => add(total, lift(r), members), undefined));
}

test('a result is that of the rows now in the group, and nothing is left behind', async () => {
  const step = fc.record({
    out: fc.option(fc.nat(), { freq: 2 }),
    in: fc.option(fc.nat()),
    commits: fc.boolean(),
  });
  const property = fc.asyncProperty(
    fc.array(row, { minLength: 1, maxLength: 8 }),
    fc.array(step, { maxLength: 30, size: 'max' }),
    fc.option(fc.constantFrom(...(Object.keys(FIELDS) as (keyof typeof FIELDS)[])), { freq: 2 }),
    fc.record({ rangeRows: fc.constantFrom(1, 16), pageRows: fc.constantFrom(1, 3, 1000) }),
    async (pool, steps, field, limits) => {
      const aggregator = field ? FIELDS[field] : FIELDS;
      const group = groupOf(tallyOf(aggregator, 'test'), limits);
      const rows: Row[] = [];
      const emptying = steps.map((s) => ({ ...s, out: s.in ?? 0, in: null }));
      for (const step of [...steps, ...emptying]) {
        const gone = step.out === null ? [] : rows.splice(step.out % (rows.length || 1), 1);
        const come = step.in === null ? [] : [pool[step.in % pool.length]!];
        rows.push(...come);
        await group.change(...gone.map((r): [Row, -1] => [r, -1]), ...come.map((r): [Row, 1] => [r, 1]));
        if (step.commits) group.commit();
        const expected = recompute(rows);
        expect(group.result()).toEqual(field ? expected[field] : expected);
        expect(group.result()).toEqual(onStream(aggregator, rows));
        for (const subkey of group.stored.keys()) expect(subkey).toMatch(/^t[ -~]*$/);
      }
      group.commit();
      expect([...group.stored]).toEqual([]);
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: 3 * RUNS.numRuns });
});

test('ordered texts sort as their values do, whatever follows them, and are read back', () => {
  const options = { ...RUNS, numRuns: 100 * RUNS.numRuns };
  fc.assert(
    fc.property(numeric, numeric, (a, b) => {
      expect(byBytes(`${numericText(a)}~`, `${numericText(b)} `)).toBe(order(a, b) || 1);
      const [value, after] = readNumeric(`${numericText(a)}0f`);
      expect([order(value, a), after]).toEqual([0, '0f']);
    }),
    options,
  );
  const json = text.map((value) => JSON.stringify(value));
  fc.assert(
    fc.property(json, json, (a, b) => {
      expect(byBytes(jsonText(a), jsonText(b))).toBe(byBytes(a, b));
      expect(readJson(jsonText(a))).toBe(a);
    }),
    options,
  );
});

test('the stored forms are fixed, and do not follow the order in which fields are written', async () => {
  const fields = { top: topK(1, () => 2), max: max(() => 2n ** 53n + 1n), cents: sum(() => 5) };
  for (const entries of [Object.entries(fields), Object.entries(fields).reverse()]) {
    const tally = tallyOf(Object.fromEntries(entries), 'test');
    expect(tally.lift('é')).toEqual([5, 2n ** 53n + 1n, [2, '"é"']]);
    const group = groupOf(tally);
    await group.change(['é', 1]);
    group.commit();
    expect(Object.fromEntries(group.stored)).toEqual({
      't1:3cbfffffffffffff<fffffffeen': 1,
      't2:3fffffffffffffff="~006h"': 1,
    });
    expect(Object.keys(group.result() as object)).toEqual(entries.map(([field]) => field));
  }
});

test.each([
  ['max', max((n: number) => n), (n: number) => n],
  ['min', min((n: number) => -n), (n: number) => -n],
  ['maxDecimal', maxDecimal((n: number) => `${n}.50`), (n: number) => `${n}.50`],
  ['maxBy', maxBy((n: number) => ['a', n]), (n: number) => n],
  ['minBy', minBy((n: number) => [-n, 'a']), (n: number) => n],
  ['topK', topK(2, (n: number) => n), (n: number) => [n, n - 1]],
])(
  '%s finds the next best with a lookup, and a run of removals reads in pages',
  async (_, aggregator, best) => {
    const rows = 3000;
    const tally = tallyOf(aggregator, 'test');
    const group = groupOf(tally);
    for (let n = 1; n <= rows; n++) await group.change([n, 1]);
    group.commit();
    Object.assign(group.work, { reads: 0, entries: 0 });
    await group.change([rows, -1]);
    expect(group.result()).toEqual(best(rows - 1));
    expect(group.work.entries).toBeLessThan(200);
    for (let n = rows - 1; n > 10; n--) await group.change([n, -1]);
    expect(group.result()).toEqual(best(10));
    expect(group.work.reads).toBeLessThan(rows / 50);
    expect(group.work.entries).toBeLessThan(2 * rows);
  },
);

test('a combiner that works in place changes neither a lifted value nor an earlier result', () => {
  const tally = tallyOf(FIELDS.length, 'test');
  const apply = (total: unknown, lifted: unknown, sign: 1 | -1) =>
    tally.apply(total, lifted, sign, {} as never);
  const lifted = tally.lift({ text: 'abc' });
  const total = apply(apply(undefined, lifted, 1), lifted, 1);
  const before = tally.result(total);
  expect([tally.result(apply(total, lifted, -1)), before, lifted]).toEqual(
    [3, 6, 3].map((length) => ({ length })),
  );
});

test('a tally says what it holds and what it does', () => {
  expect(tallyOf(FIELDS.top, 'a')).toMatchObject({ type: 'topK(3)', ranged: true, callsUser: false });
  expect(tallyOf({ n: count(), own: FIELDS.length }, 'a')).toMatchObject({
    fields: { n: 'count', own: 'combiner' },
    ranged: false,
    callsUser: true,
  });
});

test('what cannot take a value back is refused, with what to use', () => {
  const parts = { zero: 0, init: () => 1, combine: (a: number, b: number) => a + b };
  expect(() => tallyOf(last(), 'a')).toThrow(/aggregator of "a" is last.*no order of arrival.*topK/);
  expect(() => tallyOf({ n: reducer({ init: 0, reduce: () => 1 }) }, 'a')).toThrow(
    /field "n" of "a" is reducer.*combiner with a subtract/,
  );
  expect(() => tallyOf(combiner(parts), 'a')).toThrow(/Give it a subtract\(total, value\)/);
  expect(() => tallyOf(count, 'a')).toThrow(/not an aggregator. Call it/);
  expect(() => combiner({ ...parts, subtract: 1 as never })).toThrow(
    /subtract of combiner must be a function/,
  );
  const forgetful = tallyOf(combiner({ ...parts, subtract: () => undefined as never }), 'a');
  expect(() => forgetful.apply(1, 1, -1, {} as never)).toThrow(/subtract of combiner returned nothing/);
});
