import type { Letter } from './store.ts';

export type Awaitable<T> = T | Promise<T>;

/** What a run tells a source or sink about itself. */
export interface ConnectorContext {
  readonly pipeline: string;
  /** The name that the pipeline gave this source or sink. */
  readonly name: string;
  /** Tells the user something once; repeats of the same text are dropped. */
  notice(message: string): void;
}

export interface SourceContext extends ConnectorContext {
  /** Whether the run keeps going at the end of the input. */
  readonly follow: boolean;
  /** For the `read` and `replay` of a source that `retains`. A rebuild may only read it. */
  readonly archive?: Archive | undefined;
}

export interface ListContext<P> extends SourceContext {
  /** The committed position of every partition ever read. No batch is in flight, so it is current. */
  readonly positions: ReadonlyMap<string, P>;
  /** Whether the source fills a table that others look up. */
  readonly bootstrap?: boolean;
  /** For a source with very many partitions. Only a run gives it. */
  readonly shelf?: Shelf<P>;
}

/** Some rows as a source has encoded them. Keys sort in the order in which their blocks were added. */
export interface Block {
  readonly key: string;
  readonly text: string;
}

export interface ArchiveReader {
  /** The committed blocks after a key, or after `''`. Just enough for so many rows, or fewer if they are large. */
  after(key: string, rows: number): Promise<Block[]>;
}

/** What a source keeps in the state. Changes are committed with the position of the read that makes them. */
export interface Archive extends ArchiveReader {
  /** Gives the block's key. */
  add(text: string, rows: number): string;
  /** Removes some of the blocks that are older than this, if there are any. */
  expire(ageMs: number): Promise<void>;
}

/** A commit that is about to be tried. */
export interface Attempted<P = unknown> {
  readonly txid: number;
  /** Of the source's partitions that it moves. */
  readonly positions: ReadonlyMap<string, P>;
  /** Among them are all its dead letters whose origins start with the source's name and a colon. */
  readonly letters: readonly Pick<Letter, 'origin' | 'reason' | 'cause'>[];
}

/** Lets a source keep positions for partitions that it does not list, and learn which have changed. */
export interface Shelf<P> {
  /** Where they show once they are committed. A source that is given other `positions` is wrapped, and cannot use it. */
  readonly positions: ReadonlyMap<string, P>;
  /** How many listings have come before this one with these `positions`. */
  readonly listings: number;
  /** The partitions whose positions have changed since the last. */
  readonly moved: ReadonlySet<string>;
  /** Stores a position with the next batch, before that reads. */
  put(partition: string, position: P): void;
}

export interface ReadContext extends SourceContext {
  /** What the latest listing said about this partition. */
  readonly hint: unknown;
  /** Stores the position of a partition that is not listed, together with this read's. Only a run gives it. */
  shelve?(partition: string, position: unknown): void;
}

/** A partition, with what its reader needs to find it now. `hint` is plain JSON and is not stored. */
export interface Partition {
  /** Names the partition in checkpoints for good, and breaks ties between rows of equal event time. */
  readonly id: string;
  /** Names it in messages, when the id would not do. */
  readonly label?: string;
  readonly hint?: unknown;
  /** What its reader keeps in memory until a read finds nothing. Only as many are begun at once as a task has room for. */
  readonly heldBytes?: number;
  /** It is listed, but its input is not there, like a file that does not exist. Only the dashboard heeds this. */
  readonly isMissing?: boolean;
}

/** Input that could not be made a row. It becomes a dead letter. */
export interface Unreadable {
  readonly origin: string;
  readonly cause: string;
  readonly text: string;
}

export interface ReadResult<T, P> {
  /** At most `limit` rows. No rows and an unchanged position mean: nothing more for now. */
  readonly rows: readonly T[];
  /** Where the next read starts. Any storable value; `undefined` leaves it as it was. */
  readonly position: P | undefined;
  /**
   * Promises that the position is new and will never be changed. It is then handed back as it is, and encoded
   * once a batch instead of once a read, which matters when it is large.
   */
  readonly immutable?: boolean;
  /**
   * The position lies inside a transaction of the source, so it is never committed: the batch reads this partition on,
   * whatever its size, until a result is not partial. One that gives nothing ends it only with `partial: false`.
   */
  readonly partial?: boolean;
  /** With nothing read: there will be nothing until a listing gives other than the same frozen `hint`, so it is not asked again. */
  readonly rests?: boolean;
  /** With nothing read: there are rows, which wait for earlier ones. So the partition is not idle. */
  readonly waits?: boolean;
  readonly unreadable?: readonly Unreadable[];
  /**
   * Where the rows came from, for messages: `prefix` followed by a number, as in `app.log:17`. Give the first
   * row's number when they count up by one, or else each row's. `textOf` is asked, before the next read, about a row
   * that is set aside for its time.
   */
  readonly origin?: {
    readonly prefix: string;
    readonly numbers: number | readonly number[];
    readonly textOf?: (number: number, index: number) => string | undefined;
  };
  /** How far the partition is read, in any unit, for the progress bar. */
  readonly progress?: { readonly done: number; readonly total: number };
}

/**
 * Anything that can resume from a position. Each thread has its own instance: `partitions`, `wait` and
 * `committed` are called on the coordinator's, `read` on any. A position may be read more than once, even by
 * two calls at a time, and need not give the same cut.
 *
 * A throw is retried: without limit if `isUnreachable`, otherwise a few times. A `LeisterError` stops the run.
 */
export interface Source<T, P = unknown> {
  /** Names the format of the positions. A checkpoint saved under another kind is refused. */
  readonly kind?: string;
  /** Keeps every call on the main thread, on one instance. */
  readonly pinned?: boolean;
  /** `false` says that committed rows cannot be read again, so a reset or a restore warns that it loses them. */
  readonly replayable?: boolean;
  /** A pinned source that cannot ask for its rows again keeps them in an archive, which outlasts its reset. */
  readonly retains?: boolean;
  /** Only a listing shows that a partition has new rows. So where idleness counts, it is listed before every batch. */
  readonly listsNews?: boolean;
  /** It gives the rows that exist and then their changes, so a `table` of it must start when it does. */
  readonly snapshots?: boolean;
  /**
   * Throws what would stop a run at its start. Another run may be reading meanwhile, even through this instance, so
   * it takes no lock, writes nothing and closes what it opens.
   */
  check?(context: ListContext<P>): Awaitable<void>;
  /** Called on the coordinator's instance before `start` resolves. It must not wait: connect when first used. */
  open?(): void;
  partitions(context: ListContext<P>): Awaitable<readonly (string | Partition)[]>;
  /** A batch calls this repeatedly, so a source bounds the bytes of one result and may give fewer rows. */
  read(
    partition: string,
    position: P | undefined,
    limit: number,
    context: ReadContext,
  ): Awaitable<ReadResult<T, P>>;
  /** Resolves when the partition may have new rows. It replaces polling. */
  wait?(partition: string, signal: AbortSignal): Awaitable<unknown>;
  /**
   * For input that pauses before its end, as a pipe does. A run that would end for want of rows asks this first. It
   * resolves to `true` when there may be more, and to `false` once the end is committed or the signal has aborted.
   */
  awaitMore?(signal: AbortSignal): Promise<boolean>;
  /**
   * For a pinned source that answers for its rows. It hears of every commit, and a later call for the same txid
   * replaces an earlier one. What it hears has happened once `committed` reports the positions.
   */
  committing?(commit: Attempted<P>): void;
  /** Reports a committed position: after each commit that moved it, and again after each recovery. */
  committed?(partition: string, position: P, context: SourceContext): Awaitable<void>;
  /** Reads the text of an `Unreadable` again, for `--retry-dead-letters`. Throws if it is still unreadable. */
  reread?(text: string, position: P | undefined): Awaitable<readonly T[]>;
  /**
   * For a rebuild, where reading again from `undefined` would not come to the same ids and positions. It lists the
   * partitions of `positions`, with hints by which `read` gives just the committed rows, from `undefined`, and then
   * nothing. It is asked again after a read that `waits`. If the rows are not there any more, either call throws a
   * `LeisterError` with the code `INPUT_GONE`. Like `check`, it changes nothing and closes what it opens.
   */
  replay?(context: ListContext<P>): Awaitable<readonly Partition[]>;
  /** Called on every instance when the run ends, used or not. The source may serve a later run. */
  close?(): Awaitable<void>;
}
