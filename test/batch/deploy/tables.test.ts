// Tables stay equal to their queries when the program changes.
import { count, max, sum } from 'leister';
import { describe, expect, test } from 'vitest';
import { deploys, range, sink, source } from '../deploys.ts';
import { changed, rows, tableOf } from '../tables.ts';

const bare = (from) => void tableOf(from);
const total = (table, name = 'total') =>
  table.aggregate(
    name,
    sum((v: number) => v),
  );
const summed = (from) => total(tableOf(from)).changes().sink('out', sink);
const told = ({ sinks }, from = 0, name = 'out') => changed(sinks[name].slice(from)).sort();

describe.each([{}, { workers: 3, chunkRowsMax: 2, batchBytes: 500, cacheBytes: 0 }])('with %o', (limits) => {
  function setUp() {
    const { run, sim } = deploys();
    return {
      sim,
      run: (build, given: any = [], options = {}) => run(build, given, { ...limits, ...options }),
    };
  }

  test('new operators are computed from a stored table in one commit', async () => {
    const { run, sim } = setUp();
    await run(bare, rows(Object.fromEntries(range(40).map((i) => [i, i % 4]))));
    const { txid } = await sim.world.store.head();
    const after = await run((from) => {
      const table = tableOf(from);
      const sizes = table.groupBy((v) => v).aggregate('sizes', count());
      total(table.join('joined', sizes, { on: (v) => v }).mapValues(({ right }) => right))
        .changes()
        .sink('out', sink);
    });
    expect(told(after)).toEqual(['null: null>400']);
    expect(after.said).toContain('"joined" is computed from "in-table" and "sizes", in one commit.');
    expect((await sim.world.store.head()).txid).toBe(txid + 1);
  });

  test('one that comes back catches up, deletions too', async () => {
    const job = (from) => tableOf(from).changes().sink('out', sink);
    const both = (from) => {
      const table = tableOf(from);
      table.changes().sink('out', sink);
      total(table.join('joined', table, { on: () => 'a' }).mapValues(({ left, right }) => left * right));
    };
    const { run } = setUp();
    await run(both, rows({ a: 1, b: 2, c: 4 }));
    await run(bare, rows({ a: 10, b: null, d: 8 }));
    expect(told(await run(job), 3)).toEqual(['a: 1>10', 'b: 2>null', 'd: null>8']);
    expect((await run(both)).state('total')).toEqual({ null: 220 });
  });

  test('a reset aggregate is computed again, and its changes() gives the difference', async () => {
    const job = (factor) => (from) =>
      tableOf(from)
        .groupBy((_, key) => key[0])
        .aggregate(
          'total',
          sum((v: number) => (v > 2 ? factor * v : v)),
        )
        .changes()
        .sink('out', sink);
    const { run } = setUp();
    await run(job(1), rows({ a: 1, b: 4 }));
    expect(told(await run(job(10), [], { reset: ['total'] }), 2)).toEqual(['b: 4>40']);
  });

  test('a reset table empties what follows it', async () => {
    const { run } = setUp();
    await run(summed, rows({ a: 1 }));
    expect(told(await run(summed, [], { reset: ['in-table'] }), 1)).toEqual(['null: 1>null']);
  });

  test('an added filter applies to all rows, and a changed one to each key at its next change', async () => {
    const filtered = (fn) => (from) => void total(tableOf(from).filter(fn));
    const { run } = setUp();
    await run((from) => void total(tableOf(from)), rows({ a: 1, b: 2, c: 4, d: 8 }));
    expect((await run(filtered((v) => v > 1))).state('total')).toEqual({ null: 14 });
    const after = await run(
      filtered((v) => v > 100),
      rows({ b: 3, c: null, e: 200 }),
    );
    expect(after.state('total')).toEqual({ null: 208 });
    expect(after.said).toContain("rebuild: ['total'] applies it to all");
  });

  test('a join whose sides have changed places is computed again', async () => {
    const job = (left, right, on) => (from) =>
      void tableOf(from, left).join('joined', tableOf(from, right), { on, type: 'left' });
    for (const on of [undefined, (_, key) => key]) {
      const { run } = setUp();
      await run(job('x', 'y', on), { x: rows({ a: 1, b: 2 }), y: rows({ b: 3, c: 4 }) });
      expect((await run(job('y', 'x', on))).state('joined')).toEqual({
        b: { left: 3, right: 2 },
        c: { left: 4, right: null },
      });
    }
  });

  test('a field that is added or comes back covers all rows', async () => {
    const job = (fields) => (from) => void tableOf(from).aggregate('all', fields);
    const [one, two] = [job({ n: count() }), job({ most: max((v: number) => v), n: count() })];
    const { run } = setUp();
    await run(one, rows({ a: 1, b: 9 }));
    expect((await run(two)).state('all')).toEqual({ null: { most: 9, n: 2 } });
    await run(one, rows({ b: null }));
    expect((await run(two)).state('all')).toEqual({ null: { most: 1, n: 1 } });
  });
});

describe('a changes()', () => {
  const branches =
    (...names) =>
    (from) => {
      const table = tableOf(from);
      for (const name of names)
        table
          .mapValues((v) => name + v)
          .changes()
          .sink(name, sink);
    };
  const shared =
    (...names) =>
    (from) => {
      const changes = tableOf(from).changes();
      for (const name of names) changes.sink(name, sink);
    };

  test('is known by what it feeds, not by its place', async () => {
    const { run } = deploys();
    await run(branches('x', 'y'), rows({ a: 1 }));
    await run(branches('z', 'y', 'x'), rows({ a: 2 }));
    const after = await run(branches('y', 'z'), rows({ a: 3 }));
    expect(changed(after.sinks.y)).toEqual(['a: null>y1', 'a: y1>y2', 'a: y2>y3']);
    expect(changed(after.sinks.z)).toEqual(['a: null>z1', 'a: z1>z2', 'a: z2>z3']);
    expect(changed((await run(branches('x'))).sinks.x)).toEqual(['a: null>x1', 'a: x1>x2', 'a: x2>x3']);
  });

  test('starts again when what it feeds is reset', async () => {
    const job = (from) =>
      void tableOf(from)
        .changes()
        .persistentAggregate(
          'net',
          sum(({ before, after }) => after - before),
        );
    const { run } = deploys();
    await run(job, rows({ a: 1, b: 2 }));
    expect((await run(job, [], { reset: ['net'] })).state('net')).toEqual({ null: 3 });
  });

  test('that is new finds a new bootstrap table full', async () => {
    const { run } = deploys();
    await run(bare, rows({ a: 1 }));
    const job = (from) => {
      const names = tableOf(() => from('names', { bootstrap: true }), 'names');
      tableOf(from)
        .changes()
        .stateQuery(names, ({ key }) => key)
        .map(({ value }) => value)
        .sink('out', sink);
    };
    expect((await run(job, { names: rows({ a: 'Ada' }) })).sinks.out).toEqual(['Ada']);
  });

  test('gives the difference when it follows another table', async () => {
    const job = (tableFrom) => (from) =>
      void tableFrom(tableOf(from))
        .changes()
        .persistentAggregate(
          'net',
          sum(({ before, after }) => after - before),
        );
    const { run } = deploys();
    await run(
      job((table) => table),
      rows({ a: 1, b: 2 }),
    );
    for (const tableFrom of [total, (table) => total(table, 'renamed'), (table) => table])
      expect((await run(job(tableFrom))).state('net')).toEqual({ null: 3 });
  });

  test('that is shared or merged cannot be replaced by that of another table', async () => {
    const merged = (name) => (from) => {
      const table = tableOf(from);
      table.changes().merge(total(table, name).changes()).sink('out', sink);
    };
    const first = deploys();
    await first.run(merged('old'), rows({ a: 1 }));
    await expect(first.run(merged('new'))).rejects.toThrow('"out" has had the rows of "old"');

    const second = deploys();
    await second.run(shared('x', 'y'), rows({ a: 1 }));
    const parted = (from) => {
      const table = tableOf(from);
      table.changes().sink('x', sink);
      total(table).changes().sink('y', sink);
    };
    await expect(second.run(parted)).rejects.toThrow('"y" has had the rows of "in-table"');
  });

  test('refuses to leave a sink short of rows, or to give it rows twice', async () => {
    const { run } = deploys();
    await run(shared('x', 'y'), rows({ a: 1 }));
    await expect(run(shared('x', 'y', 'z'))).rejects.toThrow(
      '"z" would miss the rows that "in-table" has already',
    );
    await expect(run(branches('x', 'y'))).rejects.toThrow('"y" has had the rows of "in-table"');
    await run(shared('x'), rows({ a: 2 }));
    await expect(run(shared('x', 'y'))).rejects.toThrow('"y" has had the rows');
    await expect(run(branches('x', 'y'))).rejects.toThrow('"y" has had the rows');
    expect(changed((await run(branches('x', 'y'), [], { reset: ['y'] })).sinks.y).at(-1)).toBe('a: null>y2');
  });

  test('that is merged with another of its table keeps its own memory when they change places', async () => {
    const [low, high] = [(t) => t.filter((v) => v < 5).changes(), (t) => t.filter((v) => v >= 5).changes()];
    const job = (first, second) => (from) => {
      const table = tableOf(from);
      first(table).merge(second(table)).sink('out', sink);
    };
    const { run } = deploys();
    await run(job(low, high), rows({ a: 1 }));
    expect(told(await run(job(high, low), rows({ a: 2 })), 1)).toEqual(['a: 1>2']);
  });
});

test('an operator may leave an aggregate in which rows wait, and gets them when it returns', async () => {
  const job = (isTimed) => (from) => {
    const timed = from()
      .eventTime((row) => row.v, { lag: 100 })
      .groupBy((row) => row.k);
    const tables = [tableOf(from, 'other'), timed.persistentAggregate('counts', count(), { ttl: 1000 })];
    total(tables[Number(isTimed)]).changes().sink('out', sink);
  };
  const { run } = deploys();
  await run(job(true), { in: rows({ a: 1, b: 2 }), other: rows({ c: 7 }) });
  expect(told(await run(job(false)))).toEqual(['null: null>7']);
  expect(told(await run(job(true), [], { drain: true }), 1)).toEqual(['null: 7>null', 'null: null>2']);
});

test('a table of a source that starts with a snapshot must start with it', async () => {
  const job =
    (...names) =>
    (from) => {
      const all = from('in', {}, { ...source, snapshots: true });
      for (const name of names) all.groupBy((row) => row.k).table(name);
    };
  const { run } = deploys();
  await run(job('a'), rows({ k: 1 }));
  await expect(run(job('a'), [], { reset: ['in'] })).rejects.toThrow(
    '"a" would keep the rows that are missing',
  );
  await expect(run(job('a'), [], { reset: ['a'] })).rejects.toThrow('"a" would lack the rows');
  await expect(run(job('a', 'b'))).rejects.toThrow(/"b" would lack .* reset: \['in', 'a', 'b'\]\./);
  expect(Object.keys((await run(job('a', 'b'), [], { reset: ['in', 'a', 'b'] })).state('b'))).toEqual(['k']);
  await run(job('a'));
  await expect(run(job('a', 'b'))).rejects.toThrow('"b" would lack');
});

test('a table that comes back warns of what it has missed', async () => {
  const { run } = deploys();
  await run(bare, rows({ a: 1 }));
  await run((from) => from().sink('out', sink), rows({ a: null }));
  expect((await run(bare)).said).toContain('"in-table" is back, and has missed whatever was read without it');
});

test('what a changes() has told is reset only with those that it has told', async () => {
  const { run } = deploys();
  await run(summed, rows({ a: 1 }));
  await expect(run(summed, [], { reset: ['total~changes'] })).rejects.toThrow("Use reset: ['out']");
});

test('a rewound source warns that its table keeps old keys', async () => {
  const { run } = deploys();
  await run(bare, rows({ a: 1 }));
  expect((await run(bare, [], { reset: ['in'] })).said).toContain('the table "in-table" keeps any key');
});

test("a table's dead letter is retried after the join that follows it has changed sides", async () => {
  const job = (isMended: boolean) => (from) => {
    const a = tableOf(from, 'a', { value: (row) => (isMended ? row.v : row.no.such), version: () => 1 });
    const b = tableOf(from, 'b');
    (isMended ? b : a).join('both', isMended ? a : b, { on: () => 'x' });
  };
  const { run } = deploys();
  await run(job(false), { a: rows({ x: 1 }), b: rows({ y: 2 }) }, { onError: 'dead-letter' });
  const { state, letters } = await run(job(true), {}, { retryDeadLetters: true });
  expect(letters).toEqual([]);
  expect(state('both')).toEqual({ y: { left: 2, right: 1 } });
});
