import { randomUUID } from 'node:crypto';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import type Database from 'better-sqlite3';
import { codeOf, refuse } from '../../base/errors.ts';
import type { Image } from '../../contracts/snapshot.ts';
import { makeFolder, syncPath } from '../../io/sync-path.ts';
import { connect, migrate, type Connection } from './connection.ts';
import { explain } from './errors.ts';

/** A file that is written under another name, so that its own holds all of it or stays as it was. */
export class PartialFile {
  readonly path: string;
  readonly #target: string;

  constructor(target: string) {
    this.#target = target;
    this.path = `${target}.${randomUUID().slice(0, 8)}.partial`;
  }

  prepare(): void {
    makeFolder(dirname(this.path));
  }

  publish(): void {
    syncPath(this.path);
    // Left in place, another file's log would be replayed into this one.
    for (const suffix of ['-wal', '-shm']) rmSync(this.#target + suffix, { force: true });
    renameSync(this.path, this.#target);
    syncPath(dirname(this.path));
  }

  discard(): void {
    if (existsSync(this.path)) rmSync(this.path);
  }
}

/** Copies one commit of a file to `path`, and gives the copy's txid. */
function copy(from: Connection, path: string, finish: (db: Database.Database) => void): number {
  const partial = new PartialFile(path);
  try {
    partial.prepare();
    from.db.prepare('VACUUM INTO ?').run(partial.path);
    const { db } = connect(partial.path, {}, finish);
    const txid = db.prepare('SELECT txid FROM head').pluck().get() as number;
    db.close();
    partial.publish();
    return txid;
  } catch (error) {
    const damaged = codeOf(error)?.startsWith('SQLITE_CORRUPT');
    throw explain(error, damaged ? from.path : path);
  } finally {
    partial.discard();
  }
}

export function refuseExisting(path: string): void {
  if (!existsSync(path)) return;
  refuse('SAVEPOINT_EXISTS', `${path} already exists. Give the savepoint a new name.`);
}

export function writeSavepoint(from: Connection, path: string): number {
  refuseExisting(path);
  return copy(from, path, () => {});
}

/** The copy gets a new lineage, since its later txids will not be those that followed the savepoint before. */
export function restoreSavepoint(from: Connection, path: string): void {
  copy(from, path, (db) => {
    const lineage = randomUUID();
    migrate(db, from.path, lineage);
    db.prepare('UPDATE head SET lineage = ?').run(lineage);
  });
}

export function imageOf(file: Connection): Image {
  // The sequences come last, since filling another table moves them.
  const tables = `SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name = 'sqlite_sequence'`;
  return file
    .sql<{ name: string }>(tables)
    .all()
    .map(({ name }) => [name, file.sql<unknown[]>(`SELECT * FROM ${name}`).raw().safeIntegers().all()]);
}

/** Replaces all that the file holds. Its prepared statements stay valid. */
export function loadImage(file: Connection, image: Image, lineage: string): Promise<void> {
  return file.write(() => {
    for (const [table, rows] of image) {
      file.sql(`DELETE FROM ${table}`).run();
      for (const row of rows) file.sql(`INSERT INTO ${table} VALUES (${row.map(() => '?').join()})`).run(row);
    }
    file.sql('UPDATE head SET lineage = ?').run(lineage);
  });
}
