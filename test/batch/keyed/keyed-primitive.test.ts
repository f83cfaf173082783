// The cache and the timer queue against plain maps, with tiny budgets and commits that lag a batch behind.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toStored } from '../../../src/base/codec.ts';
import { atOnce } from '../../../src/base/slicer.ts';
import { CachePool } from '../../../src/batch/keyed/state/cache-pool.ts';
import { Cells } from '../../../src/batch/keyed/state/cells.ts';
import { TimerQueue } from '../../../src/batch/keyed/state/timer-queue.ts';
import type { Store, WriteSet } from '../../../src/contracts/store.ts';
import { commit, ownedStore } from '../../stores/support.ts';

const batchesOf = <T>(step: fc.Arbitrary<T>) =>
  fc.array(
    fc.record({ steps: fc.array(step, { maxLength: 40, size: 'max' }), lag: fc.nat(2), restart: fc.nat(5) }),
    {
      minLength: 2,
      maxLength: 8,
    },
  );

/** Lag 0 commits a batch at once; 1 commits it without the task knowing; 2 only after the next batch. */
async function runBatches<T>(
  store: Store,
  batches: { steps: T[]; lag: number; restart: number }[],
  task: { open(): Promise<void>; run(steps: T[], sequence: number, confirmed: number): Promise<WriteSet> },
) {
  let [sequence, confirmed] = [0, 0];
  let staged: WriteSet[] = [];
  const flush = async () => {
    for (const writes of staged) await commit(store, writes);
    staged = [];
  };
  for (const { steps, lag, restart } of batches) {
    if (sequence === 0 || restart === 0) {
      await flush();
      await task.open();
      [sequence, confirmed] = [0, 0];
    }
    const writes = await task.run(steps, ++sequence, confirmed);
    await flush();
    staged.push(writes);
    if (lag < 2) await flush();
    confirmed = lag === 0 ? sequence : sequence - 1;
  }
}

test.each([false, true])(
  'entries and ranges read as a plain map does, with loadsKeys %s',
  async (loadsKeys) => {
    const subkey = fc.oneof(fc.constant(''), fc.nat(60).map(String));
    const step = fc.record({
      action: fc.constantFrom('set', 'set', 'fill', 'delete', 'get', 'range', 'undone'),
      key: fc.constantFrom('1', '12'),
      subkey,
      to: fc.oneof(subkey, fc.constant('~')),
      limit: fc.constantFrom(1, 3, 20, Infinity),
      value: fc.oneof(fc.integer(), fc.constant('text')),
    });
    await fc.assert(
      fc.asyncProperty(batchesOf(step), fc.constantFrom(0, 4000, 1e9), async (batches, bytesMax) => {
        const store = await ownedStore();
        const model = { 1: new Map(), 12: new Map() };
        let cells: Cells;
        await runBatches(store, batches, {
          async open() {
            const empty = await store.isEmpty('s');
            cells = new Cells(store, 's', { ranged: true, loadsKeys } as any, {
              bytesMax,
              readBytes: bytesMax / 100,
              empty,
              seed: 1,
            });
          },
          async run(steps, sequence, confirmed) {
            atOnce(cells.begin(sequence, confirmed));
            for (const { action, key, subkey, to, limit, value } of steps) {
              if (action === 'get') {
                // What is wanted ahead may be left unread.
                while (!cells.want(key, subkey)) {
                  for (const later of steps) cells.want(later.key, later.subkey);
                  await cells.load();
                }
                expect(cells.get(key, subkey)).toBe(model[key].get(subkey));
              } else if (action === 'range') {
                while (!cells.wantRange(key, subkey, to, limit)) {
                  for (const later of steps) cells.wantRange(later.key, later.subkey, later.to, later.limit);
                  await cells.load();
                }
                const inRange = [...model[key]].filter(([at]) => at >= subkey && at < to);
                expect(cells.range(key, subkey, to, limit)).toEqual(
                  inRange.sort(([a], [b]) => (a < b ? -1 : 1)).slice(0, limit),
                );
              } else if (action === 'undone') {
                cells.write(key, subkey, cells.write(key, subkey, toStored(value)));
              } else {
                for (const at of action === 'fill'
                  ? Array.from({ length: 40 }, (_, i) => String(i))
                  : [subkey]) {
                  cells.write(key, at, action === 'delete' ? null : toStored(value));
                  if (action === 'delete') model[key].delete(at);
                  else model[key].set(at, value);
                }
              }
            }
            return { entries: cells.takeWrites() };
          },
        });
      }),
      { seed: 1, numRuns: 150 },
    );
  },
);

test('a cache may use the room that the others leave, and always its own share', () => {
  const pool = new CachePool();
  const [a, b] = [pool.join('a', 100), pool.join('b', 100)];
  expect([b(30), a(160)]).toEqual([200, 170]);
  expect([b(90), a(160)]).toEqual([100, 110]);
  pool.join('b', 100);
  expect(a(160)).toBe(200);
});

test('timers come out as from a sorted list', async () => {
  const timer = fc.record({
    time: fc.integer({ min: -2, max: 4 }),
    phase: fc.constantFrom(0 as const, 1 as const),
    key: fc.constantFrom('"\uffff"', '"😀"'),
    id: fc.constantFrom('', 'x'),
    value: fc.option(fc.nat(9).map(String)),
  });
  const step = fc.record({ action: fc.constantFrom('set', 'set', 'set', 'delete', 'fire'), timer });
  const bytes = ({ time, phase, key, id }: any) => Buffer.from(`${time + 2}${phase}${key}${id}`);
  await fc.assert(
    fc.asyncProperty(
      batchesOf(step),
      fc.constantFrom(0, 1000, 1e9),
      fc.constantFrom(1, 3, 100),
      async (batches, bytesMax, pageRows) => {
        const store = await ownedStore();
        let model: any[] = [];
        let queue: TimerQueue;
        const fireAll = { steps: Array(60).fill({ action: 'fire' }), lag: 0, restart: bytesMax };
        await runBatches(store, [...batches, fireAll], {
          async open() {
            queue = new TimerQueue(store, {
              name: 's',
              clock: 'event',
              task: 0,
              tasks: 1,
              bytesMax,
              pageRows,
              readBytes: 2 + bytesMax,
            });
          },
          async run(steps, sequence, confirmed) {
            atOnce(queue.begin(sequence, confirmed));
            for (const { action, timer } of steps) {
              if (action === 'fire') {
                while (queue.needsPage) await queue.loadPage();
                const first = model.sort((a, b) => bytes(a).compare(bytes(b))).shift();
                expect(queue.first).toEqual(first);
                if (first) queue.delete(first);
              } else {
                model = model.filter((one) => !bytes(one).equals(bytes(timer)));
                if (action === 'set') model.push(timer);
                queue[action as 'set' | 'delete'](timer);
              }
            }
            return { timers: queue.takeWrites() };
          },
        });
        expect(await store.lastTimer('s', 'event')).toBeUndefined();
      },
    ),
    { seed: 1, numRuns: 150 },
  );
});
