// Several reads that all see one commit, which a watch needs and a run does not.
import type { KeyRange, StateRow, StoreReader } from './store.ts';

/** A state as of one commit. Its calls are made one at a time. */
export interface CommitView extends Pick<StoreReader, 'head' | 'catalog'> {
  /** As `query` with `ranges`. */
  scan(name: string, ranges: readonly KeyRange[]): AsyncIterable<StateRow[]>;
  /** The shown entries of some keys. Those of one key are together, in the order of `query`. */
  rowsAt(name: string, keys: readonly string[]): Promise<StateRow[]>;
}

export interface ViewingReader extends StoreReader {
  /** On a server: every read verifies what it reads. */
  readonly hasChecksums?: boolean;
  /**
   * Calls `use` with the latest commit, and again with a later one if a store could not hold that. On SQLite the
   * reader's other calls see the same commit meanwhile.
   */
  atOneCommit<T>(use: (view: CommitView) => Promise<T>): Promise<T>;
}
