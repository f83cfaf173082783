import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import type Database from 'better-sqlite3';
import { LeisterError } from '../../core/errors.ts';
import { connect, migrate, type Connection } from './connection.ts';
import { explain } from './errors.ts';

function sync(path: string): void {
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Copies one commit of a file to `path`, which gets the whole copy or stays as it was. Gives the copy's txid. */
function copy(from: Connection, path: string, finish: (db: Database.Database) => void): number {
  const partial = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    mkdirSync(dirname(path), { recursive: true });
    from.db.prepare('VACUUM INTO ?').run(partial);
    const { db } = connect(partial, {}, finish);
    const txid = db.prepare('SELECT txid FROM head').pluck().get() as number;
    db.close();
    if (process.platform !== 'win32') sync(partial);
    // Left in place, another file's log would be replayed into this one.
    for (const suffix of ['-wal', '-shm']) rmSync(path + suffix, { force: true });
    renameSync(partial, path);
    if (process.platform !== 'win32') sync(dirname(path));
    return txid;
  } catch (error) {
    const damaged = (error as { code?: string }).code?.startsWith('SQLITE_CORRUPT');
    throw explain(error, damaged ? from.path : path);
  } finally {
    if (existsSync(partial)) rmSync(partial);
  }
}

export function writeSavepoint(from: Connection, path: string): number {
  if (existsSync(path)) {
    throw new LeisterError('SAVEPOINT_EXISTS', `${path} already exists. Give the savepoint a new name.`);
  }
  return copy(from, path, () => {});
}

/** The copy gets a new lineage, since its later txids will not be those that followed the savepoint before. */
export function restoreSavepoint(from: Connection, path: string): number {
  return copy(from, path, (db) => {
    const lineage = randomUUID();
    migrate(db, from.path, lineage);
    db.prepare('UPDATE head SET lineage = ?').run(lineage);
  });
}
