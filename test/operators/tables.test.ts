// What each table operator means. test/batch/deploy/tables.test.ts has changes of program.
import { combiner, count, last, max, pipeline, reducer, sum, topK } from 'leister';
import { describe, expect, test } from 'vitest';
import { planOf } from '../../src/pipeline/planner.ts';
import { deploys, sink, source } from '../batch/deploys.ts';
import { changed, rows, tableOf } from '../batch/tables.ts';

const ASIDE = { onError: 'dead-letter' } as const;
const RETRY = { ...ASIDE, retryDeadLetters: true };

describe('table', () => {
  const versioned = (from) => void tableOf(from, 'in', { version: (row) => row.at });

  test('gives one net change for each key and commit, and none for a value that ends as it began', async () => {
    const job = (from) => tableOf(from).changes().sink('out', sink);
    const { run } = deploys();
    await run(job, rows({ a: 1, b: 1, c: 1 }));
    const { sinks, state } = await run(job, [
      ...rows({ a: 2, b: 2, c: 2, d: 2 }),
      ...rows({ a: 3, b: 1, c: null, d: null }),
    ]);
    expect(state('in-table')).toEqual({ a: 3, b: 1 });
    expect(sinks.out.slice(3)).toEqual([
      { op: 'update', key: 'a', before: 1, after: 3 },
      { op: 'delete', key: 'c', before: 1, after: null },
    ]);
  });

  test.each(['value', 'version'])('sets a row aside as it was before its %s changed it', async (option) => {
    const spoil = (row) => {
      row.v = 'spoilt';
      throw new Error('no');
    };
    const job = (from) => void tableOf(from, 'in', { version: () => 1, [option]: spoil });
    const { letters } = await deploys().run(job, rows({ a: 1 }), ASIDE);
    expect(letters).toEqual([['error', { k: 'a', v: 1 }]]);
  });

  test.each([
    ['the highest', [1, 'old'], [2n, 'new'], 'new'],
    ['a later deletion', [1, 'old'], [2, null], undefined],
    ['a row after a deletion', [1, null], [2, 'new'], 'new'],
    ['a deletion in a tie', [1, 'z'], [1n, null], undefined],
    ['the greater text in a tie', [1, 10], [1, 9], 9],
    ['the later date', [new Date(5), 'old'], [new Date(6), 'new'], 'new'],
    ['the higher array', [[1, 'b'], 'old'], [[1, 'b', 0], 'new'], 'new'],
  ])('by version, %s wins in either order', async (_, first, second, expected) => {
    for (const order of [
      [first, second],
      [second, first],
    ]) {
      const { run } = deploys();
      const [one, other] = order.map(([at, v]) => [{ k: 'a', v, at }]);
      await run(versioned, one);
      expect((await run(versioned, other)).state('in-table').a).toBe(expected);
    }
  });

  test.each([
    [{ k: 'a', at: 1 }, 'is undefined. Check the name of the field; to delete a key, give null.'],
    [{ k: 'a', v: 1, at: '9' }, "As text, '9' would outrank '10'"],
    [{ k: 'a', v: 1, at: NaN }, 'The version of "in-table" is NaN'],
    [{ k: 'a', v: 1, at: new Date('?') }, 'The version of "in-table" is Invalid Date'],
  ])('%o is an error', async (row, message) => {
    await expect(deploys().run(versioned, [row])).rejects.toThrow(message);
  });
});

test('a null from mapValues or an aggregator is a value', async () => {
  const { sinks, state } = await deploys().run(
    (from) => {
      const nulls = tableOf(from).mapValues(() => null);
      nulls.changes().sink('out', sink);
      nulls.aggregate(
        'most',
        max((value) => value),
      );
      nulls.join('both', nulls);
    },
    rows({ a: 1 }),
  );
  expect(sinks.out).toEqual([{ op: 'insert', key: 'a', before: null, after: null }]);
  expect(state('most')).toEqual({ null: null });
  expect(state('both')).toEqual({ a: { left: null, right: null } });
});

test("on's null matches nothing, not even the key null", async () => {
  const { state } = await deploys().run(
    (from) => {
      const table = tableOf(from);
      table.join('joined', table.aggregate('all', count()), { on: () => null, type: 'left' });
    },
    rows({ a: 1 }),
  );
  expect(state('joined')).toEqual({ a: { left: 1, right: null } });
});

test.each([1, 3])('rows move while their parents change, on %i workers', async (workers) => {
  const job = (from) =>
    tableOf(from, 'kids')
      .join('joined', tableOf(from, 'parents'), { on: (parent) => parent })
      .mapValues(({ right }) => right)
      .changes()
      .sink('out', sink);
  const { run } = deploys();
  const options = { workers, pageRows: 2 };
  await run(
    job,
    { kids: rows({ a: 'p', b: 'p', c: 'p', d: 'q', e: 'p', f: 'p' }), parents: rows({ p: 'P', q: 'Q' }) },
    options,
  );
  const { state } = await run(
    job,
    { kids: rows({ a: 'q', b: null, d: 'p', e: 'r' }), parents: rows({ p: 'P2', q: 'Q2' }) },
    options,
  );
  expect(state('joined')).toEqual({
    a: { left: 'q', right: 'Q2' },
    c: { left: 'p', right: 'P2' },
    d: { left: 'p', right: 'P2' },
    f: { left: 'p', right: 'P2' },
  });
});

test('a persistentAggregate is a table beside its newValues(), and expiry deletes', async () => {
  const job = (from) => {
    const sums = from()
      .groupBy((row) => row.k)
      .persistentAggregate(
        'sums',
        sum((row) => row.v),
        { ttl: '1h' },
      );
    sums.newValues().sink('values', sink);
    sums
      .aggregate(
        'total',
        sum((value) => value),
      )
      .changes()
      .sink('out', sink);
  };
  const { run, sim } = deploys();
  await run(job, rows({ a: 1, b: 2 }));
  await run(job, rows({ a: 4 }));
  sim.advanceClock(2 * 3_600_000);
  const { sinks } = await run(job);
  expect(sinks.out.map(({ after }) => after)).toEqual([3, 7, null]);
  expect(sinks.values).toEqual([
    { key: 'a', value: 1 },
    { key: 'b', value: 2 },
    { key: 'a', value: 5 },
  ]);
});

test('stateQuery reads every named table', async () => {
  const { sinks } = await deploys().run(
    (from) => {
      const table = tableOf(from, 'in');
      const named = {
        table,
        top: table
          .groupBy(() => 'a')
          .aggregate(
            'top',
            topK(1, (v) => v),
          ),
        pairs: table.join('pairs', table),
      };
      for (const [name, one] of Object.entries(named))
        table
          .changes()
          .stateQuery(one, ({ key }) => key)
          .map(({ value }) => value)
          .sink(`${name}-out`, sink);
    },
    rows({ a: 1, b: 2 }),
  );
  expect(sinks).toEqual({
    'table-out': [1, 2],
    'top-out': [[2], undefined],
    'pairs-out': [
      { left: 1, right: 1 },
      { left: 2, right: 2 },
    ],
  });
});

describe('a value that throws', () => {
  const total = (value) => sum(value);
  const places = {
    value: (from, check) =>
      tableOf(from, 'in', { value: (row) => row.v && check(row.v) }).aggregate(
        'total',
        total((v) => v),
      ),
    'a versioned value': (from, check) =>
      tableOf(from, 'in', { value: (row) => row.v && check(row.v), version: (row) => row.at }).aggregate(
        'total',
        total((v) => v),
      ),
    filter: (from, check) =>
      tableOf(from)
        .filter(check)
        .aggregate(
          'total',
          total((v) => v),
        ),
    mapValues: (from, check) =>
      tableOf(from)
        .mapValues(check)
        .aggregate(
          'total',
          total((v) => v),
        ),
    groupBy: (from, check) =>
      tableOf(from)
        .groupBy((v) => (check(v), null))
        .aggregate(
          'total',
          total((v) => v),
        ),
    sum: (from, check) => tableOf(from).aggregate('total', total(check)),
    combine: (from, check) =>
      tableOf(from).aggregate(
        'total',
        combiner({
          zero: 0,
          init: (v: number) => v,
          combine: (a, b) => a + check(b),
          subtract: (a, b) => a - b,
        }),
      ),
    on: (from, check) => {
      const table = tableOf(from);
      table.join('joined', table, { on: (v, key) => (check(v), key) }).aggregate(
        'total',
        total(({ left }) => left),
      );
    },
  };

  test.each(Object.keys(places))('in %s is absent, and a retry takes the current value', async (place) => {
    let isFixed = false;
    const check = (value) => {
      if (value >= 100 && !isFixed) throw new Error('too much');
      return value;
    };
    const job = (from) => void places[place](from, check);
    const { run } = deploys();
    const step = async (at, values, options = ASIDE) => {
      const { state, letters } = await run(
        job,
        rows(values).map((row) => ({ ...row, at })),
        { ...options, workers: 2 },
      );
      return [state('total').null, letters.length];
    };
    expect(await step(1, { a: 1, b: 2, c: 4, d: 8, e: 16 })).toEqual([31, 0]);
    expect(await step(2, { a: 100, b: 200, c: 400, d: 800 })).toEqual([16, 4]);
    expect(await step(3, { b: 32, c: null, d: 1600 })).toEqual([48, 5]);
    expect((await step(4, {}, RETRY))[0]).toBe(48);
    isFixed = true;
    expect(await step(5, {}, RETRY)).toEqual([100 + 32 + 1600 + 16, 0]);
    expect(await step(6, { a: null, d: 1 })).toEqual([32 + 1 + 16, 0]);
  });

  test('stops the run by default, naming its key', async () => {
    const job = (from) =>
      void tableOf(from)
        .mapValues((v) => v.x.y)
        .aggregate('n', count());
    await expect(deploys().run(job, rows({ a: 1 }))).rejects.toThrow(
      `in-table > mapValues failed on the row { key: 'a', value: 1 } from in-table, key "a"`,
    );
  });

  test('in subtract always stops it', async () => {
    const subtract = () => {
      throw new Error('no');
    };
    const job = (from) =>
      void tableOf(from).aggregate(
        'n',
        combiner({ zero: 0, init: () => 1, combine: (a, b) => a + b, subtract }),
      );
    const { run } = deploys();
    await run(job, rows({ a: 1, b: 1 }), ASIDE);
    await expect(run(job, rows({ a: null }), ASIDE)).rejects.toThrow('cannot be set aside');
  });

  test('or cannot be stored is deleted from changes()', async () => {
    const job = (from) =>
      tableOf(from)
        .mapValues((v) => (v > 1 ? Symbol() : v))
        .changes()
        .sink('out', sink);
    const { run } = deploys();
    await run(job, rows({ a: 1 }), ASIDE);
    expect(changed((await run(job, rows({ a: 2 }), ASIDE)).sinks.out)).toEqual(['a: null>1', 'a: 1>null']);
  });

  test('after changes() is retried only while its key has not changed again', async () => {
    const job = (limit) => (from) =>
      tableOf(from)
        .changes()
        .map((change) => ({ ...change }))
        .filter(({ after }) => after < limit || after.x.y)
        .sink('out', sink);
    const { run } = deploys();
    await run(job(10), rows({ a: 10, b: 20 }), ASIDE);
    await run(job(10), rows({ b: 2 }), RETRY);
    const { sinks, letters, said } = await run(job(99), [], { ...RETRY, workers: 2 });
    expect(changed(sinks.out)).toEqual(['b: 20>2', 'a: null>10']);
    expect(letters).toEqual([['error', { op: 'insert', key: 'b', before: null, after: 20 }]]);
    expect(said).toContain('stay as they are where their key has changed again');
  });

  test('before a table without a version brings a warning when it is retried', async () => {
    const job = (fn) => (from) => void tableOf(() => from().map(fn));
    const { run } = deploys();
    await run(
      job((row) => row.x.y),
      rows({ a: 1 }),
      ASIDE,
    );
    expect(
      (
        await run(
          job((row) => row),
          [],
          RETRY,
        )
      ).said,
    ).toContain('replace newer values in "in-table"');
  });
});

test.each([
  [(t) => t.aggregate('a', last()), 'is last, which does not work on a table'],
  [(t) => t.aggregate('a', { r: reducer({ init: 0, reduce: (a) => a }) }), 'The field "r" of "a" is reducer'],
  [(t) => t.groupBy(() => 1), "A table's groupBy leads nowhere"],
  [(t) => t.filter(async () => true), 'is async'],
  [(t) => t.mapValues('x'), 'must be a function'],
  [(t) => t.join('j', t, { on: (v) => v, type: 'outer' }), "cannot be 'outer' with on"],
  [(t) => t.join('j', t, { within: 1 }), 'within'],
  [(t) => t.join('j', t.changes()), 'takes a table as its other side'],
  [(t) => t.join(t), 'takes a name as its first argument'],
  [(t) => t.changes().stateQuery(t.filter(Boolean), () => 1), 'Look up "in-table" itself'],
  [
    (t) =>
      t
        .changes()
        .groupBy(() => 1)
        .table('b', { versions: () => 1 }),
    'version',
  ],
])('%s is refused', (build, message) => {
  expect(() => planOf(pipeline('job', (p) => void build(tableOf((name) => p.source(name, source)))))).toThrow(
    message,
  );
});
