// A savepoint is a SQLite file whatever the store. This turns a snapshot into one, and one into a snapshot.
import { randomUUID } from 'node:crypto';
import type { Snapshot, SnapshotPage } from '../../contracts/snapshot.ts';
import type { Connection } from './connection.ts';
import { explain } from './errors.ts';
import { connectForReading, snapshotOfAny } from './reading.ts';
import { connectToScratch, PartialFile, refuseExisting } from './savepoint.ts';
import { SnapshotLoader, type FileSnapshot } from './snapshot-pages.ts';

/** Writes a new savepoint, whole or not at all, and gives its txid. */
export async function saveSnapshot(path: string, snapshot: Snapshot): Promise<number> {
  refuseExisting(path);
  const partial = new PartialFile(path);
  let file: Connection | undefined;
  try {
    partial.prepare();
    const into = (file = connectToScratch(partial.path, path));
    const loader = into.writeNow(() => new SnapshotLoader(into, snapshot, false));
    for await (const page of snapshot.pages) into.writeNow(() => loader.add(page));
    await loader.finish();
    // The pages of its runs are free now, and it will never need them.
    into.db.exec('PRAGMA incremental_vacuum');
    into.db.close();
    partial.publish();
    return snapshot.head.txid;
  } catch (error) {
    throw explain(error, path);
  } finally {
    file?.db.close();
    partial.discard();
  }
}

/**
 * Reads a savepoint in order to restore it, so the snapshot has a new lineage and no owner. A caller that may try
 * again gives the lineage, by which a store knows a restore that has already happened.
 */
export async function withSavepoint<T>(
  path: string,
  use: (snapshot: Snapshot) => Promise<T>,
  lineage: string = randomUUID(),
): Promise<T> {
  const { file, close } = connectForReading(path, 'savepoint');
  let snapshot: FileSnapshot | undefined;
  try {
    // The file may be the state of a run, so all of it is read in one transaction, which closing ends.
    const { head, pages, ...rest } = (snapshot = file.readNow(() => (file.hold(), snapshotOfAny(file))));
    const inTurn = async function* (): AsyncIterable<SnapshotPage> {
      yield* pages;
    };
    return await use({ ...rest, head: { ...head, lineage, owner: '' }, pages: inTurn() });
  } finally {
    snapshot?.pages.return();
    close();
  }
}
