import { rmSync, statSync } from 'node:fs';
import Database from 'better-sqlite3';
import { codeOf } from '../base/errors.ts';

const TRIES_MAX = 20;

export interface Lock {
  /** `isLost` leaves the file, which another process may hold by now. */
  release(isLost?: boolean): void;
}

/**
 * Takes an exclusive lock, or gives `undefined` if any process, this one included, holds it. The system releases
 * it when the process dies. `path` is a side file in an existing folder; `release` removes it.
 *
 * Node has no file locks, so this borrows SQLite's.
 */
export function tryLock(path: string): Lock | undefined {
  for (let tries = 0; tries < TRIES_MAX; tries++) {
    const before = identify(path);
    const db = new Database(path, { timeout: 0 });
    try {
      db.pragma('journal_mode = MEMORY');
      db.exec('BEGIN EXCLUSIVE');
    } catch (error) {
      db.close();
      if (codeOf(error)?.startsWith('SQLITE_BUSY')) return undefined;
      if (before === identify(path)) throw error;
      continue;
    }
    // A lock on a file that its last holder has just removed excludes nobody.
    if (before !== undefined && before === identify(path))
      return { release: (isLost) => (isLost ? void db.close() : release(db, path)) };
    db.close();
  }
  return undefined;
}

function identify(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.ino}:${stats.ctimeNs}`;
}

function release(db: Database.Database, path: string): void {
  if (!db.open) return;
  // Only the holder may remove the file. Windows refuses while anyone has it open, which is as safe.
  const removed = remove(path);
  db.close();
  if (!removed && process.platform === 'win32') remove(path);
}

function remove(path: string): boolean {
  try {
    rmSync(path, { force: true });
    return true;
  } catch {
    return false;
  }
}
