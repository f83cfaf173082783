// Keys are `encodeKey` texts and values are `encode` texts: a store never sees a user's value.
import type { Backlog, TxidRange } from './notes.ts';
import type { Phase, Shape, TimerClock } from './operator.ts';
import type { Conversion, Migration, ProgramRecord, Rebuilt, Renamed } from './program.ts';

/** An encoded value. A finite number other than -0 stands for itself. */
export type Stored = string | number;

export interface Declared extends Shape {
  readonly name: string;
}

/** One state's changed entries, as columns. A `null` value deletes. */
export interface EntryWrites {
  readonly name: string;
  readonly keys: readonly string[];
  readonly values: readonly (Stored | null)[];
  /** Absent when every subkey is `''` and nothing is shown differently. */
  readonly details?: {
    readonly subkeys: readonly string[];
    /** Where a long text is part of its value's, SQLite stores it once. */
    readonly shown: readonly (Stored | null)[];
    readonly starts: readonly (number | null)[];
    readonly ends: readonly (number | null)[];
  };
}

/** Ordered by (time, phase, key, id), with text compared by code point. */
export interface StoredTimer {
  readonly time: number;
  readonly phase: Phase;
  readonly key: string;
  readonly id: string;
  readonly value: string | null;
}

export interface TimerWrites {
  readonly name: string;
  readonly clock: TimerClock;
  readonly set: readonly StoredTimer[];
  readonly deleted: readonly StoredTimer[];
}

/** A partition's event time under one `eventTime`. */
export interface PartitionTime {
  readonly watermark: number | null;
  /** The origin of the row that last raised it. */
  readonly raisedBy: string | null;
  /** The highest time of a row that was not late. Without it, that is the watermark plus the lag. */
  readonly latest?: number;
}

export interface PartitionRecord {
  readonly source: string;
  readonly partition: string;
  readonly label: string;
  readonly position: string | null;
  /** Rows read so far. */
  readonly rows: number;
  /** When it last gave a row, or was first seen. */
  readonly activeMs: number;
  /** In the order of `SourceRecord.clocks`. */
  readonly times: readonly PartitionTime[];
}

export type LetterReason = 'late' | 'future' | 'unreadable' | 'error';

export const LETTER_REASONS: readonly LetterReason[] = ['late', 'future', 'unreadable', 'error'];

export interface Letter {
  readonly reason: LetterReason;
  readonly origin: string;
  readonly cause: string;
  /** Encoded: the row, or the text that could not be read. */
  readonly row: string;
  readonly operator: string;
  /** Encoded: where a retry re-enters, or `null` if it cannot. */
  readonly retry: string | null;
}

export interface StoredLetter extends Letter {
  readonly id: number;
  readonly txid: number;
}

/** Some of a txid's rows for a sink: an encoded array, as text or as its UTF-8. */
export interface OutboxPart {
  readonly sink: string;
  readonly rows: string | Uint8Array;
}

/** What one task changed in one batch. */
export interface WriteSet {
  readonly entries?: readonly EntryWrites[];
  readonly timers?: readonly TimerWrites[];
  readonly partitions?: readonly PartitionRecord[];
  /** A txid's parts are delivered together, in the order of their handles. */
  readonly outbox?: readonly OutboxPart[];
  readonly letters?: readonly Letter[];
  readonly removedLetters?: readonly number[];
}

/** Stands for a staged write set. Unique, immutable, and plain data that can cross threads. */
export type Handle = unknown;

export interface Fence {
  readonly owner: string;
  readonly attempt: number;
}

/** How far a drain fires on each clock. `null` is no time at all. */
export type Horizon = Readonly<Record<TimerClock, number | null>>;

export interface Drain {
  /** The state that it has reached. */
  readonly name: string;
  readonly horizon: Horizon;
  /** The states that it has still to finish. Without the list, those from `name` on. */
  readonly left?: readonly string[];
  /** The program has states that it leaves out. */
  readonly partial?: true;
}

/** The batch layer's own part of a checkpoint. */
export interface Progress {
  /** Each state's watermark, as pairs of name and time. */
  readonly watermarks: readonly (readonly [string, number])[];
  /** A drain under way, which is finished before more is read. */
  readonly drain: Drain | null;
  /** Nothing has happened since a drain ended that would give another one work. */
  readonly drained: boolean;
  /** For each state whose watermark a drain has run ahead: how far event time has really come, for expiry. */
  readonly expiredTo?: readonly (readonly [name: string, time: number | null])[];
  /** How far `advanceAfter` has moved an `eventTime`, by its source and its place in `SourceRecord.clocks`. */
  readonly advanced?: readonly (readonly [source: string, place: number, time: number])[];
  readonly program?: ProgramRecord;
  /** Those that are still to do, in order. */
  readonly conversions?: readonly Conversion[];
  /** The table operators that are still to be brought into line with the tables that they follow. */
  readonly refills?: readonly string[];
  /** A table has rows that are due to be forgotten. */
  readonly forgets?: boolean;
  /** The states that have forgotten any. */
  readonly forgotten?: readonly string[];
  /** For each state, the `keyTypes` of all the keys that it has been sent. */
  readonly keyTypes?: readonly (readonly [name: string, types: number])[];
  /** The bolts whose values are still to be brought to the program's version. */
  readonly migrations?: readonly Migration[];
  /** All that were ever done, oldest first. */
  readonly renamed?: readonly Renamed[];
  readonly rebuilt?: readonly Rebuilt[];
}

export interface Commit extends Fence {
  readonly txid: number;
  /** The batch's number within its attempt. */
  readonly sequence: number;
  readonly timeMs: number;
  readonly rows: number;
  /** Rows were left unread. */
  readonly more: boolean;
  /** Timers that are due were left unfired. */
  readonly due: boolean;
  readonly progress: Progress;
  readonly handles: readonly Handle[];
  /**
   * Made before the writes, and all or nothing with them. If it renames or empties a name, it ends the attempt. A name that is written must have been
   * declared before it was staged, as whatever kind, and must not be one that a rename gives.
   */
  readonly alters?: NameChanges;
}

export interface Head extends Fence {
  readonly pipeline: string | null;
  readonly lineage: string;
  readonly txid: number;
  /** Over all txids. */
  readonly rows: number;
  readonly progress: Progress;
  readonly last: Pick<Commit, 'attempt' | 'sequence' | 'timeMs' | 'rows' | 'more' | 'due'> | null;
}

export interface Checkpoint {
  readonly txid: number;
  readonly timeMs: number;
  readonly rows: number;
  readonly deadLetters: number;
  /** The least among the states that have one. */
  readonly watermark: number | null;
  /** Of the partitions that moved, or the first few of them. */
  readonly positions: readonly Pick<PartitionRecord, 'source' | 'label' | 'position' | 'rows'>[];
}

export interface StateRow {
  readonly key: string;
  readonly value: Stored;
  readonly start: number | null;
  readonly end: number | null;
}

export interface OutboxEntry {
  readonly lineage: string;
  readonly txid: number;
  readonly parts: readonly string[];
  /** Where the txid's next page starts, if it has one. It holds only while the store keeps its lineage. */
  readonly next?: number;
}

/** A page has at least one part, and ends no later than with the one that takes their summed length to `bytesMax`. */
export interface DeliveryPage {
  readonly bytesMax: number;
  readonly from?: { readonly txid: number; readonly part: number };
}

export interface RangeRequest {
  readonly key: string;
  readonly from: string;
  readonly to: string;
  readonly limit: number;
}

export interface Counts {
  readonly deadLetters: number;
  readonly lastLetterId: number;
  /** Txids that wait for delivery, by sink. */
  readonly undelivered: readonly { readonly sink: string; readonly txids: number }[];
}

/** The keys from one text up to another, which is left out. Neither need be a whole key, or has a control character. */
export type KeyRange = readonly [from: string, to: string];

/**
 * By key, entries may start `from` some text, which need not be a whole key, and end after `limit` of them.
 * `keysOnly` is for a state that shows just the subkey `''`, and has every value given as 0 and not read.
 * `ranges`, at least one, in order and apart, takes the place of `key`, `from` and `keysOnly`.
 */
export type QueryOptions = {
  key?: string;
  top?: number;
  from?: string;
  limit?: number;
  keysOnly?: boolean;
  ranges?: readonly KeyRange[];
};
/** A page ends with the first item that takes the summed length of its texts to `bytesMax` or more. */
type Page = { limit: number; bytesMax?: number };
/** A timer's text is its value. */
export type TimerPage = Page & { after: StoredTimer | undefined; task: number; tasks: number };
/** A letter's text is its row. */
export type LetterPage = Page & { afterId: number };
export type SinkChange = { delivered?: number; mark?: string };
/** A letter must fit all that is given. `ids` are in rising order. */
export type LetterFilter = { reason?: LetterReason; upToId?: number; ids?: readonly number[] };

/** What can be asked of a store while another process runs the pipeline. */
export interface StoreReader {
  head(): Promise<Head>;
  catalog(): Promise<Declared[]>;
  counts(): Promise<Counts>;
  /** What waits for a sink, or `undefined` for nothing. It costs what lies in the range. */
  backlog(sink: string, txids?: TxidRange): Promise<Backlog | undefined>;
  /** By key. */
  notes(): Promise<Map<string, string>>;
  /** All of them, or those changed after a txid. */
  partitions(afterTxid?: number): Promise<PartitionRecord[]>;
  /** The shown entries of one commit, in pages: by key, or with `top` the highest numeric values first. */
  query(name: string, options?: QueryOptions): AsyncIterable<StateRow[]>;
  openWindows(name: string): Promise<number>;
  /** The rows that wait for the watermark: the event timers of phase `After`. */
  waitingRows(name: string): Promise<number>;
  /** The next timers in order, among the keys with `hashText(key) % tasks === task`. */
  readTimers(name: string, clock: TimerClock, page: TimerPage): Promise<StoredTimer[]>;
  /** The last timer that is not a clean-up. */
  lastTimer(name: string, clock: TimerClock): Promise<StoredTimer | undefined>;
  letters(page: LetterPage): Promise<StoredLetter[]>;
  sinkMark(sink: string): Promise<string | undefined>;
  /** Newest first. The history is bounded. */
  checkpoints(limit: number): Promise<Checkpoint[]>;
  /** Writes a consistent copy as a new SQLite file, and gives its txid. */
  savepoint(path: string): Promise<number>;
  close(): Promise<void>;
}

export interface NameChanges {
  /** Made first, in order, each to a name that is free. A sink takes its outbox along, and a source its positions. */
  readonly rename?: readonly (readonly [from: string, to: string])[];
  readonly declare: readonly Declared[];
  readonly reset: readonly string[];
  /** The labels of the keyed steps that no source in `reset` feeds. */
  readonly spared?: readonly string[];
}

export interface Alteration extends NameChanges {
  readonly pipeline: string;
  /** The head that it was worked out from, with the progress that is to replace that head's. */
  readonly basis?: Pick<Head, 'attempt' | 'txid' | 'progress'>;
}

/** A method that cannot reach the store throws `UnreachableError`. */
export interface Store extends StoreReader {
  /**
   * Atomically renames, empties the names in `reset`, records shapes, and fences any batch in flight. A rewound source's rows
   * are read again, so its dead letters, and those of keyed steps that are not `spared`, lose their `retry`. Says `false`, changing nothing,
   * if the store has moved on from the `basis`.
   */
  alter(change: Alteration): Promise<boolean>;
  /** Raises the attempt. With `claim` the caller becomes the owner; without, a non-owner gets `undefined`. */
  recover(owner: string, claim: boolean): Promise<Head | undefined>;
  isEmpty(name: string): Promise<boolean>;
  /**
   * The values at `keys[i]` and `subkeys[i]`, with `null` for none. If the summed length of those that are strings
   * is more than `bytesMax`, it gives `undefined`, and stops reading as soon as it knows.
   */
  readEntries(
    name: string,
    keys: readonly string[],
    subkeys: readonly string[],
    bytesMax?: number,
  ): Promise<(Stored | null)[] | undefined>;
  /** `bytesMax` is as for `readEntries`. */
  readRanges(
    name: string,
    ranges: readonly RangeRequest[],
    bytesMax?: number,
  ): Promise<[subkey: string, value: Stored][][] | undefined>;
  /**
   * A `piece` is one of many that make up a commit too large for memory, so neither its handle nor the commit may hold
   * it for long. No two write sets of a commit change the same entry or timer.
   */
  stage(fence: Fence, writes: WriteSet, kind?: 'piece'): Promise<Handle>;
  /** The buffers that only this handle and its write set use, so that they can move to the committer's thread. */
  buffersOf?(handle: Handle): ArrayBuffer[];
  /** All or nothing. Refuses unless owner and attempt are current and the txid is the next. */
  commit(commit: Commit): Promise<'committed' | 'fenced'>;
  /**
   * The oldest txid that the sink has not taken, or the first page of it. With `from` it is a later page, or
   * `undefined` if that txid has been delivered meanwhile.
   */
  nextDelivery(sink: string, page?: DeliveryPage): Promise<OutboxEntry | undefined>;
  /** Atomically removes a delivered txid and sets the mark. Says `false`, changing nothing, to a non-owner. */
  updateSink(owner: string, sink: string, change: SinkChange): Promise<boolean>;
  /** Sets or removes a note. It is not fenced, and a savepoint may leave it out. */
  setNote(key: string, text: string | undefined): Promise<void>;
  /** Removes dead letters, by default all, and says how many. It needs no lock. */
  purgeLetters(filter: LetterFilter): Promise<number>;
}
