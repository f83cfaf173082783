// What is the key-value store's own: runs, garbage, pins, damage and limits. kv-faults.test.ts breaks it at every call.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import type { Store } from '../../src/contracts/store.ts';
import { keysOf, runsOf, type KvHead } from '../../src/stores/kv/head.ts';
import { readRecord } from '../../src/stores/kv/records.ts';
import { kvServer } from '../../src/stores/kv/server.ts';
import { TUNING } from '../../src/stores/kv/tuning.ts';
import { parseAddress } from '../../src/stores/zookeeper/address.ts';
import { tempDir } from '../support/files.ts';
import { MemoryKv, tinyTuning } from './kv-memory.ts';
import { collect, commit, NAMES, nextCommit, nextInPieces, put } from './support.ts';

async function owned(kv = new MemoryKv(), tuning = {}) {
  const server = kvServer(() => kv, { ...tinyTuning(), ...tuning });
  const store = await server.open('');
  onTestFinished(() => store.close());
  await store.alter({ pipeline: 'p', declare: NAMES, reset: [] });
  await store.recover('me', true);
  const head = async () => (await readRecord<KvHead>(kv, 'head'))!.value;
  const garbage = async () => kv.blocks.size - runsOf(await head()).flatMap(keysOf).length;
  return { kv, store, head, garbage, reader: () => server.read('') };
}

const keysTo = (length: number, from = 0) => Array.from({ length }, (_, i) => `${1000 + from + i}`);
const setAll = (store: Store, keys: string[], value: number | string | null) =>
  commit(store, { entries: [{ name: 's', keys, values: keys.map(() => value) }] });
const idle = () => new Promise(setImmediate);

test('any history of writes and removals reads as a map, from few runs and with no garbage', async () => {
  const change = fc.tuple(fc.constantFrom(...keysTo(60)), fc.option(fc.nat(9), { freq: 3 }));
  const batch = fc.uniqueArray(change, { selector: ([key]) => key, maxLength: 25 });
  const history = fc.array(fc.tuple(batch, fc.boolean()), { minLength: 20, maxLength: 30 });
  await fc.assert(
    fc.asyncProperty(history, async (batches) => {
      const { store, head, garbage } = await owned();
      const model = new Map<string, number | null>();
      for (const [changes, inPieces] of batches) {
        const sets = changes.map(([key, value]) => put(key, value));
        await store.commit(await nextInPieces(store, sets, (place) => inPieces && place % 4 === 0));
        for (const [key, value] of changes) model.set(key, value);
        const keys = keysTo(60);
        expect(await store.readEntries('s', keys, Array(60).fill(''))).toEqual(
          keys.map((key) => model.get(key) ?? null),
        );
      }
      const rows = [...model].filter(([, value]) => value !== null).sort();
      expect((await collect(store.query('s'))).map(({ key, value }) => [key, value])).toEqual(rows);
      await store.settle!(new AbortController().signal);
      await idle();
      expect((await head()).tables['state:s']?.runs.length ?? 0).toBeLessThan(8);
      expect(await garbage()).toBe(0);
    }),
    { seed: 1, numRuns: 4 },
  );
});

test('a long read keeps the runs of its commit, until it ends or its lease does', async () => {
  const { kv, store, garbage, reader } = await owned(undefined, { leafBytes: 100_000, mergeBytes: 2 ** 24 });
  const keys = keysTo(40);
  const fill = (letter: string) => setAll(store, keys, `"${letter.repeat(30_000)}"`).then(idle);
  const begin = async () => {
    const pages = (await reader()).query('s')[Symbol.asyncIterator]();
    const first = (await pages.next()).value;
    return async () => [...first, ...(await collect({ [Symbol.asyncIterator]: () => pages }))];
  };
  await fill('a');
  const finish = await begin();
  for (const letter of 'bc') await fill(letter);
  await store.recover('me', false);
  await idle();
  expect((await finish()).map(({ value }) => value[1]).join('')).toBe('a'.repeat(40));
  for (const letter of 'de') await fill(letter);
  expect(await garbage()).toBe(0);

  const lapsed = await begin();
  kv.now = async () => Date.now() + 61_000;
  for (const letter of 'fg') await fill(letter);
  expect(await garbage()).toBe(0);
  await expect(lapsed()).rejects.toMatchObject({ code: 'READ_INTERRUPTED' });
});

test('a sweep that is slow takes the pieces of earlier attempts, and none of its own', async () => {
  const { kv, store } = await owned();
  await nextInPieces(store, [put('1', 1)]);
  await idle();
  const stale = [...kv.blocks.keys()];
  const list = kv.list.bind(kv);
  let release!: () => void;
  kv.list = (...args) => new Promise<void>((resolve) => (release = resolve)).then(() => list(...args));
  await store.recover('me', false);
  const next = await nextInPieces(store, [put('2', 2)]);
  release();
  await idle();
  expect([stale.length, kv.blocks.size, kv.blocks.has(stale[0]!)]).toEqual([1, 1, false]);
  expect(await store.commit(next)).toBe('committed');
});

test('a block or a head that is changed, swapped or gone is named', async () => {
  const { kv, store, head, reader } = await owned();
  const dir = tempDir();
  await setAll(store, keysTo(12), 1);
  const keys = (await head()).tables['state:s']!.runs.flatMap(keysOf);
  const read = async () => collect((await reader()).query('s'));
  const flipped = (value: Buffer) =>
    Buffer.from(value.map((byte, i) => byte ^ Number(i === value.length - 12)));
  for (const [i, key] of keys.entries()) {
    const whole = kv.blocks.get(key)!;
    for (const wrong of [flipped(whole), whole.subarray(0, -1), kv.blocks.get(keys.at(i - 1)!), undefined]) {
      kv.blocks.set(key, wrong!);
      await expect(read()).rejects.toMatchObject({
        code: 'STATE_CORRUPT',
        message: expect.stringContaining(key),
      });
    }
    await expect((await reader()).savepoint(join(dir, 'a.db'))).rejects.toMatchObject({
      code: 'STATE_CORRUPT',
    });
    kv.blocks.set(key, whole);
  }
  expect(await read()).toHaveLength(12);
  const { value, version } = kv.records.get('head')!;
  for (const [wrong, code] of [
    [flipped(value), 'STATE_CORRUPT'],
    [Buffer.from(`${value}`.replace('leister 1', 'leister 2')), 'STATE_NEWER'],
    [Buffer.from('{}'), 'STATE_FOREIGN'],
  ] as const) {
    kv.records.set('head', { value: wrong, version });
    await expect(read()).rejects.toMatchObject({ code });
  }
});

test('a state in format 1 is read and goes on', async () => {
  // Two commits: 1 at forty keys, and then the removal of the first five.
  const { head, blocks } = JSON.parse(readFileSync(new URL('formats/kv-1.json', import.meta.url), 'utf8'));
  const kv = new MemoryKv();
  await kv.swap('head', undefined, Buffer.from(head));
  await kv.put(Object.entries<string>(blocks).map(([key, value]) => [key, Buffer.from(value, 'base64')]));
  const { store } = await owned(kv, { uniqueId: TUNING.uniqueId });
  const read = () => store.readEntries('s', keysTo(41), Array(41).fill(''));
  const values = [...Array(5).fill(null), ...Array(35).fill(1)];
  expect(await read()).toEqual([...values, null]);
  await commit(store, put('1040', 2));
  expect(await read()).toEqual([...values, 2]);
  expect((await store.checkpoints(9)).map(({ txid }) => txid)).toEqual([3, 2, 1]);
});

test.for(['gone back', 'lost'])('a run stops for good when its server has %s', async (what) => {
  const { kv, store } = await owned();
  const old = kv.records.get('head')!;
  await commit(store, put('1', 1));
  const [next, current] = [await nextCommit(store, put('1', 2)), kv.records.get('head')!];
  kv.records.set('head', (what === 'lost' ? undefined : old)!);
  const lost = { code: 'STATE_LOST', message: expect.stringContaining(what) };
  await expect(store.commit(next)).rejects.toMatchObject(lost);
  kv.records.set('head', current);
  await expect(store.recover('me', true)).rejects.toMatchObject(lost);
});

test('the limit counts what is live, and a full state can still change and shrink', async () => {
  const { store, garbage } = await owned(new MemoryKv({ state: { bytes: 20_000, advice: 'Move.' } }), {
    leafBytes: 2000,
  });
  const value = (n: number) => `"${`${n}`.repeat(100)}"`;
  for (let n = 0; n < 5; n++) expect(await setAll(store, keysTo(160), value(n))).toBe('committed');
  for (const count of [20, 2000])
    await expect(setAll(store, keysTo(count, 160), value(9))).rejects.toMatchObject({ code: 'STATE_FULL' });
  const pieces = keysTo(2000, 160).map((key) => put(key, value(9)));
  await expect(nextInPieces(store, pieces)).rejects.toMatchObject({ code: 'STATE_FULL' });
  expect((await collect(store.query('s'))).map((row) => row.value)).toEqual(Array(160).fill(value(4)));
  await store.recover('me', false);
  await setAll(store, keysTo(20), null);
  expect(await setAll(store, keysTo(20, 160), value(9))).toBe('committed');
  await idle();
  expect(await garbage()).toBe(0);
});

test('a ZooKeeper URL names servers, a path and a login, and a wrong one is refused without being repeated', () => {
  expect(parseAddress('zookeeper://me:a%40b@one,two:2182/a/b/?limitMb=4')).toEqual({
    ...{ shown: 'zookeeper://one:2181,two:2182/a/b', servers: ['one:2181', 'two:2182'] },
    ...{ path: '/a/b', credentials: 'me:a@b', limitMb: 4 },
  });
  for (const [rest, problem] of [
    ['@host', 'needs a host and a path'],
    ['/x@host/a', 'write / ? #'],
    ['@host:70000/a', 'needs a host'],
    ['@host,/a', 'needs a host'],
    ['%@host/a', '%25'],
    ['@host/zookeeper/a', 'cannot be under'],
    ['@host/a/..', 'cannot be under'],
    ['@host/a?limitmb=1', 'limitMb'],
    ['@host/a?limitMb=257', 'from 1 to 256'],
    ['@host/a?passwordEnv=X', 'Keep one'],
  ]) {
    const parse = () => parseAddress(`zookeeper://me:secret${rest}`);
    expect(parse).toThrow(problem);
    expect(parse).not.toThrow('secret');
  }
  expect(() => parseAddress('zookeeper://me@host/a')).toThrow('both a user and a password');
});
