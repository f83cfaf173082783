import fc from 'fast-check';
import { combiner, count, pipeline, reducer, tumbling, type Stream } from 'leister';
import { checkRecovery, runTest } from 'leister/testing';
import { describe, expect, test } from 'vitest';
import { search } from '../../src/testing/check-recovery.ts';
import { canonical } from '../../src/testing/canonical.ts';
import { countWords, sink, source, wordCount } from './simulator/support.ts';
import { FULL } from '../e2e/workspace.ts';
import { cases } from '../soak/pipelines.mjs';

const numbers = { in: fc.array(fc.nat(9)) };
const over = (build: (rows: Stream<number>) => unknown) =>
  pipeline('suspect', (p) => void build(p.source('in', source<number>())));

async function failureOf(suspect: ReturnType<typeof over>, options = {}) {
  const error = await checkRecovery(suspect, { inputs: numbers, seed: 1, ...options }).then(
    () => expect.fail('It passed'),
    (thrown) => thrown,
  );
  expect(error.code, error.message).toBe('RECOVERY_FAILED');
  return {
    // The cause is wrapped, wherever its words happen to fall.
    story: error.message.replace(/(?<=Likely cause\n[^]*)\n {2}/g, ' ') as string,
    replay: error.replay,
    rows: Object.values(error.replay.inputs.in).flat(),
  };
}

test('passes the word count against a model, and says which faults struck', async () => {
  const inputs = { text: fc.array(fc.string()) };
  const runs = FULL ? 100 : 40;
  const report = await checkRecovery(wordCount, {
    inputs,
    runs,
    seed: 1,
    model: ({ text }) => countWords(text),
  });
  expect(report).toMatchObject({ runs, seed: 1, exempt: [] });
  expect(Object.keys(report.faults).filter((kind) => (report.faults as any)[kind] === 0)).toEqual([
    'crash-in-drain',
  ]);
});

test('the same seed gives the same report', async () => {
  const check = () =>
    checkRecovery(wordCount, { inputs: { text: ['a b', 'c', 'a'] }, runs: FULL ? 10 : 4, seed: 5 });
  expect(await check()).toEqual(await check());
});

test.each(cases)('raises no alarm over $name', async ({ pipeline, options, extras }) => {
  const runs = FULL ? 8 : 2;
  expect(await search(pipeline, { ...options, runs, seed: 2 }, extras)).toMatchObject({ runs });
});

test('says what was exempt, and compares even that in some runs', async () => {
  const updates = over((rows) =>
    rows.persistentAggregate('rows', count()).newValues().sink('updates', sink()),
  );
  const { exempt } = await checkRecovery(updates, { inputs: numbers, runs: 20, seed: 1 });
  expect(exempt).toMatchObject([{ name: 'updates', dependsOn: 'batch cuts' }]);
  expect(exempt[0]!.comparedIn).toBeGreaterThan(0);
  expect(exempt[0]!.comparedIn).toBeLessThan(20);
});

test("a pass warns of a function that reads the clock, but not of a calendar window's own doings", async () => {
  const check = (suspect: ReturnType<typeof over>) =>
    checkRecovery(suspect, { inputs: { in: [1] }, runs: 2, seed: 1 });
  const century = over((rows) =>
    rows.groupBy(() => new Date().getFullYear() > 0).persistentAggregate('rows', count()),
  );
  expect((await check(century)).warnings).toEqual([
    expect.stringContaining('"in > groupBy(rows)" calls new Date()'),
  ]);
  const daily = over((rows) =>
    rows
      .eventTime((n) => new Date(n).toISOString(), { lag: 0 })
      .window(tumbling('day', { zone: 'Europe/London' }))
      .aggregate('rows', count())
      .sink('out', sink()),
  );
  expect((await check(daily)).warnings).toEqual([]);
});

describe('catches', () => {
  test('a set of rows seen that outlives the pipeline, and blames no fault', async () => {
    const seen = new Set<number>();
    const { story, replay } = await failureOf(
      over((rows) => rows.filter((n) => !seen.has(n) && seen.add(n)).sink('out', sink())),
    );
    expect(story).toContain('a variable at the top of a module');
    expect(story).not.toMatch(/Leister|no rows/);
    expect(replay.faults).toBeUndefined();
  });

  test('a count kept in a closure, and the failure replays', async () => {
    const suspect = over((rows) => {
      let seen = 0;
      rows.map(() => ++seen).sink('out', sink());
    });
    const { story, rows, replay } = await failureOf(suspect);
    expect(rows.length).toBeLessThanOrEqual(2);
    expect(story).toMatch(/Likely cause\n {2}State kept outside the store.*"in > map"/);
    expect(story).toContain('{ seed: 1 }');
    expect((await runTest(suspect, replay)).sinks.out).not.toEqual(rows.map((_, i) => i + 1));
    expect((await failureOf(suspect)).story).toBe(story);
  });

  test('a count kept in the fields of a stateful bolt', async () => {
    const factory = () => {
      const seen = new Map<number, number>();
      return { execute: (n: number, { emit }: any) => emit(seen.set(n, (seen.get(n) ?? 0) + 1).get(n)) };
    };
    const { story, rows } = await failureOf(
      over((all) =>
        all
          .groupBy((n) => n % 2)
          .statefulBolt('bolt', factory)
          .sink('out', sink()),
      ),
    );
    expect(rows.length).toBeLessThanOrEqual(4);
    expect(story).toMatch(/State kept outside the store.*"bolt"/);
  });

  test('a closure behind an exempt operator', async () => {
    const { story } = await failureOf(
      over((rows) => {
        let seen = 0;
        rows
          .persistentAggregate('rows', count())
          .newValues()
          .map(() => ++seen)
          .sink('out', sink());
      }),
    );
    expect(story).toContain('State kept outside the store');
  });

  test('Math.random in an emitted row', async () => {
    const { random } = Math;
    const { story, rows, replay } = await failureOf(
      over((all) => all.map((n) => ({ n, id: Math.random() })).sink('out', sink())),
    );
    expect(rows).toEqual([0]);
    expect(replay.faults).toBeUndefined();
    expect(story).toContain('A clock or random number: "in > map" calls Math.random()');
    expect(Math.random).toBe(random);
  });

  test('the clock in an emitted row', async () => {
    const { story } = await failureOf(over((rows) => rows.map(() => new Date()).sink('out', sink())));
    expect(story).toContain('calls new Date()');
  });

  test('a combiner that is not associative', async () => {
    const halving = combiner<number, number>({
      zero: () => 0,
      init: (n) => n,
      combine: (a, b) => (a + b) / 2,
    });
    const { story, rows } = await failureOf(over((all) => all.persistentAggregate('mean', halving)));
    expect(rows.length).toBeLessThanOrEqual(3);
    expect(story).toMatch(/state "mean", key null: [\d.]+ instead of [\d.]+/);
    expect(story).toContain('A combiner that is not associative, in "mean"');
  });

  test('a row that makes the pipeline throw', async () => {
    const { story, rows } = await failureOf(
      over((all) => all.map((n) => (n >= 7 ? JSON.parse('{') : n)).sink('out', sink())),
    );
    expect(rows).toEqual([7]);
    expect(story).toContain('No fault is needed: the pipeline stops on this input');
  });

  test('a pipeline at odds with its model', async () => {
    const model = (inputs: { in: number[] }) => ({ sinks: { out: inputs.in.filter((n) => n >= 5) } });
    const { story, rows } = await failureOf(
      over((all) => all.filter((n) => n > 5).sink('out', sink())),
      { model },
    );
    expect(rows).toEqual([5]);
    expect(story).toContain('sink "out": 5 is missing');
  });

  test('a model of what depends on batch cuts', async () => {
    const updates = over((rows) => rows.persistentAggregate('rows', count()).newValues().sink('out', sink()));
    const model = ({ in: all }: { in: number[] }) => ({
      sinks: { out: all.length ? [{ key: null, value: all.length }] : [] },
    });
    expect((await failureOf(updates, { model })).story).toContain('"out" depends on batch cuts');
  });

  test.each([
    [({ sinks }: any) => sinks.out.length < 2, 'The invariant returned false.'],
    [({ sinks }: any) => expect(sinks.out.length).toBeLessThan(2), 'to be less than 2'],
  ])('a broken invariant', async (invariant, text) => {
    const { story, rows } = await failureOf(
      over((all) => all.sink('out', sink())),
      { invariant },
    );
    expect(rows).toHaveLength(2);
    expect(story).toContain(text);
  });
});

test('a reducer meets its model where one partition fixes the order', async () => {
  const digits = over((rows) =>
    rows.persistentAggregate('digits', reducer({ init: () => '', reduce: (text, n) => text + n })),
  );
  const expecting = (value: (all: number[]) => string) => ({
    model: ({ in: all }: { in: number[] }) => ({
      states: { digits: all.length ? [{ key: null, value: value(all) }] : [] },
    }),
  });
  await checkRecovery(digits, { inputs: numbers, runs: 20, seed: 1, ...expecting((all) => all.join('')) });
  expect(
    (
      await failureOf(
        digits,
        expecting((all) => all.toReversed().join('')),
      )
    ).rows,
  ).toHaveLength(2);
});

test.each([
  [{ inputs: {} }, /"inputs" is empty/],
  [{ inputs: { text: fc.string() } }, /Give an array of rows/],
  [{ runs: 0 }, /"runs" is 0/],
  [{ numRuns: 5 }, /"numRuns" is not an option/],
  [{ model: {} }, /must be a function/],
  [{ model: () => ({ counts: [] }) }, /Return the parts of a result/],
  [{ model: () => ({ states: { count: [] } }) }, /Did you mean "counts"/],
])('refuses a test that would check nothing (%#)', async (options, message) => {
  await expect(
    checkRecovery(wordCount, { inputs: { text: ['a'] }, ...options } as any),
  ).rejects.toMatchObject({
    code: 'USAGE',
    message: expect.stringMatching(message),
  });
});

test('values are compared without regard to the order of fields and members, but with regard to types', () => {
  expect(canonical({ a: new Set([1, 2]), b: 1 })).toBe(canonical({ b: 1, a: new Set([2, 1]) }));
  const distinct = [
    1,
    '1',
    1n,
    [1],
    [1, 2],
    [2, 1],
    new Date(1),
    new Set([1]),
    { 0: 1 },
    null,
    undefined,
    'null',
  ];
  expect(new Set(distinct.map((value) => canonical(value))).size).toBe(distinct.length);
});
