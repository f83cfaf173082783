import { count, sum, tumbling } from 'leister';
import { describe, expect, test } from 'vitest';
import { at, byKey, deploys, NOW, passes, range, shown, sink, source, timed, windows } from '../deploys.ts';

const counts = (rows) => byKey(rows).persistentAggregate('counts', count());
const times = (rows, factor = 1) =>
  byKey(rows).persistentAggregate(
    'times',
    sum((row: any) => factor * row.t),
  );
const tens = (rows, size = 10) => rows.window(tumbling(size)).aggregate('tens', count());
const dump = async ({ world }) => [
  (await world.store.head()).txid,
  await world.store.catalog(),
  await world.store.partitions(),
];

test('a new state gets the old rows, once for each tag, and nothing else gets one again', async () => {
  const { run } = deploys();
  const before = (from) => {
    const rows = from();
    counts(rows);
    rows.sink('out', sink);
    return rows;
  };
  const after = (factor) => (from) => times(before(from), factor);
  await run(before, at('a@1 b@2 a@3'));
  const first = await run(after(1), at('a@10'), { rebuild: ['times'] });
  expect([first.state('counts'), first.state('times')]).toEqual([
    { a: 3, b: 1 },
    { a: 14, b: 2 },
  ]);
  expect(first.said).toContain('Rebuilding "times" from 3 rows of "in".');

  const again = await run(after(2), at('b@1'), { rebuild: ['times'] });
  expect(again.state('times')).toEqual({ a: 14, b: 4 });
  expect(again.said).toContain("To do it again, use rebuild: ['times@2'].");
  const tagged = await run(after(2), [], { rebuild: ['times', 'times@2'] });
  expect(tagged.state('times')).toEqual({ a: 28, b: 6 });
  expect(shown(tagged.sinks.out)).toBe('a@1 b@2 a@3 a@10 b@1');
});

test('on a new state it has nothing to do, then or at the next start', async () => {
  const { run } = deploys();
  const program = (from) => from().sink('out', sink);
  await run(program, at('a@1'), { rebuild: ['out'] });
  expect(shown((await run(program, at('a@2'), { rebuild: ['out'] })).sinks.out)).toBe('a@1 a@2');
});

test('a step upstream is computed again in scratch space, and keeps what it holds', async () => {
  const { run } = deploys();
  const unique = (from) => timed(from(), 5).dedupe('seen', { ttl: 100 });
  await run((from) => counts(unique(from)), at('a@1 a@2 b@3 c@20 d@21'));
  const both = (from) => {
    const rows = unique(from);
    counts(rows);
    times(rows);
  };
  const { state, said } = await run(both, at('a@22 e@40'), { rebuild: ['times'] });
  expect([state('counts'), state('times')]).toEqual([
    { a: 1, b: 1, c: 1, d: 1 },
    { a: 1, b: 3, c: 20, d: 21 },
  ]);
  expect(said).not.toContain('WARNING');
});

test('a step upstream that was added later is named', async () => {
  const { run } = deploys();
  const unique = (from) => timed(from()).dedupe('seen', { ttl: 100 });
  await run((from) => counts(from()), at('a@1'));
  await run((from) => counts(unique(from)), at('b@2 c@3'));
  const { said } = await run((from) => counts(unique(from)), [], { rebuild: ['counts'] });
  expect(said).toContain('WARNING: the rebuild went through "seen"');
});

describe('a sink behind a window', () => {
  const program = (size, lag) => (from) => tens(timed(from(), lag), size).sink('out', sink);

  test.each([0, 8, 30])('gets each window once, also when the lag becomes %i', async (lag) => {
    const { run } = deploys();
    await run(program(10, 8), at('a@1 a@12 a@25'));
    const { sinks } = await run(program(10, lag), at('a@26'), { rebuild: ['tens'], drain: true });
    expect(windows(sinks.out)).toEqual(['a[0,10)=1', 'a[10,20)=1', 'a[20,30)=2']);
  });

  test('gets none again after a drain, and all of another size if it is named', async () => {
    const { run } = deploys();
    await run(program(10, 8), at('a@1 a@12'), { drain: true });
    const same = await run(program(10, 8), [], { rebuild: ['tens'], drain: true });
    expect(windows(same.sinks.out)).toEqual(['a[0,10)=1', 'a[10,20)=1']);
    await expect(run(program(20, 8))).rejects.toThrow("run with rebuild: ['tens@2']");
    const wider = await run(program(20, 8), [], { rebuild: ['tens@2', 'out'] });
    expect(windows(wider.sinks.out.slice(2))).toEqual(['a[0,20)=2']);
  });
});

describe('a sink behind rows that wait', () => {
  const rows = at('a@1 b@10 c@12');
  const ordered = (order) => (from) =>
    timed(from(), 5).statefulBolt('pass', passes, { order }).sink('out', sink);
  const plain = (from) => from().sink('out', sink);
  const unique = (from) => timed(from(), 5).dedupe('pass', { ttl: 100 }).sink('out', sink);

  test.each([
    ['a dedupe is put before it', plain, unique, /would get the latest a second time/],
    ['a bolt begins to wait', ordered('arrival'), ordered('eventTime'), /would get the latest a second time/],
    [
      'a bolt ceases to wait',
      ordered('eventTime'),
      ordered('arrival'),
      /2 rows waiting .* would never reach "out"/,
    ],
  ])('gets each row once, or the rebuild is refused, when %s', async (_, before, after, message) => {
    const { run } = deploys();
    await run(before, rows);
    await expect(run(after, [], { rebuild: ['pass'] })).rejects.toThrow(message);
    await run(after, at('d@30 e@40'));
    const { sinks } = await run(after, [], { rebuild: ['pass'], drain: true });
    expect(sinks.out.map(({ k }) => k).sort()).toEqual(['a', 'b', 'c', 'd', 'e']);
  });

  test('is named if more rows wait after the rebuild than before', async () => {
    const { run } = deploys();
    await run(ordered('arrival'), rows);
    await run(ordered('eventTime'));
    expect((await run(ordered('eventTime'), [], { rebuild: ['pass'] })).said).toContain('holds 2 more rows');
  });
});

test('what a rebuild cannot repeat is named', async () => {
  const { run } = deploys();
  const program = (size, source) => (from) => {
    const prices = counts(from('prices', { bootstrap: true }));
    const priced = from(source)
      .eventTime((row) => row.t, { lag: 0 })
      .stateQuery(prices, (row) => row.k);
    tens(
      priced.groupBy(({ row }) => row.k),
      size,
    ).sink('out', sink);
  };
  await run(program(10, 'in'), { in: at('a@1'), prices: at('a@1') });
  const { said } = await run(program(20, 'other'), { other: at('a@2') }, { rebuild: ['tens'] });
  for (const words of [
    'look up "counts" as it is now',
    'lacks the rows of "in"',
    'may overlap those that it has had',
  ])
    expect(said).toContain(words);
});

test('a row that was from the future stays aside once its time has come', async () => {
  const { run, sim } = deploys();
  const program = (from) => times(from().eventTime((row) => row.t, { lag: 0, maxAhead: 10 }));
  await run(
    program,
    [1, NOW + 500, 10].map((t) => ({ k: 'a', t })),
  );
  sim.advanceClock(1000);
  const { state, letters } = await run(program, [], { rebuild: ['times'] });
  expect([state('times'), letters.map(([reason]) => reason)]).toEqual([{ a: 11 }, ['future']]);
});

test('rows that only seemed to be from the future count once their time is mended', async () => {
  const { run } = deploys();
  const program = (unit) => (from) =>
    times(from().eventTime((row) => row.t * unit, { lag: 0, maxAhead: 10 }));
  await run(program(NOW), at('a@2 a@3'));
  const { state, letters } = await run(program(1), [], { rebuild: ['times'] });
  expect([state('times'), letters]).toEqual([{ a: 5 }, []]);
});

test('a state that is back says what it lacks', async () => {
  const { run } = deploys();
  await run((from) => counts(from()), at('a@1'));
  await run((from) => times(from()), at('a@2'));
  expect((await run((from) => counts(from()))).said).toMatch(/"counts" is back.*rebuild: \['counts'\]/);
});

test('a new eventTime goes on from its old rows', async () => {
  const { run } = deploys();
  await run((from) => counts(from()), at('a@1 a@15'));
  const program = (from) => {
    const rows = from();
    counts(rows);
    tens(timed(rows)).sink('out', sink);
  };
  const { sinks, letters } = await run(program, at('a@14 a@30'), { rebuild: ['tens'] });
  expect(windows(sinks.out)).toEqual(['a[10,20)=1']);
  expect(letters).toEqual([['late', { k: 'a', t: 14 }]]);
});

describe('tables', () => {
  const latest = (from, given?) => byKey(from('in', {}, given)).table('latest', { value: (row) => row.t });
  const total = (table, factor) =>
    table.aggregate(
      'total',
      sum((t: number) => factor * t),
    );

  test('changes() gives the difference between old and new', async () => {
    const { run } = deploys();
    const program = (least) => (from) =>
      times(from().filter((row) => row.t >= least))
        .changes()
        .sink('out', sink);
    await run(program(0), at('a@1 b@5 c@1 c@5'));
    const { sinks } = await run(program(2), [], { rebuild: ['times'] });
    expect(sinks.out.slice(3).sort((a, b) => a.key.localeCompare(b.key))).toEqual([
      { op: 'delete', key: 'a', before: 1, after: null },
      { op: 'update', key: 'c', before: 6, after: 5 },
    ]);
  });

  test('an operator is computed from the stored table, so its source need not give a row again', async () => {
    const { run } = deploys();
    const once = { ...source, snapshots: true };
    await run((from) => total(latest(from, once), 1), at('a@1 b@2 a@3'));
    const { state, said } = await run((from) => total(latest(from, once), 10), at('b@4'), {
      rebuild: ['total'],
    });
    expect(state('total')).toEqual({ null: 70 });
    expect(said).toContain('from the table "latest"');
  });

  test('an operator after forgotten windows is computed from the input', async () => {
    const { run } = deploys();
    const hours = (from) => timed(from()).window(tumbling(10)).table('hours', count(), { keep: 0 });
    await run(hours, at('a@1 a@2 a@15 a@31'));
    const summed = (from) =>
      hours(from).aggregate(
        'total',
        sum((window: any) => window.value),
      );
    await expect(run(summed)).rejects.toThrow("rebuild: ['total']");
    expect((await run(summed, at('a@45'), { rebuild: ['total'] })).state('total')).toEqual({ null: 5 });
  });

  test('a shorter keep deletes nothing in the target', async () => {
    const { run } = deploys();
    const program = (keep) => (from) =>
      timed(from()).window(tumbling(10)).table('hours', count(), { keep }).changes().sink('out', sink);
    const before = await run(program(100), at('a@1 a@15 a@31'));
    const after = await run(program(0), [], { rebuild: ['hours'] });
    expect(after.sinks.out).toEqual(before.sinks.out);
    expect(Object.keys(after.state('hours'))).toEqual(['a,30']);
  });
});

describe('dead letters', () => {
  const program =
    (isMended, more = (rows) => rows) =>
    (from) => {
      const rows = from().map((row) => {
        if (row.k === 'b' && !isMended) throw new Error('no');
        return row;
      });
      counts(rows);
      times(more(rows));
    };
  const settings = { onError: 'dead-letter' } as const;

  test('a row that the rebuild has counted is retried only for the rest', async () => {
    const { run } = deploys();
    await run(program(false), at('a@1 b@2'), settings);
    const rebuilt = await run(program(true), [], { rebuild: ['times'] });
    expect([rebuilt.state('counts'), rebuilt.state('times')]).toEqual([{ a: 1 }, { a: 1, b: 2 }]);
    const { state, letters } = await run(program(true), [], { retryDeadLetters: true });
    expect([state('counts'), state('times'), letters]).toEqual([{ a: 1, b: 1 }, { a: 1, b: 2 }, []]);
  });

  test('a row that only the rebuild has set aside is retried only for it', async () => {
    const { run } = deploys();
    await run(program(true), at('a@1 b@2'));
    const rebuilt = await run(program(false), [], { ...settings, rebuild: ['times'] });
    expect(rebuilt.said).toContain('the rebuild has set 1 more row aside');
    const { state } = await run(program(true), [], { retryDeadLetters: true });
    expect([state('counts'), state('times')]).toEqual([
      { a: 1, b: 1 },
      { a: 1, b: 2 },
    ]);
  });

  test('one that fails again stays one letter, and goes when all that lacked its row have it', async () => {
    const { run } = deploys();
    await run(program(false), at('a@1 b@2'), settings);
    expect((await run(program(false), [], { ...settings, rebuild: ['times'] })).letters).toHaveLength(1);
    const { state, letters } = await run(program(true), [], { rebuild: ['in'], retryDeadLetters: true });
    expect([state('counts'), state('times'), letters]).toEqual([{ a: 1, b: 1 }, { a: 1, b: 2 }, []]);
  });

  test('one whose row a sink never gets stays, and is named', async () => {
    const { run } = deploys();
    const bolt = (isMended) => (from) =>
      byKey(from())
        .statefulBolt('bill', () => ({
          execute: (row, { emit }) => emit(row.k === 'b' && !isMended ? row.no.field : row),
        }))
        .sink('out', sink);
    await run(bolt(false), at('a@1 b@2'), settings);
    const { said, letters, sinks } = await run(bolt(true), [], { rebuild: ['bill'], retryDeadLetters: true });
    expect([shown(sinks.out), letters]).toEqual(['a@1', [['error', { k: 'b', t: 2 }]]]);
    expect(said).toContain('WARNING: "out" does not get');
  });

  test('one whose retry would pass a step that stays is to be retried first', async () => {
    const { run, sim } = deploys();
    const unique = (rows) => byKey(rows).dedupe('seen', { ttl: 100 });
    await run(program(false, unique), at('a@1 b@2'), settings);
    const before = await dump(sim);
    await expect(run(program(true, unique), [], { rebuild: ['times'] })).rejects.toThrow(
      /row from in:2 .* First run with retryDeadLetters/,
    );
    expect(await dump(sim)).toEqual(before);
  });
});

describe('it is refused, and nothing changes,', () => {
  test.each([
    [
      'for a name that the program lacks',
      (from) => counts(from()),
      { rebuild: ['count'] },
      /no "count" to rebuild.*in, counts/,
    ],
    [
      'beside a reset of what it uses',
      (from) => counts(from()),
      { rebuild: ['counts'], reset: ['in'] },
      /Leave out reset: \['in'\]/,
    ],
    [
      'behind processingTime',
      (from) => tens(byKey(from().processingTime())),
      { rebuild: ['tens'] },
      /"tens" goes by processingTime/,
    ],
    [
      'when a row throws',
      (from) => times(from().peek((row) => row.no.field)),
      { rebuild: ['times'] },
      /failed on the row/,
    ],
    [
      'for a changes() that it shares with a sink',
      (from) => {
        const changes = counts(from()).changes();
        changes.sink('out', sink);
        changes.groupBy(() => 'all').persistentAggregate('told', count());
      },
      { rebuild: ['told'] },
      /Add rebuild: \['out'\]/,
    ],
  ])('%s', async (_, program, options, message) => {
    const { run } = deploys();
    await run((from) => counts(from()), at('a@1'));
    await expect(run(program, [], options)).rejects.toThrow(message);
    const { state, said } = await run((from) => counts(from()), at('a@2'));
    expect([state('counts'), said]).toEqual([{ a: 2 }, '']);
  });

  test('while timers are left to fire', async () => {
    const { run, deploy, sim } = deploys();
    const program = (from) => tens(timed(from())).sink('out', sink);
    await run(
      program,
      range(6).map((k) => ({ k, t: 1 })),
    );
    deploy(program, at('a@50'), { firesMax: 1 });
    sim.start();
    const { txid } = sim.world.audit;
    await sim.runUntil(() => sim.world.audit.txid > txid);
    sim.kill();
    await expect(run(program, [], { rebuild: ['tens'] })).rejects.toThrow(/has work left/);
    await run(program);
    expect((await run(program, [], { rebuild: ['tens'] })).sinks.out).toHaveLength(6);
  });
});

test('after a kill at any point the state is all old or all new, and the next start ends it once', async () => {
  const program = (factor) => (from) => {
    const rows = from();
    counts(rows);
    times(rows, factor).changes().sink('out', sink);
  };
  const { run, deploy, sim } = deploys();
  await run(program(1), at('a@1 b@2 a@3'));
  const start = await sim.savepoint();
  const seen = new Set<string>();
  for (let points = 1, goesOn = true; goesOn; points += 7) {
    await sim.restore(start);
    deploy(program(2), [], { rebuild: ['times'], batchSize: 1 });
    goesOn = await sim.runPoints(points);
    sim.kill();
    for await (const page of sim.world.store.query('times')) seen.add(page.map(({ value }) => value).join());
    const { state, sinks } = await run(program(2), [], { rebuild: ['times'] });
    expect([state('counts'), state('times'), sinks.out.length]).toEqual([{ a: 2, b: 1 }, { a: 8, b: 4 }, 4]);
  }
  expect([...seen]).toEqual(['4,2', '8,4']);
});
