// The files in which SQLite keeps pieces. What every store does with pieces is in conformance.ts.
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { UnreachableError } from '../../src/base/errors.ts';
import { checkSqlite } from '../../src/stores/sqlite/open.ts';
import { openSqliteStore } from '../../src/stores/sqlite/store.ts';
import { tempDir } from '../support/files.ts';
import { collect, nextInPieces, ownedStore, put } from './support.ts';

async function setUp() {
  const path = join(tempDir(), 'a.db');
  const folder = `${path}-staged`;
  const files = () => readdirSync(folder).map((name) => join(folder, name));
  return { path, folder, files, store: await ownedStore(path) };
}

/** The keys of any two interleave. */
function writesOf(set: number, length: number) {
  const keys = Array.from({ length }, (_, i) => 1000 * i + set);
  return {
    entries: [{ name: 's', keys: keys.map(String), values: keys }],
    outbox: [{ sink: 'out', rows: JSON.stringify(keys) }],
  };
}

test('a handle stays small, and all the pieces of a commit become one run', async () => {
  const { path, files, store } = await setUp();
  const next = await nextInPieces(
    store,
    Array.from({ length: 20 }, (_, set) => writesOf(set, 4000)),
  );
  expect(Math.max(...next.handles.map((handle) => serialize(handle).length))).toBeLessThan(300);
  expect(await store.commit(next)).toBe('committed');
  expect(files()).toEqual([]);
  const db = new Database(path, { readonly: true });
  expect(db.prepare('SELECT count(*) FROM runs').pluck().get()).toBe(1);
  expect(db.prepare('SELECT count(*), sum(value) FROM state').raw().get()).toEqual([
    80_000,
    20 * 1000 * ((3999 * 4000) / 2) + 4000 * ((19 * 20) / 2),
  ]);
  db.close();
  expect(checkSqlite(path).damage).toEqual([]);
});

test('a recovery removes what an abandoned attempt or a crashed run has staged, and closing removes the folder', async () => {
  const { path, folder, files, store } = await setUp();
  const worker = openSqliteStore(path);
  await nextInPieces(worker, [put('1', 1), put('2', 2)]);
  await worker.close();
  expect(await store.recover('stranger', false)).toBeUndefined();
  expect(files()).toHaveLength(2);
  await store.recover('next', true);
  expect(files()).toEqual([]);
  await nextInPieces(store, [put('1', 1)]);
  await store.close();
  expect(existsSync(folder)).toBe(false);
});

test('a piece that is missing, changed, cut short or swapped fails the attempt, and commits nothing', async () => {
  const { files, store } = await setUp();
  const sets = [writesOf(1, 4000), writesOf(2, 4000)];
  const next = await nextInPieces(store, sets);
  const [file, other] = files() as [string, string];
  const whole = readFileSync(file);
  const places = [0, 3, 4, 8, 32_800, whole.length >> 1, whole.length - 1];
  const harms = [
    () => rmSync(file),
    () => copyFileSync(other, file),
    () => writeFileSync(file, Buffer.alloc(whole.length)),
    ...places.map((at) => () => writeFileSync(file, whole.subarray(0, at))),
    ...places.map((at) => () => writeFileSync(file, whole.with(at, whole[at]! ^ 0x81))),
  ];
  for (const harm of harms) {
    harm();
    await expect(store.commit(next)).rejects.toThrow(UnreachableError);
    expect([(await store.head()).txid, await store.isEmpty('s')]).toEqual([0, true]);
    expect(await store.nextDelivery('out')).toBeUndefined();
  }
  await store.recover('me', false);
  expect(await store.commit(await nextInPieces(store, sets))).toBe('committed');
  expect(await collect(store.query('s'))).toHaveLength(8000);
});

test('a folder that cannot be made is named', async () => {
  const { folder, store } = await setUp();
  writeFileSync(folder, '');
  await expect(nextInPieces(store, [put('1', 1)])).rejects.toMatchObject({
    code: 'STATE_ACCESS',
    message: expect.stringContaining(folder),
  });
});
