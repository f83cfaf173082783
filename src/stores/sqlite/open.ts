// The ways into a state file: to read it, to run on it, and to restore it.
import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { isLeisterError, refuse } from '../../base/errors.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { tryLock } from '../../io/lock.ts';
import { makeFolder } from '../../io/sync-path.ts';
import { noState, stateExists } from '../rules.ts';
import { connect, formatOf, migrate, type Connection } from './connection.ts';
import { explain, notOurs } from './errors.ts';
import { SqliteReader } from './reader.ts';
import { restoreSavepoint, writeSavepoint } from './savepoint.ts';
import { MIGRATIONS } from './schema.ts';

function refuseFolder(path: string): void {
  if (existsSync(path) && !statSync(path).isFile()) throw notOurs(path, 'it is a folder or a device');
}

function connectForReading(path: string, what: string): { file: Connection; version: number } {
  const missing = noState(path, what);
  if (!existsSync(path)) throw missing;
  refuseFolder(path);
  let version = 0;
  const file = connect(path, { readonly: true }, (db) => {
    version = formatOf(db, path);
    if (version === 0) throw missing;
  });
  return { file, version };
}

/** Takes no lock, and changes nothing. */
export function openSqliteReader(path: string): StoreReader {
  return new SqliteReader(connectToNewest(path, 'state'));
}

export function openSavepointReader(path: string): StoreReader {
  return new SqliteReader(connectToNewest(path, 'savepoint'));
}

/** A file for reading, in the newest format. */
export function connectToNewest(path: string, what: 'state' | 'savepoint'): Connection {
  const { file, version } = connectForReading(path, what);
  return version === MIGRATIONS.length ? file : migratedCopy(file);
}

/** An older Leister may be running on the file, so a reader migrates a private copy. */
function migratedCopy(file: Connection): Connection {
  const folder = mkdtempSync(join(tmpdir(), 'leister-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const copy = join(folder, 'state.db');
  try {
    writeSavepoint(file, copy);
  } finally {
    file.db.close();
  }
  return connect(copy, {}, (db) => migrate(db, file.path, ''));
}

/** The lock against a second run. It is on a side file, and `kill -9` releases it. */
export function lockSqlite(path: string): { release(): void } {
  let lock;
  try {
    refuseFolder(path);
    makeFolder(dirname(path));
    lock = tryLock(`${existsSync(path) ? realpathSync(path) : path}.lock`);
  } catch (error) {
    throw explain(error, path);
  }
  if (lock) return lock;
  refuse('STATE_LOCKED', `Another run is using ${path}. Stop it first, or give this one its own --state.`);
}

/** Makes `path` a copy of the savepoint. The caller holds the lock. */
export async function restoreSqlite(savepoint: string, path: string, overwrite: boolean): Promise<void> {
  const { file } = connectForReading(savepoint, 'savepoint');
  try {
    if (existsSync(path) && realpathSync(path) === realpathSync(savepoint)) {
      refuse('USAGE', `${path} is both the savepoint and the state. Give --state another path.`);
    }
    await refuseToReplace(path, overwrite);
    restoreSavepoint(file, path);
  } finally {
    file.db.close();
  }
}

async function refuseToReplace(path: string, overwrite: boolean): Promise<void> {
  let reader: StoreReader | undefined;
  try {
    reader = openSqliteReader(path);
    const { txid } = await reader.head();
    if (txid === 0 || overwrite) return;
    throw stateExists(path, txid);
  } catch (error) {
    // Even when asked to overwrite, a file that was never state is kept.
    if (!isLeisterError(error, 'NO_STATE') && !(overwrite && isLeisterError(error, 'STATE_CORRUPT')))
      throw error;
  } finally {
    await reader?.close();
  }
}
