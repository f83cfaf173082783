// What a run tells those who only read its store, such as `leister status`. Notes are no part of a commit.

export interface SinkNote {
  readonly lineage: string;
  /** When the sink fell behind. */
  readonly sinceMs: number;
  readonly cause: string;
  /** The size of backlog above which it holds the run back. */
  readonly bytesMax: number;
  /** While it cannot be opened: the state's txid when that began, and the first one that waits for it. */
  readonly unopened?: { readonly txid: number; readonly firstTxid: number };
}

/** Of a task's oldest call that has not returned. */
export interface CallNote {
  /** Such as `sink:report`, `source:orders`, or the id of a `mapAsync`. */
  readonly component: string;
  /** The call in words, with its row. */
  readonly call: string;
  readonly sinceMs: number;
  /** A run that dies takes no note back, so a live one keeps moving this on. */
  readonly expiresMs: number;
}

export const sinkNoteKey = (sink: string): string => `sink:${sink}`;
export const CALL_NOTE_PREFIX = 'call:';
/** Holds the lineage from a run's start until its clean end. */
export const RUN_NOTE_KEY = 'run';

/** A note has no checksum. One that cannot be read counts as none. */
export function parseNote<T extends SinkNote | CallNote>(text: string | undefined): T | undefined {
  try {
    const note = JSON.parse(text!) as T;
    return typeof note.sinceMs === 'number' ? note : undefined;
  } catch {
    return undefined;
  }
}

/** Some txids in one sink's outbox. */
export interface Backlog {
  readonly txids: number;
  /** Of their encoded rows. */
  readonly bytes: number;
  readonly firstTxid: number;
  readonly lastTxid: number;
}

/** Both ends are included. */
export type TxidRange = { readonly from: number; readonly to: number };
export const ALL_TXIDS: TxidRange = { from: 0, to: Number.MAX_SAFE_INTEGER - 1 };

/** About what a store spends on a txid beside its rows. Without it, tiny txids would fill many times the limit. */
const TXID_BYTES = 100;

/** The size that `leister.sink.backlog.bytes` limits. */
export const backlogBytes = (backlog: Backlog | undefined): number =>
  backlog ? backlog.bytes + TXID_BYTES * backlog.txids : 0;
