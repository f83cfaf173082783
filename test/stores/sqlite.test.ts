import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { openSqliteReader } from '../../src/stores/sqlite/open.ts';
import { FORMAT } from '../../src/stores/sqlite/schema.ts';
import { openSqliteStore } from '../../src/stores/sqlite/store.ts';
import { connectForWriting } from '../../src/stores/sqlite/writing.ts';
import { tempDir } from '../support/files.ts';
import { storeConformance } from './conformance.ts';
import { commit, ownedStore } from './support.ts';

storeConformance(async () => join(tempDir(), 'state.db'));

test("the rows of a commit that failed are not delivered in place of another connection's", async () => {
  const path = join(tempDir(), 'a.db');
  const store = await ownedStore(path);
  const unstorable = { letters: [{ origin: {} } as never] };
  await expect(commit(store, { outbox: [{ sink: 'out', rows: '[1]' }] }, unstorable)).rejects.toThrow();
  await commit(await ownedStore(path), { outbox: [{ sink: 'out', rows: '[2]' }] });
  expect(await store.nextDelivery('out')).toMatchObject({ txid: 1, parts: ['[2]'] });
});

test('a file runs in WAL mode with full syncs', () => {
  const open = connectForWriting(join(tempDir(), 'a.db'));
  const { db } = open.file;
  expect([db.pragma('journal_mode', { simple: true }), db.pragma('synchronous', { simple: true })]).toEqual([
    'wal',
    2,
  ]);
  open.close();
});

test("another program's database is refused and left untouched", () => {
  const path = join(tempDir(), 'other.db');
  new Database(path).exec('CREATE TABLE theirs (a)').close();
  const before = readFileSync(path);
  expect(() => openSqliteStore(path)).toThrow('not a Leister state file');
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('a newer format is refused', async () => {
  const path = join(tempDir(), 'a.db');
  await openSqliteStore(path).close();
  new Database(path).exec(`PRAGMA user_version = ${FORMAT + 1}`).close();
  for (const open of [openSqliteReader, openSqliteStore])
    expect(() => open(path)).toThrow('written by a newer Leister');
});
