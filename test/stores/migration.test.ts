// A large file of format 1 becomes one of format 2, wherever it is killed.
import { copyFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { openState } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { tryLock } from '../../src/io/lock.ts';
import { checkState } from '../../src/stores/check-state.ts';
import { purgeLetters, takeStore } from '../../src/stores/open-store.ts';
import { launch, until } from '../support/cli.ts';
import { root, tempDir } from '../support/files.ts';

function inFile<T>(path: string, use: (db: Database.Database) => T) {
  const db = new Database(path);
  try {
    return use(db);
  } finally {
    db.close();
  }
}

/** The frozen file, as a run leaves it, with so many more keys in "counts". */
function oldState(keys: number) {
  const path = join(tempDir(), 'state.db');
  copyFileSync(join(import.meta.dirname, 'formats', '1.db'), path);
  inFile(path, (db) =>
    db.exec(`PRAGMA journal_mode = WAL;
      WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${keys})
      INSERT INTO entries (name_id, key, subkey, value)
      SELECT id, '"key ' || i || '"', '', i / 3.0 FROM n, names WHERE name = 'counts'`),
  );
  return path;
}

const formatOf = (path: string) => inFile(path, (db) => db.pragma('user_version', { simple: true }));
const viewOf = (path: string) =>
  inFile(path, (db) => JSON.stringify(db.prepare('SELECT * FROM state ORDER BY 1, 2, 4, 3').raw().all()));

test('a migration that is killed leaves one format or the other, whole', async () => {
  const path = oldState(60_000);
  const before = viewOf(path);
  const program = join(tempDir(), 'idle.mjs');
  writeFileSync(
    program,
    `import * as L from ${JSON.stringify(join(root, 'dist/index.js'))};
     export default L.pipeline('every-state', (p) => p.source('new', L.pushSource()).sink('none', L.defineSink({ write() {} })));`,
  );
  const formats = [];
  for (let waitMs = 0; formats.at(-1) !== 2; waitMs = 40 + waitMs * (process.env.FULL ? 1.2 : 4)) {
    const { child, output, exited } = launch(['run', program, '--state', path, '--follow']);
    await until(() => output.stderr.includes(`Migrating ${path} to format 2`));
    await sleep(waitMs);
    child.kill('SIGKILL');
    await exited;
    formats.push(formatOf(path));
    expect(viewOf(path) === before).toBe(true);
    expect((await checkState(path)).damage).toEqual([]);
  }
  expect(formats[0]).toBe(1);

  // It can now give space back, which format 1 could not.
  const large = statSync(path).size;
  const { store, release } = await takeStore(path);
  await store.alter({ pipeline: 'every-state', declare: [], reset: ['counts'] });
  await store.recover('me', true);
  await release();
  expect(statSync(path).size).toBeLessThan(large / 8);
});

test('a reader leaves an older file as it is, and sees what is committed to it later', async () => {
  const path = oldState(3);
  const bytes = readFileSync(path);
  const saved = openState(path);
  onTestFinished(() => saved.close());
  expect(await saved.get('counts', 'key 3')).toBe(1);
  expect(await checkState(path)).toEqual({ damage: [], hasChecksums: false });
  expect(readFileSync(path).equals(bytes)).toBe(true);
  inFile(path, (db) => db.exec(`UPDATE entries SET value = 7 WHERE key = '"key 3"'`));
  expect(await saved.get('counts', 'key 3')).toBe(7);
});

test('a purge does not migrate a file under a run that has it', async () => {
  const path = oldState(3);
  const lock = tryLock(`${path}.lock`)!;
  await expect(purgeLetters(path, {})).rejects.toMatchObject({ code: 'STATE_LOCKED' });
  expect(formatOf(path)).toBe(1);
  lock.release();
  expect([await purgeLetters(path, {}), formatOf(path)]).toEqual([3, 2]);
});

test('damage in an older file is named, and gets no checksums', async () => {
  const path = oldState(3000);
  const bytes = readFileSync(path);
  bytes.write('"zzz', bytes.lastIndexOf('"key 1500"'));
  writeFileSync(path, bytes);
  await expect(takeStore(path)).rejects.toMatchObject({ code: 'STATE_CORRUPT' });
  expect(formatOf(path)).toBe(1);

  const garbled = oldState(3);
  inFile(garbled, (db) => db.exec(`UPDATE entries SET value = '{"a' WHERE key = '"key 3"'`));
  expect((await checkState(garbled)).damage).toEqual(['part of the entries of "counts" cannot be decoded']);
});
