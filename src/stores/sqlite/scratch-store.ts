import type { Slicer } from '../../base/slicer.ts';
import type { SnapshotPage } from '../../contracts/snapshot.ts';
import { snapshotOf } from './snapshot-pages.ts';
import { SqliteStore } from './store.ts';
import { connectForWriting } from './writing.ts';

/** A store in one of SQLite's temporary files, which have no name, so the system frees it however the process ends. */
export function openScratchStore(slicer?: Slicer): {
  store: SqliteStore;
  pages(): Iterable<SnapshotPage>;
  close(): Promise<void>;
} {
  const open = connectForWriting('', { shownPath: 'the scratch state in the temporary folder' });
  return {
    store: new SqliteStore(open, undefined, slicer),
    pages: () => snapshotOf(open.file).pages,
    // The store's own close would first put the file in order.
    close: async () => open.close(),
  };
}
