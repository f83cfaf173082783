// A SQLite store on a shared thread. It is in memory, where no timer starts a fold.
import { expect, test } from 'vitest';
import { hurriedSlicer, onEveryTurn } from '../support/slicer.ts';
import { commit, nextCommit, ownedStore } from './support.ts';

const keys = Array.from({ length: 2000 }, (_, i) => String((i * 7919) % 2003));
const valuesAt = (round: number) => keys.map((key) => Number(key) + round);
const entriesAt = (round: number) => ({ entries: [{ name: 's', keys, values: valuesAt(round) }] });
const waiting = (some: string[]) => ({
  timers: [
    {
      name: 's',
      clock: 'event' as const,
      set: some.map((key) => ({ time: Number(key), phase: 1 as const, key, id: '', value: null })),
      deleted: [],
    },
  ],
});

async function setUp(sliceMs = 5) {
  const limits = { directLines: 20, runsMax: 3, smallStep: 1 << 16, largeStep: 1 << 23 };
  const store = await ownedStore(':memory:', { limits, slicer: hurriedSlicer(sliceMs) });
  let turns = 0;
  onEveryTurn(() => turns++);
  async function inTurns<T>(work: () => Promise<T>): Promise<T> {
    const before = turns;
    const result = await work();
    expect(turns - before).toBeGreaterThan(1);
    return result;
  }
  return { store, inTurns };
}

test('merges, the last fold and large reads take many turns, with no transaction open in any', async () => {
  const { store, inTurns } = await setUp();
  const wasOpen = new Set<boolean>();
  onEveryTurn(() => wasOpen.add(store['file'].db.inTransaction));
  for (const round of [1, 2, 3]) await commit(store, entriesAt(round));
  await inTurns(() => commit(store, entriesAt(4), waiting(keys)));
  const subkeys = keys.map(() => '');
  expect(await inTurns(() => store.readEntries('s', keys, subkeys))).toEqual(valuesAt(4));
  await inTurns(() => store.settle(new AbortController().signal));
  const ranges = keys.map((key) => ({ key, from: '', to: 'z', limit: 9 }));
  expect(await inTurns(() => store.readRanges('s', ranges))).toEqual(
    valuesAt(4).map((value) => [['', value]]),
  );
  expect(await inTurns(() => store.waitingRows('s'))).toBe(keys.length);
  expect((await store.lastTimer('s', 'event'))?.time).toBe(Math.max(...keys.map(Number)));
  expect([...wasOpen]).toEqual([false]);
});

test('a merge deletes from the base as it goes', async () => {
  const { store } = await setUp(30);
  await commit(store, entriesAt(1));
  await store.settle(new AbortController().signal);
  const isGone = (key: string) => Number(key) % 10 > 0;
  const gone = keys.filter(isGone);
  await commit(store, { entries: [{ name: 's', keys: gone, values: gone.map(() => null) }] });
  const others = keys.map((key) => `"${key}"`);
  for (const round of [1, 2, 3])
    await commit(store, { entries: [{ name: 's', keys: others, values: valuesAt(round) }] });
  expect(store['file'].value('SELECT count(*) FROM entries')).toBe(keys.length - gone.length);
  const found = await store.readEntries(
    's',
    keys,
    keys.map(() => ''),
  );
  expect(found).toEqual(keys.map((key) => (isGone(key) ? null : Number(key) + 1)));
});

test('the limit in bytes holds for a read as a whole', async () => {
  const { store } = await setUp();
  await commit(store, { entries: [{ name: 's', keys, values: keys.map(() => '"12345678"') }] });
  const [subkeys, ranges] = [keys.map(() => ''), keys.map((key) => ({ key, from: '', to: 'z', limit: 9 }))];
  const lengths = async (bytesMax: number) => [
    (await store.readEntries('s', keys, subkeys, bytesMax))?.length,
    (await store.readRanges('s', ranges, bytesMax))?.length,
  ];
  expect(await lengths(20_000)).toEqual([2000, 2000]);
  expect(await lengths(19_999)).toEqual([undefined, undefined]);
});

test('a count that a commit interrupts is that of one commit', async () => {
  const { store } = await setUp();
  await commit(store, waiting(keys));
  const counted = store.waitingRows('s');
  await commit(store, waiting(['-1', '9999']));
  expect(await counted).toBe(keys.length + 2);
});

test('a commit that is fenced while it waits for its turn writes nothing', async () => {
  const { store } = await setUp();
  for (const round of [1, 2, 3]) await commit(store, entriesAt(round));
  const stop = onEveryTurn(() => (stop(), store.recover('rival', true)));
  expect(await store.commit(await nextCommit(store, entriesAt(4)))).toBe('fenced');
  expect(
    await store.readEntries(
      's',
      keys,
      keys.map(() => ''),
    ),
  ).toEqual(valuesAt(3));
});
