// From what the user gave as `--state` to a store.
import { join } from 'node:path';
import type { Store, StoreReader } from '../contracts/store.ts';
import { LeisterError } from '../core/errors.ts';
import { lockSqlite, openSqliteReader, restoreSqlite } from '../stores/sqlite/open.ts';
import { openSqliteStore } from '../stores/sqlite/store.ts';

/** Characters that a file name cannot hold are escaped, so that two names never share a file. */
export function defaultStatePath(pipelineName: string): string {
  const safe = pipelineName.replace(/[%/\\:*?"<>|]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
  return join('state', `${safe}.db`);
}

function pathOf(state: string): string {
  const scheme = /^([a-z][a-z\d+]+):\/\//i.exec(state)?.[1];
  if (scheme)
    throw new LeisterError(
      'USAGE',
      `There is no store for ${scheme}:// URLs. Give the path of a SQLite file.`,
    );
  if (state.trim() !== state || state === '' || state === ':memory:') {
    throw new LeisterError(
      'USAGE',
      `"${state}" cannot hold state. Give the path of a file, with no space around it.`,
    );
  }
  return state;
}

export async function openReader(state: string): Promise<StoreReader> {
  return openSqliteReader(pathOf(state));
}

/** A further connection for a run that already has the state, as its worker threads need. */
export async function joinStore(state: string): Promise<Store> {
  return openSqliteStore(pathOf(state));
}

/** Takes the state for one run, restoring a savepoint first if asked. `release` closes the store too. */
export async function takeStore(
  state: string,
  restore: { from?: string; overwrite?: boolean } = {},
): Promise<{ store: Store; release(): Promise<void> }> {
  const path = pathOf(state);
  const lock = lockSqlite(path);
  try {
    if (restore.from !== undefined) await restoreSqlite(restore.from, path, restore.overwrite ?? false);
    const store = openSqliteStore(path);
    return { store, release: () => store.close().finally(() => lock.release()) };
  } catch (error) {
    lock.release();
    throw error;
  }
}

export async function purgeLetters(
  state: string,
  filter: Parameters<Store['purgeLetters']>[0],
): Promise<number> {
  // Opened for reading first, so that a wrong path is refused and not created.
  await (await openReader(state)).close();
  const store = await joinStore(state);
  try {
    return await store.purgeLetters(filter);
  } finally {
    await store.close();
  }
}
