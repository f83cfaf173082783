// The simulator's store: SQLite in memory, which can be copied and put back without a file.
import { assert } from '../../base/errors.ts';
import type { Image } from '../../contracts/snapshot.ts';
import type { Store } from '../../contracts/store.ts';
import type { Connection } from '../../stores/sqlite/connection.ts';
import { SqliteReader } from '../../stores/sqlite/reader.ts';
import { imageOf, loadImage } from '../../stores/sqlite/image.ts';
import { openSqliteStore } from '../../stores/sqlite/store.ts';

const LINEAGE = 'simulated';
const SPARES_MAX = 4;

/** Making the tables and preparing the statements takes longer than a short run, so stores are used again. */
const spares: Store[] = [];
let empty: Image | undefined;

function fileOf(store: Store): Connection {
  assert(store instanceof SqliteReader, 'a simulated savepoint needs a SQLite store');
  return store['file'];
}

export const saveStore = (store: Store): Image => imageOf(fileOf(store));

export function restoreStore(store: Store, image: Image, lineage: string): Promise<void> {
  return loadImage(fileOf(store), image, lineage);
}

export function borrowStore(): Store {
  const store = spares.pop() ?? openSqliteStore(':memory:', { lineage: LINEAGE });
  empty ??= saveStore(store);
  return store;
}

export async function returnStore(store: Store): Promise<void> {
  if (spares.length >= SPARES_MAX) return store.close();
  await restoreStore(store, empty!, LINEAGE);
  spares.push(store);
}
