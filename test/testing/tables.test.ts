// What the test kit compares of tables, and what it finds.
import { combiner, count, pipeline, sum, type Pipeline, type Table } from 'leister';
import { checkRecovery, runTest, type RecoveryOptions } from 'leister/testing';
import { expect, test } from 'vitest';
import { planOf } from '../../src/pipeline/planner.ts';
import { addUp } from '../../src/testing/changes.ts';
import type { Scenario } from '../../src/testing/scenario.ts';
import { judge, type Judge } from '../../src/testing/verdict.ts';
import { sink, source } from './simulator/support.ts';

type Row = [key: string, value: number | null];
const ROWS: Row[] = [
  ['a', 1],
  ['b', 2],
  ['a', 3],
  ['b', null],
  ['c', 4],
];
const TABLE = [
  { key: 'a', value: 3 },
  { key: 'c', value: 4 },
];

const over = (build: (table: Table<string, number>, p: any) => unknown, bootstrap = false) =>
  pipeline('suspect', (p) => {
    const rows = p.source('in', source<Row>(), { bootstrap }).groupBy(([key]) => key);
    build(rows.table('latest', { value: ([, value]) => value }), p);
  });
const told = over((table) => table.changes().sink('out', sink()));

/** By default one row a batch, against one batch. */
function verdictOn(suspect: Pipeline, given: Partial<Scenario> = {}, model?: Judge['model']) {
  const plan = () => planOf(suspect);
  const subject = { plan, drain: true, onError: 'dead-letter', nowMs: 1000 } as const;
  const plain = { faults: [], workers: 2, deal: [], batchSize: 1, lockstep: false, seed: 0 };
  const inputs = Object.fromEntries(plan().sources.map(({ name }) => [name, ROWS]));
  return judge({ subject, plan: plan(), model }, { ...plain, inputs, ...given });
}

const failureOf = (suspect: Pipeline, options: Partial<RecoveryOptions> = {}) =>
  checkRecovery(suspect, { inputs: { in: ROWS.slice(0, 3) }, partitions: 1, seed: 1, ...options }).then(
    () => 'It passed.',
    (error: Error) => error.message.replace(/\s+/g, ' '),
  );

test('a result has the named tables, and none of the states that serve them', async () => {
  const suspect = over((table) =>
    table
      .join('pairs', table, { on: () => 'c' })
      .aggregate('rows', count())
      .changes()
      .sink('out', sink()),
  );
  const { states } = await runTest(suspect, { inputs: { in: ROWS } });
  expect(Object.keys(states).sort()).toEqual(['latest', 'pairs', 'rows']);
  expect(states.rows).toEqual([{ key: null, value: 2 }]);
  const { exempt } = await verdictOn(suspect, { deal: [0, 1] });
  expect([...exempt.states, ...exempt.sinks]).toEqual(
    ['latest', 'pairs', 'rows', 'out'].map((name) => [name, 'arrival order']),
  );
});

test('a sink of changes is compared by its table, with a run that is cut otherwise and with a model', async () => {
  const { failure, exempt, trial } = await verdictOn(told, {}, () => ({ sinks: { out: TABLE } }));
  expect([failure, exempt.sinks.size, trial.result!.sinks.out!.length]).toEqual([undefined, 0, 5]);
  const wrong = await verdictOn(told, {}, () => ({ sinks: { out: [{ key: 'a', value: 1 }] } }));
  expect(wrong.failure?.lines).toEqual([
    `the table of sink "out", key 'a': 3 instead of 1`,
    `the table of sink "out", key 'c': 4 instead of nothing`,
  ]);
  await expect(verdictOn(told, {}, () => ({ sinks: { out: [{ op: 'insert', key: 'a' }] } }))).rejects.toThrow(
    /Give the table that they add up to/,
  );
});

test('changes that are altered or merged are exempt, and those that are peeked at are not', async () => {
  const suspect = over((table) => {
    const changes = table.changes();
    changes.peek(() => {}).sink('peeked', sink());
    changes.filter(({ op }) => op !== 'delete').sink('filtered', sink());
    changes.merge(table.changes()).sink('merged', sink());
  });
  const { failure, exempt } = await verdictOn(suspect);
  expect(failure).toBeUndefined();
  expect(Object.fromEntries(exempt.sinks)).toEqual({ filtered: 'batch cuts', merged: 'batch cuts' });
});

test('the table of a persistentAggregate is compared, though its newValues are not', async () => {
  const suspect = pipeline('suspect', (p) => {
    const counts = p
      .source('in', source<Row>())
      .groupBy(([key]) => key)
      .persistentAggregate('counts', count());
    counts.newValues().sink('updates', sink());
    counts
      .aggregate(
        'total',
        sum((rows) => rows),
      )
      .changes()
      .sink('out', sink());
  });
  const { failure, exempt } = await verdictOn(suspect, { deal: [0, 1] });
  expect([failure, ...exempt.states.keys(), ...exempt.sinks.keys()]).toEqual([undefined, 'updates']);
});

test.each([true, false])(
  'lookups in a derived table are compared if it is complete by then: %s',
  async (bootstrap) => {
    const suspect = over((table, p) => {
      const sizes = table.groupBy((_, key) => key).aggregate('sizes', count());
      p.source('asks', source<Row>())
        .stateQuery(sizes, ([key]: Row) => key)
        .sink('out', sink());
    }, bootstrap);
    const { failure, exempt } = await verdictOn(suspect);
    expect([failure, exempt.sinks.has('out')]).toEqual([undefined, !bootstrap]);
  },
);

const notOne = (value: number) => (value === 1 ? JSON.parse('{') : value);

test("the letters of a table's functions may differ with the cuts, and the tables may not", async () => {
  const combine = (total: number, value: number) => total + notOne(value);
  const suspect = over((table) => {
    table.mapValues(notOne).aggregate('mapped', count());
    table.aggregate('lifted', sum(notOne));
    table.aggregate(
      'combined',
      combiner({ zero: 0, init: (n: number) => n, combine, subtract: (a, b) => a - b }),
    );
  });
  const { failure, exempt, trial } = await verdictOn(suspect);
  expect([failure, exempt.states.size, trial.result!.deadLetters.length]).toEqual([undefined, 0, 3]);
});

test.each([
  [{ op: 'insert', before: null, after: 2 }, 1],
  [{ op: 'update', before: 2, after: 3 }, 1],
  [{ op: 'delete', before: 1n, after: null }, 1],
  [{ op: 'delete', before: 1, after: 1 }, 1],
  [{ op: 'update', before: null, after: 3, key: '7' }, 1],
  [{ op: 'update', before: 1, after: null }, 0],
])('a change must follow from the earlier ones: %o', (change, breaches) => {
  const first = { op: 'insert', key: 7, before: null, after: 1 };
  expect(addUp([first, { key: 7, ...change }]).breaches).toHaveLength(breaches);
});

test('changes that do not add up are found, though the last of each key is right', async () => {
  const spoilt = over((table) =>
    table
      .changes()
      .peek((change) => void (change.before = null))
      .sink('out', sink()),
  );
  expect(await failureOf(spoilt)).toMatch(/do not add up to a table.*comes when the key has 1.*in place/);
});

test("a table's function that keeps state, or throws on a passing value, is named", async () => {
  const counting = over((table) => {
    let calls = 0;
    table
      .mapValues(() => ++calls)
      .changes()
      .sink('out', sink());
  });
  expect(await failureOf(counting)).toMatch(
    /the table of sink "out".*outside the store.*"latest > mapValues"/,
  );
  const throwing = over((table) => table.aggregate('total', sum(notOne)));
  expect(await failureOf(throwing)).toMatch(/must take every value that the key passes through/);
});

test('a subtract that does not undo its combine is named', async () => {
  const parts = { zero: 0, init: (n: number) => n, combine: (a: number, b: number) => a + b };
  const suspect = over((table) =>
    table.aggregate('total', combiner({ ...parts, subtract: (total) => total })),
  );
  expect(await failureOf(suspect)).toMatch(/state "total".*subtract does not undo its combine, in "total"/);
});
