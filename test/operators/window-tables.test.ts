// Windows as tables, and a zone for each key.
import fc from 'fast-check';
import { count, countDistinct, session, sum, tumbling, tumblingCount } from 'leister';
import { describe, expect, test } from 'vitest';
import { Tree } from '../../src/stores/sqlite/tree/tree.ts';
import { at, byKey, deploys, range, sink, timed } from '../batch/deploys.ts';
import { rows, tableOf } from '../batch/tables.ts';
import * as scenario from './scenario.ts';

const hours = (from, keep?, kind = tumbling(10)) =>
  timed(from()).window(kind).table('hours', count(), { keep });
const told = (changes) =>
  changes.map(({ op, key, after }) => `${op} ${key} ${after?.value}${after?.final ? '!' : ''}`);

test('a window shows early, is corrected, and turns final', async () => {
  const job = (from) =>
    timed(from(), 20).window(tumbling(10)).table('hours', count()).changes().sink('out', sink);
  const { run } = deploys();
  await run(job, at('a@1 a@25'));
  await run(job, at('a@9'));
  const { sinks, state } = await run(job, at('a@30'));
  expect(told(sinks.out).sort()).toEqual([
    'insert a,0 1',
    'insert a,20 1',
    'insert a,30 1',
    'update a,0 2',
    'update a,0 2!',
  ]);
  expect(state('hours')['a,0']).toEqual({ start: 0, end: 10, value: 2, final: true });
});

test('sessions that merge delete the rows that they replace, and an array key is spread', async () => {
  const job = (from) =>
    from()
      .eventTime((row) => row.t, { lag: 99 })
      .groupBy((row) => [row.k, 1])
      .window(session(5))
      .table('visits', count())
      .changes()
      .sink('out', sink);
  const { run } = deploys();
  await run(job, at('a@3 a@11'));
  await run(job, at('a@7'));
  const { sinks } = await run(job, at('a@0'));
  expect(told(sinks.out.slice(2, 4)).sort()).toEqual(['delete a,1,11 undefined', 'update a,1,3 3']);
  expect(told(sinks.out.slice(4)).sort()).toEqual(['delete a,1,3 undefined', 'insert a,1,0 4']);
});

test('keys that spread alike are one group', async () => {
  for (const kind of [tumbling(10), session(10)]) {
    const job = (from) =>
      void from()
        .eventTime((row) => row.t, { lag: 0 })
        .groupBy((row) => row.k)
        .window(kind)
        .table('all', { n: count(), keys: countDistinct((row: any) => row.k) });
    const given = ['a', ['a'], 'a'].map((k) => ({ k, t: 0 }));
    const { state } = await deploys().run(job, given, { workers: 2, drain: true });
    expect(state('all')['a,0'].value).toEqual({ n: 3, keys: 2 });
  }
});

describe('keep', () => {
  const total = (table) =>
    table.aggregate(
      'total',
      sum(({ value }) => value),
    );

  test('forgets at end + keep, without a change, and what was added stays', async () => {
    const job = (from) => {
      const table = hours(from, 5);
      table.changes().sink('out', sink);
      total(table);
    };
    const { run } = deploys();
    expect(Object.keys((await run(job, at('a@1 a@2 a@14'))).state('hours'))).toEqual(['a,0', 'a,10']);
    expect(Object.keys((await run(job, at('a@15'))).state('hours'))).toEqual(['a,10']);
    // This one is opened, closed and due in one batch.
    const { sinks, state } = await run(job, at('a@21 a@99'));
    expect(Object.keys(state('hours'))).toEqual(['a,90']);
    expect(state('total')).toEqual({ null: 6 });
    expect(
      told(sinks.out)
        .filter((text) => /!|delete/.test(text))
        .sort(),
    ).toEqual(['insert a,0 2!', 'insert a,20 1!', 'update a,10 2!']);
  });

  test('bounds every state, joins included', async () => {
    const job = (from) => {
      const rows = from().eventTime((row) => row.t, { lag: 0 });
      const [counts, all] = [byKey(rows), rows].map((one, i) =>
        one.window(tumbling(10)).table(`t${i}`, count(), { keep: 10 }),
      );
      const shares = counts.join('shares', all, { on: ({ start }) => [null, start] });
      shares.join('both', counts).changes().sink('out', sink);
      total(shares.mapValues(({ left }) => left));
    };
    const sizes = [];
    for (const length of [100, 1000]) {
      const { run, sim } = deploys();
      const { state, sinks } = await run(
        job,
        range(length).map((t) => ({ k: t % 3, t })),
        { workers: 2, batchSize: 37, overlap: true },
      );
      expect(state('total')).toEqual({ null: length });
      expect(sinks.out.filter(({ op }) => op === 'delete')).toEqual([]);
      const sizeOf = (tree: Tree) => {
        let lines = 0;
        for (const line = tree.scan(); line.next();) lines++;
        return [tree.name, lines];
      };
      const trees = Tree.allOf((sim.world.store as any).file);
      sizes.push(trees.filter(({ hasKeys }) => hasKeys).map(sizeOf));
    }
    expect(sizes[1]).toEqual(sizes[0]);
  });

  test('of the right side leaves the pairs as they are', async () => {
    const job = (from) =>
      void tableOf(from, 'kids').join('joined', hours(from, 0), { on: (start) => ['a', start] });
    const { run } = deploys();
    await run(job, { in: at('a@1'), kids: rows({ x: 0 }) });
    await run(job, at('a@10'));
    const { state } = await run(job, { kids: rows({ y: 0 }) });
    expect(state('joined')).toEqual({ x: { left: 0, right: { start: 0, end: 10, value: 1, final: true } } });
  });

  test('may be added or changed later', async () => {
    const { run } = deploys();
    const keys = async (keep, given = []) =>
      Object.keys((await run((from) => void hours(from, keep), given)).state('hours'));
    expect(await keys(undefined, at('a@1 a@11 a@21 a@31'))).toHaveLength(4);
    expect(await keys(20)).toEqual(['a,10', 'a,20', 'a,30']);
    expect(await keys(0)).toEqual(['a,30']);
  });

  test('refuses what would miss forgotten windows, or count them twice', async () => {
    const [bare, summed] = [(from) => void hours(from, 0), (from) => void total(hours(from, 0))];
    const { run } = deploys();
    await run(bare, at('a@1'));
    await run(summed, at('a@11'));
    const more = (from) => total(hours(from, 0)).changes().sink('out', sink);
    expect((await run(more)).sinks.out.at(-1).after).toBe(2);
    await expect(run(summed, [], { reset: ['total'] })).rejects.toThrow(
      /Cannot compute "total" from "hours".*rebuild: \['total'\]/,
    );
    await expect(run(summed, [], { reset: ['in', 'hours'] })).rejects.toThrow(
      "Add rebuild: ['total'], or reset: ['total']",
    );
    expect((await run(summed, [], { reset: ['in', 'hours', 'total'] })).state('total')).toEqual({ null: 2 });
  });

  test('leaves the letter of a window that is forgotten', async () => {
    const job = (fn) => (from) => void total(hours(from, 0).mapValues(fn));
    const { run } = deploys();
    await run(
      job((window) => window.no.such),
      at('a@1 a@11'),
      { onError: 'dead-letter' },
    );
    const { letters, state } = await run(
      job((window) => window),
      [],
      { retryDeadLetters: true },
    );
    expect([letters.length, state('total')]).toEqual([1, { null: 1 }]);
  });
});

test('a window table may not move past rows that wait', async () => {
  const job = (isBehind) => (from) => {
    const rows = from().eventTime((row) => row.t, { lag: 5 });
    const firsts = byKey(rows).dedupe('firsts', { ttl: 1 });
    byKey(isBehind ? firsts : rows)
      .window(tumbling(10))
      .table('hours', count());
  };
  for (const [isBehind, harm] of [
    [true, 'would never reach "hours"'],
    [false, 'would reach "hours" a second time'],
  ] as const) {
    const { run } = deploys();
    await run(job(isBehind), at('a@1'));
    await expect(run(job(!isBehind))).rejects.toThrow(harm);
  }
});

test.each([
  [(from) => hours(from, undefined, tumblingCount(2) as any), 'needs windows in time'],
  [(from) => hours(from, 'soon'), 'The keep of "hours"'],
  [(from) => byKey(from()).window(tumbling(1)).table('t', count()), 'needs rows with a time'],
  [(from) => hours(from, undefined, tumbling('day', { zone: async () => 'UTC' } as any)), 'is async'],
])('%s is refused', async (job, message) => {
  await expect(deploys().run((from) => void job(from))).rejects.toThrow(message);
});

describe('a zone for each key', () => {
  const ZONES = ['America/New_York', 'Asia/Kathmandu', 'Australia/Lord_Howe', 'UTC'];
  const HOUR = 3_600_000;

  test('gives each key the days of its own calendar', async () => {
    // Clocks change in New York on 10 March, and on Lord Howe Island on 7 April.
    const times = fc.tuple(fc.constantFrom(Date.UTC(2024, 2, 9), Date.UTC(2024, 3, 5)), fc.nat(300));
    const row = fc
      .tuple(fc.nat(3), times)
      .map(([key, [from, quarters]]) => ({ key, time: from + (quarters * HOUR) / 4 }));
    const dayOf = (key, time) =>
      `${key} ${new Date(time).toLocaleDateString('sv', { timeZone: ZONES[key] })}`;
    await fc.assert(
      fc.asyncProperty(
        fc.array(row, { minLength: 1, maxLength: 40, size: 'max' }),
        scenario.settings,
        async (given, options) => {
          const { out } = await scenario.run([given], options, (all) =>
            scenario
              .byKey(all, 1000 * HOUR)
              .window(tumbling('day', { zone: (key) => ZONES[key] }))
              .aggregate('days', count()),
          );
          const expected = new Map();
          for (const { key, time } of given)
            expected.set(dayOf(key, time), (expected.get(dayOf(key, time)) ?? 0) + 1);
          expect(out.map(({ key, start, value }) => [dayOf(key, start), value]).sort()).toEqual(
            [...expected].sort(),
          );
          for (const { key, start, end } of out) {
            expect([dayOf(key, start - 1), dayOf(key, end)]).not.toContain(dayOf(key, start));
            expect(dayOf(key, end - 1)).toBe(dayOf(key, start));
          }
        },
      ),
      { ...scenario.RUNS, numRuns: scenario.RUNS.numRuns / 2 },
    );
  });

  test.each([false, true])(
    'that changes may not replace a window of a table (closed: %s)',
    async (isClosed) => {
      const job = (zone) => (from) => void hours(from, undefined, tumbling('month', { zone: () => zone }));
      const { run } = deploys();
      // London's February of 1968 starts with that of UTC, and ends an hour sooner.
      const [start, end] = [Date.UTC(1968, 1, 1), Date.UTC(1968, 2, 1)];
      const time = isClosed ? end - HOUR / 2 : start;
      await run(job('Europe/London'), [
        { k: 'a', t: start },
        { k: 'b', t: time },
      ]);
      await expect(run(job('UTC'), [{ k: 'a', t: time }])).rejects.toThrow(
        'The zone of the key "a" has changed',
      );
    },
  );

  test.each(['Mars/Olympus', undefined, 'local', 'BST'])(
    '%s is the error of its row, which a retry mends',
    async (zone) => {
      const job = (other) => (from) =>
        void hours(from, undefined, tumbling('day', { zone: (key) => (key === 'a' ? 'UTC' : other) }));
      await expect(deploys().run(job(zone), at('b@1'))).rejects.toThrow(
        /The zone .* of the key 'b' is not known/,
      );
      const { run } = deploys();
      await run(job(zone), at('b@1 a@2'), { onError: 'dead-letter' });
      const { state } = await run(job('Etc/GMT-1'), [], { retryDeadLetters: true });
      expect(Object.keys(state('hours'))).toEqual(['a,0', `b,${-HOUR}`]);
    },
  );
});
