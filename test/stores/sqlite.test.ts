import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeKey } from '../../src/core/key.ts';
import { connectForWriting, migrate } from '../../src/stores/sqlite/connection.ts';
import { openSqliteReader, restoreSqlite } from '../../src/stores/sqlite/open.ts';
import { MIGRATIONS } from '../../src/stores/sqlite/schema.ts';
import { openSqliteStore } from '../../src/stores/sqlite/store.ts';
import { tempDir } from '../support/files.ts';
import { commit, NAMES, nextCommit, ownedStore } from './support.ts';

const put = (key: string, value: number | string | null) => ({
  entries: [{ name: 's', keys: [key], values: [value] }],
});

test('a commit needs the current owner, the current attempt and the next txid', async () => {
  const store = await ownedStore();
  const good = await nextCommit(store, put('"a"', 1));
  for (const wrong of [{ owner: 'other' }, { attempt: good.attempt - 1 }, { txid: 2 }, { txid: 0 }]) {
    expect(await store.commit({ ...good, ...wrong })).toBe('fenced');
  }
  expect(await store.isEmpty('s')).toBe(true);
  expect(await store.commit(good)).toBe('committed');
  expect(await store.commit(good)).toBe('fenced');
});

test('a superseded owner can neither recover, commit nor move a sink', async () => {
  const store = await ownedStore();
  await commit(store, { outbox: [{ sink: 'out', rows: '[1]' }] });
  const stale = await nextCommit(store, put('"a"', 1));
  await store.recover('next', true);
  expect(await store.recover('me', false)).toBeUndefined();
  expect(await store.commit(stale)).toBe('fenced');
  expect(await store.updateSink('me', 'out', { delivered: 1, mark: '1' })).toBe(false);
  expect(await store.nextDelivery('out')).toMatchObject({ txid: 1, parts: ['[1]'] });
});

test('a commit that fails midway leaves nothing', async () => {
  const store = await ownedStore();
  const broken = { entries: [{ name: 'undeclared', keys: ['1'], values: [1] }] };
  await expect(
    commit(store, put('"a"', 1), { outbox: [{ sink: 'out', rows: '[1]' }] }, broken),
  ).rejects.toThrow();
  expect([(await store.head()).txid, await store.isEmpty('s'), await store.nextDelivery('out')]).toEqual([
    0,
    true,
    undefined,
  ]);
});

test('any key and any number come back exactly, singly and in bulk', async () => {
  const key = fc
    .oneof(fc.string({ unit: 'binary' }), fc.integer(), fc.constantFrom('\ud800', "'; DROP TABLE entries"))
    .map(encodeKey);
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((n) => n !== 0);
  const value = fc.oneof(number, fc.maxSafeInteger(), fc.constantFrom('"12"', 'null', '[1]', null));
  const store = await ownedStore();
  const model = new Map();
  await fc.assert(
    fc.asyncProperty(
      fc.uniqueArray(fc.tuple(key, value), { selector: ([k]) => k, maxLength: 400, size: 'max' }),
      async (pairs) => {
        await commit(store, {
          entries: [{ name: 's', keys: pairs.map(([k]) => k), values: pairs.map(([, v]) => v) }],
        });
        for (const [k, v] of pairs) model.set(k, v);
        const keys = [...model.keys()];
        expect(
          await store.readEntries(
            's',
            keys,
            keys.map(() => ''),
          ),
        ).toEqual([...model.values()]);
      },
    ),
    { seed: 1, numRuns: 15 },
  );
});

test('the history of checkpoints is bounded', async () => {
  const store = await ownedStore();
  for (let i = 0; i < 1005; i++) await commit(store, put('"a"', i));
  const txids = (await store.checkpoints(5000)).map(({ txid }) => txid);
  expect([txids.length, txids[0], txids.at(-1)]).toEqual([1000, 1005, 6]);
});

test('a file runs in WAL mode with full syncs', () => {
  const { db } = connectForWriting(join(tempDir(), 'a.db'), 'lineage');
  expect([db.pragma('journal_mode', { simple: true }), db.pragma('synchronous', { simple: true })]).toEqual([
    'wal',
    2,
  ]);
  db.close();
});

test("another program's database is refused and left untouched", () => {
  const path = join(tempDir(), 'other.db');
  new Database(path).exec('CREATE TABLE theirs (a)').close();
  const before = readFileSync(path);
  expect(() => openSqliteStore(path)).toThrow('not a Leister state file');
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('a restored savepoint has a new lineage, and its undelivered rows keep the old', async () => {
  const dir = tempDir();
  const store = await ownedStore(join(dir, 'a.db'));
  await commit(store, { outbox: [{ sink: 'out', rows: '[1]' }] });
  await store.savepoint(join(dir, 'saved.db'));
  await restoreSqlite(join(dir, 'saved.db'), join(dir, 'b.db'), false);
  const restored = await ownedStore(join(dir, 'b.db'));
  const { lineage } = await store.head();
  expect((await restored.head()).lineage).not.toBe(lineage);
  expect(await restored.nextDelivery('out')).toEqual({ lineage, txid: 1, parts: ['[1]'] });
});

test('migrations run in order from the version found, and all or not at all', async () => {
  const path = join(tempDir(), 'a.db');
  const store = await ownedStore(path);
  await commit(store, put('"a"', 1));
  const { lineage } = await store.head();
  await store.close();
  const db = new Database(path);
  const double = () => db.exec('UPDATE entries SET value = value * 2');
  const addOne = () => db.exec('UPDATE entries SET value = value + 1');
  const crash = () => db.exec('not sql');
  const state = () => [
    db.pragma('user_version', { simple: true }),
    db.prepare('SELECT value FROM state').pluck().get(),
  ];

  expect(() => migrate(db, path, 'unused', [...MIGRATIONS, double, crash])).toThrow();
  expect(state()).toEqual([MIGRATIONS.length, 1]);
  for (let twice = 0; twice < 2; twice++) migrate(db, path, 'unused', [...MIGRATIONS, double, addOne]);
  expect(state()).toEqual([MIGRATIONS.length + 2, 3]);
  expect(db.prepare('SELECT lineage FROM head').pluck().get()).toBe(lineage);
  db.close();
  expect(() => openSqliteReader(path)).toThrow('written by a newer Leister');
});

test('a reset empties one name, and keeps undelivered rows', async () => {
  const store = await ownedStore();
  const timer = { time: 1, phase: 0 as const, key: '"a"', id: '', value: null };
  await commit(store, put('"a"', 1), {
    timers: [{ name: 's', clock: 'event', set: [timer], deleted: [] }],
    outbox: [{ sink: 'out', rows: '[1]' }],
  });
  await store.alter({ pipeline: 'p', declare: NAMES, reset: ['out'] });
  expect([await store.isEmpty('s'), await store.lastTimer('s', 'event')]).toEqual([false, timer]);
  await store.alter({ pipeline: 'p', declare: NAMES, reset: ['s'] });
  expect([await store.isEmpty('s'), await store.lastTimer('s', 'event')]).toEqual([true, undefined]);
  expect(await store.nextDelivery('out')).toMatchObject({ txid: 1 });
});
