import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defineSource, pipeline, start } from '../../src/index.ts';
import { at, deploys, range, sink, timed } from '../batch/deploys.ts';
import { tempDir } from '../support/files.ts';
import { savedRuns } from './saved.ts';
import {
  asInput,
  bag,
  byKey,
  inTimeOrder,
  lags,
  onTime,
  partitions,
  type Row,
  run,
  RUNS,
  settings,
  source,
} from './scenario.ts';

function asOf(lefts: Row[], rights: Row[], within = Infinity) {
  return inTimeOrder(lefts).map((left) => {
    const fits = ({ key, time }: Row) => key === left.key && time <= left.time && left.time - time <= within;
    return { key: left.key, left, right: inTimeOrder(rights).findLast(fits) ?? null };
  });
}

const withins = fc.constantFrom(undefined, 0, 1, 5);
const withTimes = () => ({ execute: (row: unknown, { time, emit }: any) => emit({ row, time }) });

test('each left row goes on in its order and at its time, with the latest right row that is young enough', async () => {
  await fc.assert(
    fc.asyncProperty(
      partitions(2),
      partitions(),
      lags,
      lags,
      withins,
      settings,
      async (lefts, rights, leftLag, rightLag, within, options) => {
        const { out } = await run(lefts, { ...options, inputs: { right: asInput(rights) } }, (rows, p) =>
          byKey(rows, leftLag)
            .joinAsOf('pairs', byKey(p.source('right', source), rightLag), { within })
            .groupBy(() => null)
            .statefulBolt('times', withTimes, { order: 'eventTime' }),
        );
        const pairs = asOf(onTime(lefts, leftLag), onTime(rights, rightLag), within);
        expect(out).toEqual(pairs.map((row) => ({ row, time: row.left.time })));
      },
    ),
    RUNS,
  );
});

test('a stream joins with itself, and each copy that flatMap made is a row of its own', async () => {
  const copies = (row: Row) => [row, { ...row, id: `${row.id}'` }];
  await fc.assert(
    fc.asyncProperty(partitions(2), withins, settings, async (parts, within, options) => {
      const { out } = await run(parts, options, (rows) => {
        const grouped = byKey(rows.flatMap(copies), 100);
        return grouped.joinAsOf('pairs', grouped, { within });
      });
      const all = parts.flat().flatMap(copies);
      expect(bag(out)).toEqual(bag(asOf(all, all, within)));
    }),
    { ...RUNS, numRuns: RUNS.numRuns / 4 },
  );
});

test.each([
  ['five keys', (time: number) => time % 5, undefined, { entries: 5, timers: 4 }],
  // The right rows of the last 8 times, less the 2 that wait. Each has a timer, and so have the 4 waiting rows.
  ['ever new keys and a within', (time: number) => time, 6, { entries: 6, timers: 10 }],
])('the state does not grow with the rows: %s', async (_, key, within, expected) => {
  const saved = savedRuns<number>();
  for (const times of [range(100), range(1000).slice(100)]) {
    await saved.run(times, (rows) => {
      const grouped = rows.eventTime((time) => time, { lag: 1 }).groupBy(key);
      return grouped.joinAsOf('pairs', grouped, { within });
    });
    expect(saved.stored()).toEqual(expected);
  }
});

test.each([
  ['a@5', 'a@1 a@6 a@7', { side: 'left', rows: 3, heldBy: { source: 'left' } }],
  ['a@2 a@3', 'a@1', { side: 'right', rows: 3, heldBy: { source: 'right' } }],
  ['a@2 a@3', undefined, { side: 'right', rows: 2, heldBy: null }],
])('the summary names the side that is behind: %s and %s', async (left, right, expected) => {
  const program = pipeline('sides', (p) => {
    const [lefts, rights] = Object.entries({ left, right }).map(([name, text]) => {
      const read = (_: string, position?: number) => ({ rows: position ? [] : at(text!), position: 1 });
      return timed(p.source(name, defineSource({ partitions: () => (text ? ['all'] : []), read })));
    });
    lefts.joinAsOf('pairs', rights).sink('out', sink);
  });
  const job = await start(program, { state: join(tempDir(), 'state.db'), onNotice() {} });
  expect((await job.done).waitingRows).toMatchObject([expected]);
});

const priced =
  ({ swapped = false, within = undefined as number | undefined, refused = '', to = 'out' } = {}) =>
  (from: any) => {
    const check = (row: any) => (`${row.k}@${row.t}` === refused ? JSON.parse('{') : row);
    const sides = ['sales', 'prices'].map((name) => timed(from(name).map(check)));
    const [left, right] = swapped ? sides.reverse() : sides;
    left.joinAsOf('pairs', right, { within }).sink(to, sink);
    if (to !== 'out') from('other').sink('out', sink);
  };
const unjoined = (from: any) => from('sales').merge(from('prices')).sink('out', sink);
const pairsOf = ({ sinks }: any) => sinks.out.map(({ left, right }) => `${left.t}:${right?.t}`).join(' ');

test.each([
  ['its sides are swapped', priced({ swapped: true }), 'its two sides have changed places'],
  [
    'it gets a within',
    priced({ within: 5 }),
    'saved as join as of, but the pipeline now asks for join as of, within 5ms',
  ],
  ['it is removed', unjoined, 'would never reach "out"'],
  ['its sink is moved away', priced({ to: 'elsewhere' }), 'would never reach "out"'],
])('with rows that only wait, a run is refused if %s, and nothing is lost', async (_, changed, reason) => {
  const { run } = deploys();
  await run(priced(), { sales: at('a@5'), prices: at('a@1') });
  await expect(run(changed, {})).rejects.toThrow(reason);
  expect(pairsOf(await run(priced(), {}, { drain: true }))).toBe('5:1');
});

test('sides that one helper has made of one source are told apart by the rows that wait', async () => {
  const { run } = deploys();
  const program = (kinds: string[]) => (from: any) => {
    const rows = from().eventTime((row) => row.t, { lag: 100 });
    const sides = Object.fromEntries(
      kinds.map((kind) => [kind, rows.filter((row) => row.k === kind).groupBy(() => 1)]),
    );
    sides[kinds[0]].joinAsOf('pairs', sides[kinds[1]]).sink('out', sink);
  };
  await run(program(['sale', 'price']), at('price@1 sale@2'));
  await expect(run(program(['price', 'sale']))).rejects.toThrow('its two sides have changed places');
});

test('a right row outlasts a drain for as long as it is young enough', async () => {
  const { run } = deploys();
  const program = priced({ within: 10 });
  await run(program, { sales: at('a@5'), prices: at('a@1') }, { drain: true });
  await expect(run(priced({ within: 10, swapped: true }), {})).rejects.toThrow('changed places');
  const after = await run(program, { sales: at('a@5 a@11 a@12') }, { drain: true });
  expect([pairsOf(after), after.letters]).toEqual(['5:1 11:1 12:undefined', [['late', { k: 'a', t: 5 }]]]);
});

test.each([
  ['a left row that the watermark has passed is late', 'a@4', '2:1 12:11 20:15', 1],
  ['a left row that it has not passed is paired', 'a@20', '2:1 4:3 12:11 20:15', 0],
  ['a right row that it has passed is late', 'a@3', '2:1 4:1 12:11 20:15', 1],
  ['a right row that it has not passed counts', 'a@15', '2:1 4:3 12:11 20:15', 0],
])('of retried dead letters, %s', async (_, refused, pairs, late) => {
  const { run } = deploys();
  const rows = { sales: at('a@2 a@4 a@12 a@20'), prices: at('a@1 a@3 a@11 a@15') };
  await run(priced({ refused }), rows, { onError: 'dead-letter' });
  const after = await run(priced(), {}, { retryDeadLetters: true, drain: true });
  expect([pairsOf(after), after.letters]).toEqual([pairs, range(late).map(() => ['late', at(refused)[0]])]);
  expect(after.said.includes('lose to any other right row')).toBe(
    rows.prices.some(({ t }) => `a@${t}` === refused),
  );
});
