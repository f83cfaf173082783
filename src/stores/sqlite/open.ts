// The ways into a state file: to read it, to run on it, and to restore it.
import { existsSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { isLeisterError, refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { StoreReader } from '../../contracts/store.ts';
import type { ViewingReader } from '../../contracts/view.ts';
import { tryLock, type Lock } from '../../io/lock.ts';
import { makeFolder } from '../../io/sync-path.ts';
import { stateExists } from '../rules.ts';
import { checkPages, findDamage } from './check.ts';
import { damageOf, explain } from './errors.ts';
import { SqliteReader } from './reader.ts';
import { connectForReading, followFile, refuseFolder, targetOf } from './reading.ts';
import { restoreSavepoint } from './savepoint.ts';
import { FORMAT } from './schema.ts';

/** Takes no lock, and changes nothing. */
export function openSqliteReader(path: string): ViewingReader {
  return new SqliteReader(followFile(path, 'state'));
}

export function openSavepointReader(path: string): StoreReader {
  return new SqliteReader(followFile(path, 'savepoint'));
}

export function hasOldFormat(path: string): boolean {
  const { format, close } = connectForReading(path, 'state');
  close();
  return format < FORMAT;
}

/** Reads all of a file, and says what is damaged. */
export function checkSqlite(path: string): { damage: string[]; hasChecksums: boolean } {
  let opened;
  try {
    const { file, format } = (opened = connectForReading(path, 'state'));
    const hasChecksums = format === FORMAT;
    const damage = file.readNow(() => findDamage(file, hasChecksums ? undefined : [() => checkPages(file)]));
    return { damage, hasChecksums };
  } catch (error) {
    if (damageOf(error) === undefined) throw error;
    return { damage: [damageOf(error)!], hasChecksums: true };
  } finally {
    opened?.close();
  }
}

export const lockPathOf = (path: string): string => `${targetOf(path)}.lock`;

/** The lock against a second run. It is on a side file, and `kill -9` releases it. */
export function lockSqlite(path: string): Lock & { path: string } {
  let lock, lockPath;
  try {
    refuseFolder(path);
    makeFolder(dirname(path));
    lock = tryLock((lockPath = lockPathOf(path)));
  } catch (error) {
    throw explain(error, path);
  }
  if (lock) return { ...lock, path: lockPath };
  refuse(
    'STATE_LOCKED',
    `Another run is using ${path}. Stop it first, or give this one its own ${option('state')}.`,
  );
}

/** Makes `path` a copy of the savepoint. The caller holds the lock. */
export async function restoreSqlite(savepoint: string, path: string, overwrite: boolean): Promise<void> {
  const { file, close } = connectForReading(savepoint, 'savepoint');
  try {
    if (existsSync(path) && realpathSync(path) === realpathSync(savepoint)) {
      refuse('USAGE', `${path} is both the savepoint and the state. Give ${option('state')} another path.`);
    }
    await refuseToReplace(path, overwrite);
    restoreSavepoint(file, targetOf(path));
  } finally {
    close();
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
