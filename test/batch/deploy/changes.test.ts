// A test for each row of the table of changes in docs/reference/checkpoints.md.
import { count, countDistinct, max, min, reducer, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { textOf } from '../../docs/manual.ts';
import { at, byKey, deploys, passes, range, shown, sink, timed, windows } from '../deploys.ts';

const counts = (options?: object) => (from) =>
  void byKey(from()).persistentAggregate('counts', count(), options);
const recent =
  (options?: object, lag = 0) =>
  (from) =>
    void timed(from(), lag).persistentAggregate('counts', count(), options);
const tens = (rows, name = 'tens', size = 10) => rows.window(tumbling(size)).aggregate(name, count());
const tally = () => ({ execute: (_, { state }) => state.set((state.get() ?? 0) + 1) });
const byField = (rows, field: string) =>
  tens(
    rows.eventTime((row) => row[field], { lag: 0 }),
    `by-${field}`,
  ).sink(field, sink);

const CHANGES: Record<string, (job: ReturnType<typeof deploys>) => Promise<void>> = {
  async 'Workers or batch size'({ run }) {
    await run(counts(), at('a@1 b@1'));
    const { state, said } = await run(counts(), at('a@1 c@1'), { workers: 3, batchSize: 1 });
    expect([state('counts'), said]).toEqual([{ a: 2, b: 1, c: 1 }, '']);
  },

  async 'A step such as `map` is added, edited or removed'({ run }) {
    const job =
      (...fns) =>
      (from) =>
        void fns
          .reduce((rows, fn) => rows.map(fn), from())
          .persistentAggregate(
            'total',
            sum((n: number) => n),
          );
    await run(job(), [1]);
    await run(
      job((n) => n * 10),
      [2],
    );
    await run(
      job((n) => n * 100),
      [3],
    );
    expect((await run(job(), [4000])).state('total')).toEqual({ null: 4321 });
  },

  async 'The function of a `groupBy` or an aggregator'({ run }) {
    await run(counts(), at('a@1'));
    const upper = (from) =>
      void from()
        .groupBy((row) => row.k.toUpperCase())
        .persistentAggregate('counts', count());
    const { state, said } = await run(upper, at('a@1'));
    expect([state('counts'), said]).toEqual([{ a: 1, A: 1 }, '']);
  },

  async 'Branches are reordered'({ run }) {
    const job =
      (...fields: string[]) =>
      (from) => {
        const rows = from();
        for (const field of fields) byField(rows, field);
      };
    await run(job('ordered', 'shipped'), [{ ordered: 1, shipped: 1001 }]);
    await run(job('shipped', 'ordered'), [{ ordered: 2, shipped: 1002 }]);
    // One that leaves and comes back finds its own again, so it knows 1001 for late.
    await run(job('ordered'), [{ ordered: 3, shipped: 1003 }]);
    const { sinks, letters } = await run(job('shipped', 'ordered'), [{ ordered: 4, shipped: 1001 }], {
      drain: true,
    });
    expect([windows(sinks.ordered), windows(sinks.shipped)]).toEqual([
      ['null[0,10)=4'],
      ['null[1000,1010)=2'],
    ]);
    expect(letters).toEqual([['late', { ordered: 4, shipped: 1001 }]]);
  },

  async 'A new state, or a new field in an object of aggregators'({ run }) {
    await run((from) => void byKey(from()).persistentAggregate('stats', { rows: count() }), at('a@9'));
    const { state, said } = await run((from) => {
      const rows = byKey(from());
      rows.persistentAggregate('counts', count());
      rows.persistentAggregate('stats', { rows: count(), most: max((row: any) => row.t) });
    }, at('a@2'));
    expect([state('counts'), state('stats')]).toEqual([{ a: 1 }, { a: { rows: 2, most: 2 } }]);
    expect(said).toMatch(/"counts" is new, and starts empty[^]*"most" of "stats" is new/);
  },

  async 'A new source'({ run }) {
    await run(counts(), { in: at('a@1'), more: at('a@1 b@1') });
    const both = (from) => void byKey(from().merge(from('more'))).persistentAggregate('counts', count());
    const { state, said } = await run(both);
    expect([state('counts'), said]).toEqual([{ a: 2, b: 1 }, '"more" is new, and is read from its start.']);
  },

  async 'A new sink'({ run }) {
    await run(counts(), at('a@1'));
    const { sinks, said } = await run((from) => from().sink('out', sink), at('b@2'));
    expect([shown(sinks.out), said]).toEqual([
      'b@2',
      expect.stringContaining('"out" is new, and gets rows from now on'),
    ]);
  },

  async 'A new `eventTime`'({ run }) {
    await run((from) => byField(from(), 'shipped'), [{ shipped: 1001 }]);
    const job = (from) => {
      const rows = from();
      byField(rows, 'ordered');
      byField(rows, 'shipped');
    };
    const regions =
      (...names: string[]) =>
      (from) => {
        const rows = from();
        const [first, ...rest] = names.map((k) =>
          rows.filter((row) => row.k === k).eventTime((row) => row.t, { lag: 0 }),
        );
        tens(byKey(first.merge(...rest))).sink('out', sink);
      };
    const other = deploys();
    await other.run(regions('eu', 'us'), at('eu@500 us@1'));
    const added = await other.run(regions('jp', 'us', 'eu'), at('jp@2 us@3'), { drain: true });
    expect([windows(added.sinks.out), added.said]).toEqual([
      ['eu[500,510)=1', 'jp[0,10)=1', 'us[0,10)=2'],
      expect.stringContaining('cannot be told apart'),
    ]);
    const { sinks, letters } = await run(job, [{ ordered: 2, shipped: 1002 }], { drain: true });
    expect([windows(sinks.ordered), windows(sinks.shipped), letters]).toEqual([
      ['null[0,10)=1'],
      ['null[1000,1010)=2'],
      [],
    ]);
  },

  async 'Another `lag`'({ run }) {
    const job = (lag: number) => (from) => tens(timed(from(), lag)).sink('out', sink);
    await run(job(0), at('a@15'));
    const longer = await run(job(100), at('a@14 a@50 a@16'));
    expect([longer.sinks.out, longer.letters]).toEqual([[], [['late', { k: 'a', t: 14 }]]]);
    expect(windows((await run(job(0), at('a@51'))).sinks.out)).toEqual(['a[10,20)=2']);
  },

  async 'A `ttl` is added'({ run, sim }) {
    const job = (options?: object) => (from) => {
      const rows = from();
      byKey(rows).persistentAggregate(
        'by-clock',
        countDistinct((row: any) => row.t),
        options,
      );
      timed(rows).statefulBolt('by-time', tally, options);
    };
    const keys = range(25).map((n) => `k${n}`);
    await run(job(), [...keys.map((k) => ({ k, t: 1 })), ...at('a@1 a@500')]);
    const faults = [2, 3, 5].map((txid) => ({ kind: 'crash-after-commit' as const, txid }));
    const added = await run(job({ ttl: 100 }), at('a@500 b@599'), { pageRows: 1, workers: 2, faults });
    const ones = Object.fromEntries(keys.map((k) => [k, 1]));
    expect([added.state('by-clock'), added.state('by-time')]).toEqual([
      { ...ones, a: 2, b: 1 },
      { ...ones, a: 3 },
    ]);
    sim.advanceClock(100);
    const later = await run(job({ ttl: 100 }), at('a@600 c@601'));
    expect([later.state('by-clock'), later.state('by-time')]).toEqual([
      { a: 1, c: 1 },
      { a: 1, b: 1 },
    ]);
  },

  async 'A `ttl` is changed'({ run }) {
    await run(recent({ ttl: 10 }), at('a@1 b@5 c@6'));
    expect((await run(recent({ ttl: 100 }), at('a@50 c@51'))).state('counts')).toEqual({ a: 2, b: 1, c: 1 });
    expect((await run(recent({ ttl: 20 }))).state('counts')).toEqual({ a: 2 });
  },

  async 'A `ttl` is removed'({ run }) {
    const times = reducer({ init: [], reduce: (all: number[], row: any) => [...all, row.t] });
    const job = (options?: object) => (from) => {
      const rows = timed(from(), 5);
      const state = rows.persistentAggregate(
        'seen',
        { times, kinds: countDistinct((row: any) => row.t % 2) },
        options,
      );
      from('asks')
        .stateQuery(state, (key) => key)
        .sink('answers', sink);
    };
    await run(job({ ttl: 10 }), at('gone@0 a@8 a@20 a@17'));
    const { state, sinks } = await run(job(), { in: at('a@1000 b@2000'), asks: ['a'] });
    const a = { times: [8, 17, 20, 1000], kinds: 2 };
    expect([state('seen'), sinks.answers]).toEqual([
      { a, b: { times: [2000], kinds: 1 } },
      [{ row: 'a', value: a }],
    ]);
  },

  async 'A `ttl` changes its clock, as `eventTime` comes or goes'({ run, sim }) {
    await run(recent({ ttl: 100 }), at('a@1 b@2'));
    expect((await run(counts({ ttl: 100 }), at('a@0'))).state('counts')).toEqual({ a: 2, b: 1 });
    sim.advanceClock(99);
    expect((await run(recent({ ttl: 100 }), at('a@101 c@102'))).state('counts')).toEqual({ a: 3 });

    await run((from) => void byKey(from()).dedupe('once', { ttl: 5 }), at('a@200'));
    await expect(run((from) => void timed(from()).dedupe('once', { ttl: 5 }))).rejects.toThrow(
      /"once".*by the clock/,
    );
  },

  async "A bolt goes from `order: 'eventTime'` to `'arrival'`"({ run }) {
    const job = (order: string) => (from) =>
      timed(from(), 10).statefulBolt('rule', passes, { order }).sink('out', sink);
    await run(job('eventTime'), at('a@1'));
    const { sinks, said } = await run(job('arrival'), at('a@20'));
    expect([shown(sinks.out), said]).toEqual([
      'a@20 a@1',
      expect.stringMatching(/"rule".* 1 row still waiting/),
    ]);
  },

  async 'A name or field is removed'({ run }) {
    const whole = (from) => {
      const rows = timed(from());
      tens(rows).sink('out', sink);
      rows.dedupe('once', { ttl: 5 }).sink('firsts', sink);
      rows.persistentAggregate('stats', { rows: count(), least: min((row: any) => row.t) });
    };
    await run(whole, at('a@1'));
    const { said } = await run(
      (from) => void timed(from()).persistentAggregate('stats', { rows: count() }),
      at('a@2'),
    );
    expect(said).toMatch(/"least" of "stats" is no longer used/);
    expect(said).toMatch(/WARNING: "tens" holds 1 open window[^]*WARNING: "once" holds 1 row waiting/);
    const { sinks, state } = await run(whole, at('a@3'), { drain: true });
    expect([windows(sinks.out), shown(sinks.firsts), state('stats')]).toEqual([
      ['a[0,10)=2'],
      'a@1',
      { a: { rows: 3, least: 1 } },
    ]);
  },

  async 'A state is renamed without [`--rename`](#renaming)'({ run }) {
    await run((from) => tens(timed(from()), 'before').sink('out', sink), at('a@1 a@5'));
    const job = (from) => tens(timed(from()), 'after').sink('out', sink);
    const { sinks, said, letters } = await run(job, at('a@4 a@6'), { drain: true });
    expect([windows(sinks.out), letters]).toEqual([['a[0,10)=1'], [['late', { k: 'a', t: 4 }]]]);
    expect(said).toMatch(/"after" is new[^]*WARNING: "before" holds 1 open window/);
  },

  async 'A state is removed or renamed while rows wait in it, and a state or sink that it fed stays'({
    run,
  }) {
    const rowsOf = (from) => from().eventTime((row) => row.t, { lag: 10 });
    const once = (rows, name: string) => byKey(rows).dedupe(name, { ttl: 1000 });
    await run((from) => once(rowsOf(from), 'before').sink('out', sink), at('a@1 b@2'));
    const renamed = (from) => once(rowsOf(from), 'after').sink('out', sink);
    await expect(run(renamed, at('c@30'))).rejects.toThrow(/"before": it holds 2 rows .* never reach "out"/);
    await expect(run((from) => rowsOf(from).sink('out', sink))).rejects.toThrow(/"before"/);
    const unmerged = (from) => {
      const rows = rowsOf(from);
      once(
        rows.filter(() => false),
        'before',
      );
      once(rows, 'after').sink('out', sink);
    };
    await expect(run(unmerged)).rejects.toThrow(/"before".* never reach "out"/);
    await run((from) => {
      const rows = rowsOf(from);
      once(
        rows.filter(() => false),
        'before',
      )
        .merge(once(rows, 'after'))
        .sink('out', sink);
    });
    expect(shown((await run(renamed, [], { drain: true })).sinks.out)).toBe('a@1 b@2 c@30');
  },

  async 'A state, sink or step moves past a state that has waiting rows or open windows'() {
    const once = (rows) => byKey(rows).dedupe('once', { ttl: 1000 });
    const minutes = (rows) => tens(rows, 'minutes');
    const double = (row) => ({ ...row, t: 2 * row.t });
    const total = (rows) => void rows.persistentAggregate('total', count());
    const beside = (holder) => (rows) => (holder(rows), total(rows));
    const behind = (holder) => (rows) => total(holder(rows));
    const moves = [
      [beside(once), behind(once), /"once": what it holds \(1 row waiting.*"total" a second time/],
      [behind(once), beside(once), /"once".* never reach "total"/],
      [behind(minutes), beside(minutes), /"minutes": what it holds \(1 open window\).* never reach "total"/],
      [
        (rows) => total(once(rows.map(double))),
        (rows) => total(once(rows).map(double)),
        /pass a step a second time/,
      ],
      [(rows) => total(once(rows).map(double)), (rows) => total(once(rows.map(double))), /miss a step/],
    ] as const;
    for (const [before, after, refusal] of moves) {
      const { run } = deploys();
      const job = (wire) => (from) => wire(from().eventTime((row) => row.t, { lag: 0 }));
      await run(job(before), at('a@1'));
      await expect(run(job(after))).rejects.toThrow(refusal);
      await run(job(before), [], { drain: true });
      expect((await run(job(after), at('b@50'), { drain: true })).state('total')).toEqual({ null: 2 });
    }
  },

  async 'A source is renamed without `--rename`'({ run }) {
    await run(counts(), { in: at('a@1'), renamed: at('a@1') });
    const { state, said } = await run((from) => counts()(() => from('renamed')));
    expect(state('counts')).toEqual({ a: 2 });
    expect(said).toMatch(
      /WARNING: if "renamed" is the source "in" under another name, "counts" gets its rows a second time/,
    );
    expect((await run(counts())).said).toMatch(/WARNING: if "in" is the source "renamed" under another name/);
  },

  async 'A sink is renamed without `--rename`'({ run, deploy, sim }) {
    const job = (name: string) => (from) => from().sink(name, sink);
    deploy(job('before'), at('a@1'));
    sim.start();
    await sim.holdNext(({ target }) => target === 'sink');
    sim.kill();
    expect((await run(job('after'), at('b@2'))).said).toMatch(
      /WARNING: rows of 1 txid\(s\) never reached the sink "before"/,
    );
    const { sinks } = await run(job('before'));
    expect([shown(sinks.before), shown(sinks.after)]).toEqual(['a@1', 'b@2']);
  },

  async '`eventTime` is removed before a bolt that has waiting rows or event timers'({ run }) {
    const bolt = () => ({
      execute: (row, { emit, timers }) => (row.t === 1 && timers.set(90), emit(row)),
      onTimer() {},
    });
    const before = (order: string) => (from) =>
      timed(from(), 5).statefulBolt('rule', bolt, { order }).sink('out', sink);
    const after = (from) => byKey(from()).statefulBolt('rule', bolt).sink('out', sink);
    await run(before('eventTime'), at('a@1'));
    await expect(run(after)).rejects.toThrow(/"rule": it holds rows or timers that wait for event time/);
    await run(before('arrival'), at('a@20'));
    await expect(run(after)).rejects.toThrow(/"rule"/);
    await run(before('arrival'), [], { drain: true });
    expect(shown((await run(after, at('a@3'))).sinks.out)).toBe('a@20 a@1 a@3');
  },

  async "A join's sides are swapped while it holds rows"({ run }) {
    const sides = {
      'by name': (from) => [timed(from('orders')), timed(from('payments'))],
      'by text': (from) => {
        const rows = from();
        return [timed(rows.filter((row) => row.t % 2 === 0)), timed(rows.filter((row) => row.t % 2 === 1))];
      },
      'by order': (from) => {
        const rows = from('events');
        return [0, 1].map((rest) => timed(rows.filter((row) => row.t % 2 === rest)));
      },
    };
    const job = (swapped?: string) => (from) => {
      for (const [name, make] of Object.entries(sides)) {
        const [left, right] = name === swapped ? make(from).reverse() : make(from);
        left
          .join(name, right, { within: 100 })
          .map((pair) => shown([pair.left, pair.right]))
          .sink(`${name} out`, sink);
      }
    };
    await run(job('by name'), { orders: [], payments: [], in: at('a@2'), events: at('a@2') });
    await run(job(), { orders: at('a@2') });
    for (const name of Object.keys(sides)) {
      await expect(run(job(name))).rejects.toThrow(`the join "${name}": its two sides have changed places`);
    }
    const helped =
      (...rests: number[]) =>
      (from) => {
        const rows = from();
        const [left, right] = rests.map((rest) => timed(rows.filter((row) => row.t % 2 === rest)));
        left.join('by rows', right, { within: 100 });
      };
    const other = deploys();
    await other.run(helped(0, 1), at('a@2 b@3'));
    await expect(other.run(helped(1, 0))).rejects.toThrow('its two sides have changed places');
    expect((await other.run(helped(0, 1))).said).toBe('');
    const mapped =
      (port: number, ...rests: number[]) =>
      (from) => {
        const rows = from();
        const [left, right] = rests.map((rest, i) => {
          const side = rows.filter((row) => row.t % 2 === rest);
          return timed(i === port ? side.map((row) => ({ ...row })) : side);
        });
        left.join('by rows', right, { within: 100 });
      };
    await other.run(mapped(0, 0, 1));
    await expect(other.run(mapped(0, 1, 0))).rejects.toThrow('its two sides have changed places');
    expect((await other.run(mapped(1, 0, 1))).said).toBe('');
    const selfJoin = (narrow) => (from) => {
      const rows = from().eventTime((row) => row.t, { lag: 0 });
      byKey(narrow(rows)).join('self', byKey(rows), { within: 100 });
    };
    const third = deploys();
    await third.run(
      selfJoin((rows) => rows),
      at('a@2'),
    );
    expect((await third.run(selfJoin((rows) => rows.filter(({ t }) => t > 5)))).said).toBe('');
    const { sinks } = await run(job(), { payments: at('a@3'), in: at('a@3'), events: at('a@3') });
    expect(Object.values(sinks)).toEqual([['a@2 a@3'], ['a@2 a@3'], ['a@2 a@3']]);
  },

  async 'A `joinAsOf` is new, reset, or back after a removal'({ run }) {
    const job = (isJoined: boolean) => (from) => {
      const [sales, prices] = [from('sales'), from('prices')];
      sales.merge(prices).persistentAggregate('rows', count());
      if (isJoined) timed(sales).joinAsOf('pairs', timed(prices)).sink('out', sink);
    };
    const drain = true;
    await run(job(false), { prices: at('a@1') });
    const added = await run(job(true), { sales: at('a@2'), prices: at('a@3') }, { drain });
    expect(added.said).toContain('"pairs" is new, and starts empty');
    await run(job(false), { prices: at('a@5') });
    const back = await run(job(true), { sales: at('a@6') }, { drain });
    expect(back.said).toContain('WARNING: "pairs" has missed any right rows');
    const { sinks } = await run(job(true), { sales: at('a@8') }, { drain, reset: ['pairs'] });
    expect(sinks.out.map(({ right }) => right?.t)).toEqual([undefined, 3, undefined]);
  },

  async "Another aggregator, window, or join's `within` or `type` under the same name"({ run }) {
    const job =
      ({ aggregator = count() as any, size = 10, within = 5 }) =>
      (from) => {
        const rows = timed(from());
        rows.persistentAggregate('total', aggregator);
        tens(rows, 'tens', size);
        rows.join('pairs', rows, { within });
      };
    await run(job({}), at('a@1'));
    await expect(run(job({ aggregator: sum(() => 1) }))).rejects.toThrow(/"total".* count, .* sum/);
    await expect(run(job({ size: 20 }))).rejects.toThrow(/"tens".*10ms.*20ms/);
    await expect(run(job({ within: 6 }))).rejects.toThrow(/"pairs".*5ms.*6ms/);
    expect((await run(job({}), at('a@2'))).state('total')).toEqual({ a: 2 });
  },

  async "A bolt's `version` is raised"({ run }) {
    const bolt = (options) => (from) =>
      byKey(from()).statefulBolt('it', () => ({ execute: (row, { state }) => state.set(row.t) }), options);
    await run(bolt({}), at('a@1'));
    expect((await run(bolt({ version: 2, migrate: (t) => t * 100 }))).state('it')).toEqual({ a: 100 });
  },

  async 'Another pipeline name'({ run }) {
    await run(counts(), at('a@1'));
    await expect(run(counts(), [], { name: 'other' })).rejects.toThrow(
      'belongs to the pipeline "job", not "other"',
    );
  },
};

test.each(Object.keys(CHANGES))('%s', (change) => CHANGES[change](deploys()));

test('every row of the table has its test', () => {
  const [, table] = /\| Change \| The next run \|\n.*\n([^]*?)\n\n/.exec(
    textOf('docs/reference/checkpoints.md'),
  )!;
  expect(table.split('\n').map((row) => row.split('|')[1].trim())).toEqual(Object.keys(CHANGES));
});
