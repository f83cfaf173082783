// A whole checkpoint in a form that belongs to no store, and the ways into a store on a server.
import type { Notice } from '../base/notices.ts';
import type { Heartbeat } from './heartbeat.ts';
import type { TimerClock } from './operator.ts';
import type {
  Checkpoint,
  Declared,
  Head,
  PartitionRecord,
  Store,
  Stored,
  StoredLetter,
  StoredTimer,
} from './store.ts';
import type { ViewingReader } from './view.ts';

interface SnapshotEntry {
  readonly name: string;
  readonly key: string;
  readonly subkey: string;
  readonly value: Stored;
  readonly shown: Stored | null;
  readonly start: number | null;
  readonly end: number | null;
}

export interface SnapshotRows {
  readonly entries: SnapshotEntry;
  readonly timers: StoredTimer & { readonly name: string; readonly clock: TimerClock };
  /** `txid` is the one that last changed it. */
  readonly partitions: PartitionRecord & { readonly txid: number };
  /** One part. The parts of a sink's txid come in the order of their delivery. */
  readonly outbox: {
    readonly sink: string;
    readonly txid: number;
    readonly lineage: string;
    readonly rows: string;
  };
  readonly letters: StoredLetter;
  readonly checkpoints: Checkpoint;
}

export type SnapshotPage = {
  [Table in keyof SnapshotRows]: { readonly table: Table; readonly rows: readonly SnapshotRows[Table][] };
}[keyof SnapshotRows];

/** One commit, with everything that is stored. */
export interface Snapshot {
  readonly head: Head;
  /** In the catalog's order. */
  readonly names: readonly (Declared & { readonly mark: string | null })[];
  /** The highest id that a dead letter ever had. Ids are never given twice. */
  readonly letterIdMax: number;
  /** Read once. Pages are small and come in any order. If it throws, what was read must be discarded. */
  readonly pages: AsyncIterable<SnapshotPage>;
}

export interface ServerStore extends Store {
  readonly heartbeat: Heartbeat;
  /** For the end of a run: finishes the store's upkeep, unless `signal` aborts first. */
  settle?(signal: AbortSignal): Promise<void>;
}

/**
 * A kind of server that holds state. Each method tries once: it throws `UnreachableError` if waiting may help,
 * and its caller retries. No error holds a password.
 */
export interface StoreServer {
  /** Changes nothing, and throws `NO_STATE` if the URL names none. */
  read(url: string): Promise<ViewingReader>;
  /** Creates the state if need be. It fences nobody. With `notice`, it warns of settings that can lose commits. */
  open(url: string, notice?: Notice): Promise<ServerStore>;
  /** The same heartbeat on a connection of its own, which is made when it is first used. */
  heartbeat(url: string): Heartbeat & { close(): void };
  /**
   * Replaces the state, all or nothing. State past txid 0 is refused with `STATE_EXISTS` unless `overwrite` is set.
   * The attempt ends above both the snapshot's and the replaced state's, with no owner, which fences any run.
   * State that has the snapshot's lineage is left as it is: an earlier call succeeded, and its reply was lost.
   */
  restore(url: string, snapshot: Snapshot, overwrite: boolean): Promise<void>;
}

/** A savepoint in memory, for a small state: the rows of each table. */
export type Image = readonly (readonly [table: string, rows: readonly unknown[][]])[];
