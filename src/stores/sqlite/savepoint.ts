import { randomUUID } from 'node:crypto';
import { existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { isLeisterError, refuse } from '../../base/errors.ts';
import { makeFolder, syncPath } from '../../io/sync-path.ts';
import { findDamage } from './check.ts';
import { connect, type Connection } from './connection.ts';
import { corrupt, damageOf, explain } from './errors.ts';
import { snapshotOfFormat1 } from './format-1.ts';
import { formatOf, prepareForWrites } from './format.ts';
import { readHead, updateHead } from './head.ts';
import { FORMAT } from './schema.ts';
import { loadSnapshot } from './snapshot-pages.ts';
import { CHECKPOINTS } from './tables.ts';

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
    emptyLog(this.#target);
    for (const suffix of ['-wal', '-shm', '-journal']) rmSync(this.#target + suffix, { force: true });
    syncPath(dirname(this.path));
    renameSync(this.path, this.#target);
    syncPath(dirname(this.path));
  }

  discard(): void {
    if (existsSync(this.path)) rmSync(this.path);
  }
}

/** Until it is replaced, the file has to be whole without its log. */
function emptyLog(path: string): void {
  if (!existsSync(path) || !statSync(`${path}-wal`, { throwIfNoEntry: false })?.size) return;
  try {
    connect(path, {}, ({ db }) => db.pragma('wal_checkpoint(TRUNCATE)')).db.close();
  } catch (error) {
    if (!isLeisterError(error, 'STATE_CORRUPT')) throw error;
  }
}

/** A file that is synced before it gets its name, or never needed after a crash. `''` makes a temporary one. */
export function connectToScratch(path: string, shownPath: string): Connection {
  const setUp = (file: Connection): void => {
    prepareForWrites(file);
    file.db.pragma('journal_mode = MEMORY');
    file.db.pragma('synchronous = OFF');
  };
  return connect(path, {}, setUp, shownPath);
}

/** Writes a file whole or not at all. `write` gets the path to write to. */
function publishing<T>(path: string, write: (partialPath: string) => T): T {
  const partial = new PartialFile(path);
  try {
    partial.prepare();
    const result = write(partial.path);
    partial.publish();
    return result;
  } catch (error) {
    throw explain(error, path);
  } finally {
    partial.discard();
  }
}

/** Copies one commit of a file, unless that is damaged, and gives its txid. */
function copy(from: Connection, path: string, lineage?: string): number {
  const isNewest = from.readNow(() => formatOf(from)) === FORMAT;
  try {
    if (isNewest) from.db.prepare('VACUUM INTO ?').run(path);
  } catch (error) {
    if (damageOf(explain(error, from.path)) !== undefined) throw explain(error, from.path);
    // A garbled row can also make SQLite say that the copy is full.
    const [damage] = from.readNow(() => findDamage(from));
    throw damage === undefined ? error : corrupt(from.path, damage, { cause: error });
  }
  const file = connectToScratch(path, from.path);
  try {
    if (!isNewest) from.readNow(() => file.writeNow(() => loadSnapshot(file, snapshotOfFormat1(from))));
    // No result depends on the history, so its damage must not cost the backup.
    const historyDamage = file.readNow(() => findDamage(file, [() => CHECKPOINTS.select(file)]));
    if (historyDamage.length > 0) file.writeNow(() => CHECKPOINTS.clear(file));
    const [damage] = isNewest ? file.readNow(() => findDamage(file)) : [];
    if (damage !== undefined) throw corrupt(from.path, damage);
    if (lineage !== undefined) file.writeNow(() => updateHead(file, { lineage }));
    return file.readNow(() => readHead(file).txid);
  } finally {
    file.db.close();
  }
}

export function refuseExisting(path: string): void {
  if (!existsSync(path)) return;
  refuse('SAVEPOINT_EXISTS', `${path} already exists. Give the savepoint a new name.`);
}

export function writeSavepoint(from: Connection, path: string): number {
  refuseExisting(path);
  return publishing(path, (partial) => copy(from, partial));
}

/** The copy gets a new lineage, since its later txids will not be those that followed the savepoint before. */
export function restoreSavepoint(from: Connection, path: string): void {
  publishing(path, (partial) => copy(from, partial, randomUUID()));
}
