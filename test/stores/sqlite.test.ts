import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { connectForWriting, migrate } from '../../src/stores/sqlite/connection.ts';
import { openSqliteReader } from '../../src/stores/sqlite/open.ts';
import { MIGRATIONS } from '../../src/stores/sqlite/schema.ts';
import { openSqliteStore } from '../../src/stores/sqlite/store.ts';
import { tempDir } from '../support/files.ts';
import { storeConformance } from './conformance.ts';
import { commit, ownedStore, put } from './support.ts';

storeConformance(async () => join(tempDir(), 'state.db'));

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
