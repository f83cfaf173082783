// Every kind of `within`, with limits so small that rows are sealed into blocks and read back from the store.
import fc from 'fast-check';
import { pipeline, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { planOf } from '../../src/pipeline/planner.ts';
import { FAULT_KINDS } from '../../src/testing/simulator/faults.ts';
import { resultOf } from '../../src/testing/trial.ts';
import { at, byKey, deploys, sink, source, timed } from '../batch/deploys.ts';
import { bag, RUNS } from './scenario.ts';

const LAG = 4;
const windowOf = (t) => Math.floor(t / 7) * 7;

/** `until` is the last time at which a row of that side can get a partner. */
const bounds = (within, before, after) => ({
  within,
  match: (l, r) => r.t >= l.t - before && r.t <= l.t + after,
  until: (side, t) => t + (side === 0 ? after : before),
  extra: () => ({}),
});
const KINDS = [
  bounds(3, 3, 3),
  bounds({ before: 0, after: 9 }, 0, 9),
  bounds({ before: 2, after: 0 }, 2, 0),
  bounds({ before: Infinity, after: 1 }, Infinity, 1),
  bounds(Infinity, Infinity, Infinity),
  {
    within: tumbling(7),
    match: (l, r) => windowOf(l.t) === windowOf(r.t),
    until: (_, t) => windowOf(t) + 6,
    extra: (t) => ({ start: windowOf(t), end: windowOf(t) + 7 }),
  },
];

const draft = fc.record({
  k: fc.constantFrom('a', 'a', 'a', 'b'),
  step: fc.nat(3),
  back: fc.nat(LAG),
  v: fc.constantFrom('', 'é"\n,]', 2n ** 70n, { $date: 1 }, 'x'.repeat(900), 'y'.repeat(20_000)),
});
const side = fc.array(draft, { minLength: 1, maxLength: 24, size: 'max' }).map((drafts) => {
  let latest = -15;
  return drafts.map(({ k, step, back, v }, id) => ({ id, k, t: (latest += step) - back, v }));
});
const ways = fc.record({
  workers: fc.integer({ min: 1, max: 2 }),
  batchSize: fc.constantFrom(1, 3, 100),
  pageRows: fc.constantFrom(1, 3, 1000),
  cacheBytes: fc.constantFrom(0, 1e7),
  faults: fc.array(
    fc.record({ kind: fc.constantFrom(...FAULT_KINDS), txid: fc.integer({ min: 1, max: 3 }) }),
    { maxLength: 1 },
  ),
});

test.each(KINDS.map((kind, i) => [i, kind] as const))(
  'a join gives its pairs, and holds just the rows that may get more: %i',
  async (_, { within, match, until, extra }) => {
    const types = ['inner', 'left', 'outer'].slice(
      0,
      [0, 1, 2].findIndex((n) => n === 2 || until(n, 0) === Infinity) + 1,
    );
    await fc.assert(
      fc.asyncProperty(side, side, fc.constantFrom(...types), ways, async (lefts, rights, type, way) => {
        const job = (from) =>
          timed(from('l'), LAG)
            .join('j', timed(from('r'), LAG), { within, type })
            .map((pair) => {
              const copy = structuredClone(pair);
              // No other pair may see this.
              for (const row of [pair.left, pair.right]) if (row) row.id = -1;
              return copy;
            })
            .sink('out', sink);
        const { sim, run } = deploys();
        const halves = (from, to) => ({ l: lefts.slice(from, to), r: rights.slice(from, to) });
        await run(job, halves(0, 8), way);
        await run(job, halves(8, Infinity), { ...way, faults: [] });

        const watermark = Math.min(
          ...[lefts, rights].map((rows) => Math.max(...rows.map(({ t }) => t)) - LAG),
        );
        const held = ['a', 'b'].flatMap((key) =>
          [lefts, rights].flatMap((rows, port) =>
            rows
              .filter(({ k, t }) => k === key && until(port, t) >= watermark)
              .sort((a, b) => a.t - b.t)
              .map((row) => ({ key, value: { side: ['left', 'right'][port], time: row.t, row } })),
          ),
        );
        expect((await resultOf(sim)).result.states.j).toEqual(held);

        const { sinks } = await run(job, {}, { ...way, faults: [], drain: true });
        const isPair = (l, r) => l.k === r.k && match(l, r);
        const pair = (left, right) => ({ key: (left ?? right).k, ...extra((left ?? right).t), left, right });
        const expected = [
          ...lefts.flatMap((l) => rights.filter((r) => isPair(l, r)).map((r) => pair(l, r))),
          ...lefts
            .filter((l) => type !== 'inner' && !rights.some((r) => isPair(l, r)))
            .map((l) => pair(l, null)),
          ...rights
            .filter((r) => type === 'outer' && !lefts.some((l) => isPair(l, r)))
            .map((r) => pair(null, r)),
        ];
        expect(bag(sinks.out ?? [])).toEqual(bag(expected));
      }),
      { ...RUNS, numRuns: RUNS.numRuns / 2 },
    );
  },
);

test('a join without a bound needs no times, and keeps its rows through a drain', async () => {
  const job = (from) =>
    byKey(from('l'))
      .join('j', byKey(from('r')), { within: Infinity })
      .map(({ key, left, right }) => `${key}:${left.t}/${right.t}`)
      .sink('out', sink);
  const { run } = deploys();
  await run(job, { l: at('a@1 a@2 b@3'), r: at('c@4') }, { drain: true, pageRows: 2 });
  const { sinks, state } = await run(job, { l: at('c@5'), r: at('a@6') });
  expect(sinks.out.sort()).toEqual(['a:1/6', 'a:2/6', 'c:5/4']);
  expect(state('j').b).toEqual({ side: 'left', time: null, row: { k: 'b', t: 3 } });
});

test("a time outside a window's calendar is that row's error", async () => {
  const job = (from) =>
    timed(from('l'))
      .join('j', timed(from('r')), { within: tumbling('day', { zone: 'Asia/Tokyo' }) })
      .sink('out', sink);
  const rows = { l: at('a@-8640000000000000 a@1'), r: at('a@2') };
  const { sinks, letters } = await deploys().run(job, rows, { onError: 'dead-letter' });
  expect(letters).toEqual([['error', rows.l[0]]]);
  expect(sinks.out).toMatchObject([{ start: -9 * 3_600_000, left: { t: 1 }, right: { t: 2 } }]);
});

test('the rows of a format 1 join find partners beside new ones, and then go', async () => {
  const job = (from) =>
    timed(from('l'), 100)
      .join('j', timed(from('r'), 100), { within: 5 })
      .map(({ left, right }) => `${left.t}/${right.t}`)
      .sink('out', sink);
  const storesSingly = {
    needs() {},
    onRow({ value: row, time, order }, keyed) {
      const id = `lp${String(time).padStart(16, '0')}${order}`;
      keyed.set(id, { row });
      keyed.setTimer({ clock: 'event', time: time + 5, phase: 2, id });
    },
  };
  const operator = {
    shape: { kind: 'join', detail: 'inner within 5ms' },
    timed: true,
    clocks: ['event'],
    show: (_, { row }) => ({ value: { side: 'left', time: row.t, row } }),
    create: () => storesSingly,
  };
  const { sim, deploy, run } = deploys();
  deploy(job, { l: at('a@10 a@30 b@11'), r: [] });
  const plan = planOf(pipeline('job', (p) => job((name) => p.source(name, source))));
  sim.deploy(() => ({ ...plan, steps: [{ ...plan.steps[0], operator: operator as any }] }));
  await sim.finish();

  await run(job, { l: at('a@12 a@13'), r: at('a@14') }, { pageRows: 2 });
  const held = (await resultOf(sim)).result.states.j.map(
    ({ key, value }: any) => `${key} ${value.side} ${value.time}`,
  );
  expect(held).toEqual(['a left 10', 'a left 12', 'a left 13', 'a left 30', 'a right 14', 'b left 11']);
  const { sinks, state } = await run(job, { l: at('z@1000'), r: at('a@15 a@26 b@6 y@1000') });
  expect(sinks.out.sort()).toEqual(['10/14', '10/15', '11/6', '12/14', '12/15', '13/14', '13/15', '30/26']);
  expect(Object.keys(state('j'))).toEqual(['y', 'z']);
});
