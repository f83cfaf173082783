import fc from 'fast-check';
import { count, pipeline, sum, tumbling } from 'leister';
import { checkUpgrade } from 'leister/testing';
import { expect, test } from 'vitest';
import { sink, source } from '../operators/scenario.ts';
import { printed } from './printed.ts';

const runs = Number(process.env.RUNS ?? (process.env.FULL ? 4 : 2));
const QUICK = /cannot know|forgets the unit/;
const casesOf = <T>(all: Record<string, T>) =>
  Object.entries(all).filter(([name]) => process.env.FULL || QUICK.test(name));

const sale = fc.record({ key: fc.constantFrom('a', 'b'), value: fc.integer({ min: 1, max: 900 }) });
const sales = fc
  .noBias(fc.array(sale, { minLength: 4, maxLength: 7 }))
  .map((rows) => rows.map((row, time) => ({ ...row, time })));
const check = (before, after, options = {}) =>
  checkUpgrade(before, after, {
    inputs: { in: sales },
    runs,
    seed: Number(process.env.SEED ?? 1),
    ...options,
  });

const shop = (build, name = 'in') => pipeline('shop', (p) => void build(p.source(name, source)));
const byKey = (stream) => stream.groupBy((row) => row.key);
const amount = (row) => row.value;
const totals = (aggregator: unknown = sum(amount), name = 'totals') =>
  shop((rows) => byKey(rows).persistentAggregate(name, aggregator));

/** A bolt that keeps `next(value, amount)`, and emits `shown` of that if it is given. */
const ledger = (next, { shown, ...options }: any = {}) =>
  shop((rows) =>
    byKey(rows)
      .statefulBolt(
        'ledger',
        () => ({
          execute(row, { state, emit }) {
            state.set(next(state.get(), row.value));
            if (shown) emit(shown(state.get()));
          },
        }),
        options,
      )
      .sink('out', sink),
  );
const plain = ledger((total = 0, n) => total + n);
const withCount = (old = { total: 0, count: 0 }, n) => ({ total: old.total + n, count: old.count + 1 });
const inCents = (old = { cents: 0 }, n) => ({ cents: old.cents + 100 * n });
const v2 = (migrate) => ({ version: 2, migrate });

const windows = (rows) => byKey(rows.eventTime((row) => row.time, { lag: 1 })).window(tumbling(3));

const SOUND: Record<
  string,
  [before: unknown, after: unknown, options: object, compared: string[], said?: string]
> = {
  'no change, with actions': [totals(), totals(), { actions: true }, ['totals']],
  'a new sink of a window': [
    shop((rows) => windows(rows).aggregate('threes', count()).sink('out', sink)),
    shop((rows) => {
      const threes = windows(rows).aggregate('threes', count());
      for (const name of ['out', 'copy']) threes.sink(name, sink);
    }),
    {},
    ['threes', 'out'],
    '"copy" was not compared with a run that had the new program from the start: it is new',
  ],
  'a new filter': [
    totals(),
    shop((rows) => byKey(rows.filter((row) => row.value > 400)).persistentAggregate('totals', sum(amount))),
    {},
    [],
    'old and new values mix',
  ],
  'a fee that doubles': [
    totals(),
    totals(sum((row: any) => 2 * row.value)),
    {},
    [],
    'No result was compared',
  ],
  'a new field': [
    totals({ total: sum(amount) }),
    totals({ total: sum(amount), n: count() }),
    {},
    [],
    'Of "totals", "n" was not',
  ],
  'another state in place of one': [totals(), totals(count(), 'counts'), {}, [], 'it is new'],
  'a reset of a state': [totals(), totals(count()), { reset: ['totals'] }, [], 'it is reset'],
  'a reset of a state and its source': [totals(), totals(count()), { reset: ['totals', 'in'] }, ['totals']],
  'a rebuild': [totals(), totals(count()), { rebuild: ['totals'] }, ['totals']],
  'a rename': [totals(), totals(sum(amount), 'sums'), { rename: { totals: 'sums' } }, ['sums']],
  'a rename of a source and a sink': [
    shop((rows) => rows.sink('old', sink), 'former'),
    shop((rows) => rows.sink('out', sink)),
    { rename: { former: 'in', old: 'out' } },
    ['out'],
  ],
  'a right migrate': [
    plain,
    ledger(
      inCents,
      v2((total) => ({ cents: 100 * total })),
    ),
    {},
    ['ledger'],
  ],
  'a migrate whose floats differ in their last bit': [
    plain,
    ledger(
      (tenths = 0, n) => tenths + n / 10,
      v2((total) => total / 10),
    ),
    {},
    ['ledger'],
  ],
  'a migrate that cannot know a count': [
    plain,
    ledger(
      withCount,
      v2((total) => ({ total, count: 0 })),
    ),
    {},
    [],
    'Of "ledger", "count" was not',
  ],
  'a bolt that converts old values as it meets them': [
    plain,
    ledger((old, n) => inCents(typeof old === 'number' ? { cents: 100 * old } : old, n)),
    {},
    [],
    '"ledger" was not compared',
  ],
};

test.for(casesOf(SOUND))('passes %s', async ([, [before, after, options, compared, said]]) => {
  const lines = printed();
  expect((await check(before, after, options)).compared).toEqual(compared);
  if (said) expect(lines.join('\n')).toContain(said);
});

const throwing = ledger((list = [], n) => (list.push(n), list));
const MISTAKES: Record<string, [before: unknown, after: unknown, options: object, told: RegExp]> = {
  'another aggregator': [
    totals(),
    totals(count()),
    {},
    /Cannot resume "totals"[^]*takes reset, rename and rebuild/,
  ],
  'a bolt that chokes on old values': [plain, throwing, {}, /push is not a function[^]*raise its version/],
  'the same among dead letters': [
    plain,
    throwing,
    { onError: 'dead-letter' },
    /is extra, for .*push is not a function/,
  ],
  'a bolt that garbles old values': [plain, ledger(withCount), {}, /has a NaN/],
  'a bolt that drops old values': [
    plain,
    ledger((old, n) => ({ total: (old?.total ?? 0) + n })),
    {},
    /new "total" of "ledger" always follows/,
  ],
  'a new unit in a sum': [totals(), totals(sum((row: any) => 100 * row.value)), {}, /100\s+times/],
  'a new unit that only a sink shows': [
    ledger((total = 0, n) => total + n, { shown: (total) => total }),
    ledger((code = 7, n) => code + n, { shown: (code) => code - 7 }),
    { partitions: 1 },
    /sink "out": .* is extra/,
  ],
  'a migrate that forgets the unit': [
    plain,
    ledger(
      inCents,
      v2((cents) => ({ cents })),
    ),
    {},
    /100\s+times[^]*Correct\s+its\s+migrate/,
  ],
  'a wrong migrate behind several partitions': [
    plain,
    ledger(
      inCents,
      v2((cents) => ({ cents })),
    ),
    { inputs: { in: fc.record({ left: sales, right: sales }) } },
    /Correct\s+its\s+migrate/,
  ],
  'a migrate that forgets the value': [
    plain,
    ledger(
      withCount,
      v2(() => ({ total: 0, count: 0 })),
    ),
    {},
    /Correct\s+its\s+migrate/,
  ],
  'a migrate that loses a member': [
    throwing,
    ledger(
      (old = { all: [] }, n) => ({ all: [...old.all, n] }),
      v2((list) => ({ all: list.slice(1) })),
    ),
    {},
    /Correct\s+its\s+migrate/,
  ],
  'a migrate that throws': [
    plain,
    ledger(
      inCents,
      v2((old) => old.total.cents),
    ),
    {},
    /reading 'cents'/,
  ],
  'a state renamed without rename': [
    totals(),
    totals(sum(amount), 'sums'),
    {},
    /rename:\s+{\s+"totals":\s+"sums"/,
  ],
  'a source reset without its state': [totals(), totals(), { reset: ['in'] }, /lost\s+or\s+doubled/],
  'a difference that "compare" forbids': [
    totals(),
    totals(sum((row: any) => 2 * row.value)),
    { compare: { totals: true } },
    /"compare" asks/,
  ],
  'state outside the store': [
    totals(),
    pipeline('shop', (p) => {
      let seen = 0;
      byKey(p.source('in', source).map((row) => ({ ...row, value: ++seen }))).persistentAggregate(
        'totals',
        sum(amount),
      );
    }),
    { runs: 30, partitions: 1, inputs: { in: Array(3).fill({ key: 'a', value: 1 }) } },
    /State kept outside the store/,
  ],
};

test.for(casesOf(MISTAKES))('catches %s', async ([, [before, after, options, told]]) => {
  const error = await check(before, after, options).catch((error) => error);
  expect(error).toMatchObject({ code: 'UPGRADE_FAILED', message: expect.stringMatching(told) });
});

test.runIf(process.env.FULL)(
  'a model is told where the program changed, and decides where the check cannot',
  async () => {
    printed();
    const doubled = totals(sum((row: any) => 2 * row.value));
    const modelWith = (factor: number) => (_, partitions, cut) => {
      const sums = new Map();
      for (const rows of Object.values<any[]>(partitions.in))
        rows.forEach(({ key, value }, at) =>
          sums.set(key, (sums.get(key) ?? 0) + (at < cut ? 1 : factor) * value),
        );
      return { states: { totals: [...sums].map(([key, value]) => ({ key, value })) } };
    };
    await check(totals(), doubled, { model: modelWith(2) });
    await expect(check(totals(), doubled, { model: modelWith(1) })).rejects.toThrow(
      'Difference from the model',
    );
  },
);

test('a former program that reads nothing is no pass, and misuse is named', async () => {
  const other = shop((rows) => rows.sink('out', sink), 'other');
  await expect(check(other, totals())).rejects.toMatchObject({ code: 'NOTHING_COMPARED' });
  await expect(check(totals(), totals(), { compare: { total: true } })).rejects.toThrow(
    'Did you mean "totals"',
  );
  await expect(check(totals(), totals(), { rename: ['a'] })).rejects.toThrow('new names by old');
  await expect(checkUpgrade(totals(), { inputs: {} } as any, undefined as any)).rejects.toThrow(
    'after its two programs',
  );
});
