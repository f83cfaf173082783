// A letter holds its row as it was before the call, and a retry counts it where it belongs or leaves it a letter.
import { count, last, reducer, session, sum } from 'leister';
import { expect, test } from 'vitest';
import { at, byKey, deploys, sink, timed, windows } from './deploys.ts';

const SET_ASIDE = { onError: 'dead-letter' } as const;
const RETRY = { retryDeadLetters: true };
const fail = () => JSON.parse('{');

const PLACES = {
  map: (rows, fn) => rows.map(fn),
  filter: (rows, fn) => rows.filter(fn),
  peek: (rows, fn) => rows.peek(fn),
  flatMap: (rows, fn) => rows.flatMap((row) => [fn(row)]),
  mapAsync: (rows, fn) => rows.mapAsync(async (row) => fn(row), { concurrency: 2, retries: 2 }),
  eventTime: (rows, fn) => rows.eventTime((row) => (fn(row), 0), { lag: 0 }),
  groupBy: (rows, fn) => rows.groupBy((row) => (fn(row), 0)).dedupe('once', { ttl: 5 }),
  bolt: (rows, fn) => byKey(rows).statefulBolt('bolt', () => ({ execute: (row, { emit }) => emit(fn(row)) })),
  combiner: (rows, fn) =>
    rows
      .persistentAggregate(
        'total',
        sum((row) => fn(row).price.cents),
      )
      .newValues(),
  reducer: (rows, fn) =>
    rows
      .persistentAggregate('total', reducer({ init: 0, reduce: (_, row) => fn(row).price.cents }))
      .newValues(),
};

test.each(Object.keys(PLACES))(
  'a row that %s changed before it threw is changed once by the retry',
  async (place) => {
    const { run } = deploys();
    const job = (check: () => void) => (from) =>
      PLACES[place](from(), (row) => {
        row.price.cents *= 100;
        row.tags.add(row.tags.size);
        check();
        return row;
      })
        .map((row) => row.value ?? row.price.cents)
        .sink('out', sink);
    const row = { k: 'a', price: { cents: 5 }, tags: new Set() };
    expect((await run(job(fail), [row], SET_ASIDE)).letters).toEqual([['error', row]]);
    const { sinks, letters } = await run(
      job(() => {}),
      [],
      RETRY,
    );
    expect([sinks.out, letters]).toEqual([[500], []]);
  },
);

test('a key function that changes its row does so once for a row that a bolt sets aside', async () => {
  const { run } = deploys();
  const job = (check: () => void) => (from) =>
    from()
      .groupBy((row) => (row.k += '!'))
      .statefulBolt('bolt', () => ({ execute: (row, { emit }) => (check(), emit(row.k)) }))
      .sink('out', sink);
  await run(job(fail), at('a@1'), SET_ASIDE);
  expect(
    (
      await run(
        job(() => {}),
        [],
        RETRY,
      )
    ).sinks.out,
  ).toEqual(['a!']);
});

test('a row that eventTime changed and then found no time in, or late, is kept as it was read', async () => {
  const job = (from) =>
    from()
      .eventTime((row) => (row.t *= 1000), { lag: 0 })
      .sink('out', sink);
  const { letters } = await deploys().run(job, [{ t: 'soon' }, { t: 2 }, { t: 1 }]);
  expect(letters).toEqual([
    ['unreadable', { t: 'soon' }],
    ['late', { t: 1 }],
  ]);
});

test('each try of a mapAsync gets the row as it came', async () => {
  let tries = 0;
  const flaky = async (row) => ((row.t *= 100), ++tries < 3 ? fail() : row.t);
  const job = (from) => from().mapAsync(flaky, { concurrency: 1, retries: 2 }).sink('out', sink);
  expect((await deploys().run(job, at('a@5'))).sinks.out).toEqual([500]);
});

test('a letter finds its own branch among look-alikes, or stays', async () => {
  const [broken, mended, other] = [() => fail(), (n) => n * 10, (n) => -n];
  const job =
    (...fns) =>
    (from) => {
      const rows = from();
      const [first, ...rest] = fns.map((fn) => rows.map(fn));
      first.merge(...rest).sink('out', sink);
    };
  const { run } = deploys();
  await run(job(broken, other), [1], SET_ASIDE);
  for (const unclear of [job(other), job(mended, (n) => 0 - n)]) {
    expect(await run(unclear, [], RETRY)).toMatchObject({ sinks: { out: [-1] }, letters: [['error', 1]] });
  }
  expect(await run(job(other, mended), [], RETRY)).toMatchObject({ sinks: { out: [-1, 10] }, letters: [] });
});

test('a letter of one side of a self-join is retried when that side takes the key of the other', async () => {
  const key = (row) => row.k;
  const job = (leftKey) => (from) => {
    const rows = from().eventTime((row) => row.t, { lag: 10 });
    rows
      .groupBy(leftKey)
      .join('pairs', rows.groupBy(key), { within: 5 })
      .map(({ key }) => key)
      .sink('out', sink);
  };
  const { run } = deploys();
  await run(job(fail), at('a@1'), SET_ASIDE);
  expect(await run(job(key), [], RETRY)).toMatchObject({ sinks: { out: ['a'] }, letters: [] });
});

test('letters after a merge are retried when their step and one of its inputs were corrected', async () => {
  const job = (first, last) => (from) => {
    const rows = from();
    rows
      .map(first)
      .merge(rows.map((n) => -n))
      .map(last)
      .sink('out', sink);
  };
  const { run } = deploys();
  await run(
    job((n) => n, fail),
    [1],
    SET_ASIDE,
  );
  const mended = job(
    (n) => n + 0,
    (n) => 10 * n,
  );
  expect(await run(mended, [], RETRY)).toMatchObject({ sinks: { out: [10, -10] }, letters: [] });
});

test('a letter stays when a step that it had passed moves behind it', async () => {
  const [toCents, check] = [(n) => n * 100, (n) => (n > 100 ? fail() : n)];
  const job = (first, second) => (from) => from().map(first).map(second).sink('out', sink);
  const { run } = deploys();
  await run(job(toCents, check), [5], SET_ASIDE);
  const { letters, said } = await run(job(check, toCents), [], RETRY);
  expect([letters, said]).toEqual([[['error', 500]], expect.stringContaining('stay as they are')]);
});

const times = (refused: number[]) =>
  reducer({
    init: [],
    reduce: (all: number[], row: any) => (refused.includes(row.t) ? fail() : [...all, row.t]),
  });

test('a retried row counts in its own session only', async () => {
  const job = (refused: number[]) => (from) =>
    timed(from()).window(session(10)).aggregate('visits', times(refused)).sink('out', sink);
  const { run } = deploys();
  await run(job([1, 101]), at('a@0 a@1 b@1 a@100 a@101 a@102'), SET_ASIDE);
  const { sinks, letters } = await run(job([]), [], { ...RETRY, drain: true });
  expect(windows(sinks.out)).toEqual(['a[0,11)=0', 'a[100,112)=100,101,102', 'b[1,11)=']);
  expect(letters).toEqual(at('a@1 b@1').map((row) => ['late', row]));
});

test('a retried row does not count in what its key began after it had expired', async () => {
  const job = (refused: number[]) => (from) =>
    void timed(from()).persistentAggregate('recent', times(refused), { ttl: 10 });
  const { run } = deploys();
  await run(job([1, 101]), at('a@0 a@1 b@1 a@100 a@101 c@102'), SET_ASIDE);
  const { state, letters } = await run(job([]), [], RETRY);
  expect([state('recent'), letters]).toEqual([{ a: [100, 101] }, at('a@1 b@1').map((row) => ['late', row])]);
});

test('a letter of a state that was reset to another kind stays', async () => {
  const { run } = deploys();
  const bolt = () => ({ execute: fail });
  await run((from) => void timed(from()).statefulBolt('it', bolt, { order: 'eventTime' }), at('a@1'), {
    ...SET_ASIDE,
    drain: true,
  });
  const job = (from) => void timed(from()).window(session(10)).aggregate('it', count());
  expect((await run(job, [], { ...RETRY, reset: ['it'] })).letters).toEqual([['error', { k: 'a', t: 1 }]]);
});

test.each([1, 3])(
  'a retried letter sees a mended table on %i workers, or the run says that it does not',
  async (workers) => {
    const job = (from) => {
      const shops = byKey(from('list', { bootstrap: true })).persistentAggregate('shops', last());
      const found = from().stateQuery(shops, (row) => row.k);
      found.groupBy(({ value }) => value.t).persistentAggregate('sales', count());
      found
        .map(({ value }) => value)
        .map((shop) => shop.t)
        .sink('far', sink);
      found.sink('all', sink);
    };
    const { run } = deploys();
    await run(job, { list: at('a@1'), in: at('a@0 b@0 c@0') }, { ...SET_ASIDE, workers });
    const { state, sinks, letters, said } = await run(job, { list: at('b@2 c@2') }, { ...RETRY, workers });
    expect([state('sales'), sinks.all.length, letters.length]).toEqual([{ 1: 1, 2: 2 }, 3, 2]);
    expect(said).toMatch(/map > map hold what stateQuery looked up in "shops"/);
  },
);

test('rewinding a table leaves the letters of its lookups to be retried, and not its own', async () => {
  const job = (limit: number) => (from) => {
    const rates = byKey(from('list', { bootstrap: true })).persistentAggregate('rates', last());
    rates.newValues().map(({ value }) => (value.t > limit ? fail() : value));
    from()
      .stateQuery(rates, (row) => row.k)
      .map(({ value }) => (value.t > limit ? fail() : value.t))
      .sink('out', sink);
  };
  const { run } = deploys();
  await run(job(0), { list: at('a@7'), in: at('a@0') }, SET_ASIDE);
  const { sinks, letters } = await run(job(9), [], { ...RETRY, reset: ['list', 'rates'] });
  expect([sinks.out, letters]).toEqual([[7], [['error', { key: 'a', value: { k: 'a', t: 7 } }]]]);
});

test.each([
  ['function', (rows, check) => rows.map(({ t }) => t).map(check), 1],
  [
    'waiting row',
    (rows, check) =>
      timed(rows).statefulBolt('bolt', () => ({ execute: ({ t }, { emit }) => emit(check(t)) }), {
        order: 'eventTime',
      }),
    { k: 'a', t: 1 },
  ],
])('a letter of a %s stays when a state that had its row has moved behind its step', async (_, step, row) => {
  const job = (check, isBehind: boolean) => (from) => {
    const rows = from();
    const checked = step(rows, check);
    checked.sink('out', sink);
    (isBehind ? checked : rows).persistentAggregate('total', count());
  };
  const { run } = deploys();
  await run(job(fail, false), at('a@1'), { ...SET_ASIDE, drain: true });
  const moved = await run(job(String, true), [], RETRY);
  expect([moved.state('total'), moved.letters]).toEqual([{ null: 1 }, [['error', row]]]);
  const back = await run(job(String, false), [], RETRY);
  expect([back.state('total'), back.sinks.out]).toEqual([{ null: 1 }, ['1']]);
});

test.each([1, 3])(
  'a retried row of newValues is never older than the last, on %i workers',
  async (workers) => {
    const job = (refused: number[]) => (from) =>
      byKey(from())
        .persistentAggregate(
          'totals',
          sum((row: any) => row.t),
        )
        .newValues()
        .map(({ value }) => value)
        .map((total) => (refused.includes(total) ? fail() : total))
        .sink('out', sink);
    const { run } = deploys();
    await run(job([1, 2, 7]), at('a@1 a@1 a@98 b@7'), { ...SET_ASIDE, batchSize: 1 });
    const { sinks, letters } = await run(job([]), [], { ...RETRY, workers });
    expect([sinks.out.toSorted(), letters]).toEqual([[100, 100, 7], []]);
  },
);

test('a letter of a branch that a helper made finds it by its filter, or stays', async () => {
  const job =
    (fees: Record<string, number>, check = () => {}) =>
    (from) => {
      const rows = from();
      const [first, ...rest] = Object.entries(fees).map(([k, fee]) =>
        rows.filter((row) => row.k === k).map((row) => (check(), row.t * fee)),
      );
      first.merge(...rest).sink('out', sink);
    };
  const { run } = deploys();
  await run(job({ eu: 1, us: 2 }, fail), at('us@7'), SET_ASIDE);
  expect((await run(job({ eu: 1, jp: 100 }), [], RETRY)).letters).toHaveLength(1);
  expect(await run(job({ us: 2, jp: 100 }), [], RETRY)).toMatchObject({ sinks: { out: [14] }, letters: [] });
});
