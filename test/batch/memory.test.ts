// What a batch reads from the store and gives to it, counted in the simulator.
import fc from 'fast-check';
import { count, defineSink, fromSpout, pipeline, pushSource, session, start, tumbling } from 'leister';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Ceiling } from '../../src/batch/coordinator/ceiling.ts';
import type { WriteSet } from '../../src/contracts/store.ts';
import type { Simulation } from '../../src/testing/simulator/simulation.ts';
import { program } from '../e2e/workspace.ts';
import { until } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';
import { at, byKey, deploys, passes, range, sink, timed } from './deploys.ts';

const { KINDS, LENGTH } = await import(program('large'));

/** Calls `look` with the arguments and the result of each call of the store's method. */
function watch(sim: Simulation, name: string, look: (args: any[], result: unknown) => void) {
  const store = sim.world.store as any;
  const real = store[name].bind(store);
  const spy = vi.spyOn(store, name).mockImplementation(async (...args) => {
    const result = await real(...args);
    look(args, result);
    return result;
  });
  onTestFinished(() => spy.mockRestore());
}

const lengthOf = (value: unknown): number =>
  typeof value === 'string'
    ? value.length
    : Object.values(value ?? {}).reduce((sum: number, part) => sum + lengthOf(part), 0);
const commitsOf = (sim: Simulation) => sim.history.flatMap((one) => (one.kind === 'commit' ? one.rows : []));

test.each(Object.keys(KINDS).map((kind, i) => [kind, 1 + (i % 2)] as const))(
  '%s: no read, write set or batch of entries holds more than a few rows',
  async (kind, workers) => {
    const { runs = 1, before = 0, inOrder, build } = KINDS[kind];
    const { run, sim } = deploys();
    let [most, loaded] = [0, 0];
    for (const name of ['readTimers', 'letters', 'stage'])
      watch(sim, name, (args, result) => {
        if (args[0].limit !== 2 ** 31) most = Math.max(most, lengthOf(name === 'stage' ? args[1] : result));
      });
    for (const name of ['readEntries', 'readRanges'])
      watch(sim, name, (_, result) => (most = Math.max(most, (loaded += lengthOf(result)))));
    for (const name of ['commit', 'recover']) watch(sim, name, () => (loaded = 0));

    const numbers = range(40);
    const fed = new Set();
    let out: any[] = [];
    for (let n = 1; n <= runs; n++) {
      const job = (from) => {
        const feeding = (name = 'in', options = {}, file = 'in') => {
          if (file === 'in' && !fed.has(name))
            sim.world.append({ [name]: { a: [...Array(before / 50).fill(-1), ...numbers] } });
          if (file === 'in') fed.add(name);
          return from(name, options);
        };
        build(feeding, n).sink('out', sink);
      };
      const last = n < runs ? { onError: 'dead-letter' as const } : { drain: true, retryDeadLetters: true };
      const limits = { batchBytes: 4 * LENGTH, cacheBytes: 4 * LENGTH, retries: 0 };
      out = (await run(job, {}, { workers, ...limits, ...last })).sinks.out!;
    }
    expect(inOrder ? out : out.toSorted(([a], [b]) => a - b)).toEqual(numbers.map((n) => [n, LENGTH]));
    expect(most).toBeLessThan(16 * LENGTH);
    expect(sim.events.filter(({ kind }) => kind === 'retrying')).toEqual([]);
  },
);

/** Rows from `from` to `to` each store 1,000 characters. */
const heavyBetween = (from: number, to: number) => (source) =>
  void source()
    .groupBy((n) => n)
    .statefulBolt('it', () => ({
      execute: (n, { state }) => state.set(n >= from && n < to ? 'x'.repeat(1000) : 1),
    }));

test('a cut is no failure, is rare while rows stay large, and batches grow again after them', async () => {
  const { run, sim } = deploys();
  const { state } = await run(heavyBetween(2000, 12_000), range(50_000), { batchBytes: 2 ** 18, retries: 0 });
  expect(Object.keys(state('it'))).toHaveLength(50_000);
  expect(sim.limitsMet.cut).toBeGreaterThan(0);
  // From 4,096 rows it takes three cuts to come down. The others are tries for more, in some 80 batches.
  expect(sim.limitsMet.cut).toBeLessThanOrEqual(6);
  expect(sim.events.map(({ kind }) => kind).filter((kind) => !/commit|listed/.test(kind))).toEqual([
    'recovered',
    'finished',
  ]);
  const commits = commitsOf(sim);
  expect(commits.at(-2)).toBeGreaterThanOrEqual(commits[0]!);
});

test('after a cut, rows are still folded', async () => {
  let looks = 0;
  // Only a batch that goes row by row copies or encodes the row.
  const watched = (n) => ({
    n,
    get field() {
      return ++looks;
    },
  });
  const job = (from) => {
    const rows = from();
    rows
      .map(watched)
      .groupBy((row) => row.n % 2)
      .persistentAggregate('rows', count());
    rows.map(() => 'x'.repeat(1000)).sink('out', sink);
  };
  // A seed whose first read is short meets no cut.
  for (let seed = 1, isCut = false; !isCut; seed++) {
    expect(seed).toBeLessThan(8);
    const { run, sim } = deploys({ seed });
    const { state } = await run(job, range(500), { batchBytes: 50_000 });
    expect([state('rows'), looks]).toEqual([{ 0: 250, 1: 250 }, 0]);
    isCut = sim.limitsMet.cut !== undefined;
  }
});

test('a value that alone is over the limit goes through, and leaves batches their size', async () => {
  const { run, sim } = deploys();
  const job = (from) =>
    void from()
      .groupBy((n) => (n % 100 === 0 ? 'hot' : 'cold'))
      .statefulBolt('it', () => ({
        execute: (_, { key, state }) => state.set('x'.repeat(key === 'hot' ? 1e6 : 1)),
      }));
  await run(job, range(500), { batchBytes: 100_000, cacheBytes: 1 });
  await run(job, range(500), { batchBytes: 100_000, cacheBytes: 1 });
  expect(sim.limitsMet.cut).toBeUndefined();
});

test('a row whose calls together are over the limit goes through', async () => {
  const job = (from) =>
    heavyBetween(0, 1000)(() => from().flatMap((n) => range(100).map((i) => 100 * n + i)));
  const { state } = await deploys().run(job, range(3), { batchBytes: 50_000, workers: 2 });
  expect(Object.keys(state('it'))).toHaveLength(300);
});

test.each([1, 3])(
  'small rows are never cut, on %i worker(s), even if one key has them all',
  async (workers) => {
    const { run, sim } = deploys();
    const job = (from) => {
      timed(from('a'), 50)
        .join('pairs', timed(from('b'), 50), { within: 0 })
        .sink('pairs out', sink);
      timed(from('c'), 50).dedupe('once', { ttl: 1 }).sink('once out', sink);
      byKey(from('d')).statefulBolt('bolt', passes).sink('bolt out', sink);
    };
    const rows = range(2000).map((t) => ({ k: 'hot', t }));
    await run(job, { a: rows, b: rows, c: rows, d: rows }, { batchBytes: 2 ** 19, workers, drain: true });
    expect(sim.limitsMet['batch bytes']).toBeGreaterThan(0);
    expect(sim.limitsMet.cut).toBeUndefined();
  },
);

test('whatever fits, the ceiling stays within half of it, with few cuts, and rises when there is room', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 100_000 }), (fits) => {
      const ceiling = new Ceiling();
      const cutsIn = (batches: number, room: number) =>
        range(batches).filter(() => {
          const rows = Math.min(500_000, ceiling.rows);
          if (rows > room) ceiling.onCut(rows);
          else ceiling.onFull(rows);
          return rows > room;
        }).length;
      expect(cutsIn(1000, fits)).toBeLessThan(16);
      expect(cutsIn(2000, fits)).toBeLessThan(10);
      expect(2 * ceiling.rows).toBeGreaterThan(fits);
      cutsIn(300, Infinity);
      expect(ceiling.rows).toBeGreaterThanOrEqual(500_000);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test('pushed rows and the tuples of a spout count once through cuts, and are acknowledged', async () => {
  const pushed = pushSource<number>();
  const [acked, failed, seen, said] = [[], [], [], []] as unknown[][];
  const spout = fromSpout(() => {
    let [next, out] = [0, undefined as any];
    return {
      outputs: { default: ['n'] },
      open: (_, collector) => void (out = collector),
      nextTuple: () => void (next < 200 && out.emit({ n: 200 + next }, { messageId: next++ })),
      ack: (id) => void acked!.push(id),
      fail: (id) => void failed!.push(id),
    };
  });
  const program = pipeline('job', (p) =>
    p
      .source('pushed', pushed)
      .merge(p.source('spout', spout).map(({ n }) => n as number))
      .map((n) => [n, 'x'.repeat(50_000)])
      .sink('out', defineSink({ write: (rows) => void seen!.push(...rows.map(([n]) => n)) })),
  );
  const job = await start(program, {
    state: `${tempDir()}/s.db`,
    follow: true,
    conf: { 'leister.batch.mb': 1, 'leister.retries': 0 },
    onNotice: (message) => said!.push(message),
  });
  onTestFinished(async () => void (await job.stop()));
  await pushed.push(range(200));
  await until(() => acked!.length === 200);
  await job.stop();
  expect(seen!.toSorted((a: any, b: any) => a - b)).toEqual(range(400));
  expect([acked, failed, said]).toEqual([range(200), [], []]);
});

const PASSING = {
  window: (from) => timed(from()).window(tumbling(5)).aggregate('it', count()),
  session: (from) => timed(from()).window(session(3)).aggregate('it', count()),
  dedupe: (from) => timed(from()).dedupe('it', { ttl: 2 }),
  join(from) {
    const rows = timed(from());
    return rows.join('it', rows, { within: 2, type: 'left' });
  },
};

test.each(Object.keys(PASSING))(
  'what a %s sets and removes within a batch is not in its write set',
  async (name) => {
    const { run, sim } = deploys();
    const stored = new Set<string>();
    const needless: string[] = [];
    watch(sim, 'stage', ([, { entries = [], timers = [] }]: WriteSet[] | any[]) => {
      const change = (id: unknown[], isSet: boolean) => {
        if (isSet) stored.add(String(id));
        else if (!stored.delete(String(id))) needless.push(String(id));
      };
      for (const { keys, values, details } of entries)
        keys.forEach((key, i) => change([key, details?.subkeys[i] ?? ''], values[i] !== null));
      for (const { set, deleted } of timers)
        for (const one of [...set, ...deleted])
          change([one.time, one.phase, one.key, one.id], set.includes(one));
    });
    const job = (from) => void PASSING[name](from).sink('out', sink);
    await run(job, at('a@0 b@1'));
    for (const first of [10, 100])
      await run(
        job,
        range(50).map((n) => ({ k: 'abc'[(n >> 1) % 3], t: first + n })),
      );
    expect(stored.size).toBeGreaterThan(0);
    expect(needless).toEqual([]);
  },
);
