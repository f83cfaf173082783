// What a checkpoint remembers of a file. These types are a storage format.
import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { Encoding } from './text.ts';

/** A file is recognised by this many bytes at its start, and as many before the place where reading stopped. */
export const PRINT_BYTES = 1024;

export interface Cursor<L = unknown> {
  /** Names the file for good, whatever it is renamed to. */
  readonly key: string;
  /** The path or glob that it was read through. */
  readonly pattern: string;
  /** Where it was last read. */
  readonly path: string;
  /** Its last path that matched the pattern, once rotation has taken it outside. */
  readonly home?: string;
  /** Where the links in `path` led, if elsewhere. */
  readonly real?: string;
  readonly inode: string;
  /** The file's size and time when it was last read. */
  readonly size?: number;
  readonly modifiedMs?: number;
  /** Since when the file has not been found. */
  readonly goneMs?: number;
  /** It may be in a file that cannot be looked into, so it is never forgotten. */
  readonly isKept?: boolean;
  /** Counts the reads of a plain path or a sequence, so it says which file was read later. */
  readonly turn?: number;
  /** The position that keeps it once its partition has moved on, if that is not called as its key. */
  readonly shelf?: string;
  /** Bytes consumed, counted after decompression. With none, it is a *blank*: a note of a file that was empty. */
  readonly offset: number;
  /** Lines begun before `offset`. */
  readonly lines: number;
  readonly head: number;
  readonly tail: string;
  /** The CRC-32 of all the text consumed, unless a release without it consumed some. Only a rebuild compares it. */
  readonly sum?: number;
  /**
   * Where a rebuild must stop and go on as the first reading did, each with the turn that followed: the partition had
   * been at another file, or the file's end had cut a row.
   */
  readonly marks?: readonly (readonly [reached: number, turn: number])[];
  /** Prints of the first rows as text, without a CSV's header. */
  readonly opening?: readonly number[];
  /** Absent when each line is UTF-8 if it can be, and Windows-1252 if not. */
  readonly encoding?: Encoding;
  /** Set when `offset` is inside a line: one that was `taken` as it stood, or that is being `skipped`. */
  readonly midLine?: 'taken' | 'skipped';
  /** Bytes after `offset` that only end the file, as an array's closing bracket does. More rows may take their place. */
  readonly trailer?: number;
  /** The size and time of a gzip file, which spare decompressing it only to recognise it. */
  readonly gzip?: { readonly version: string; readonly done: boolean };
  /** When zeros with data behind them were first met, and the file's size then. */
  readonly hole?: { readonly sinceMs: number; readonly size: number };
  /** In a binary file, whose `offset` is its size. */
  readonly rowsLeft?: number;
  /** What the format detected, such as a CSV's delimiter and header. */
  readonly layout?: L;
}

export interface Position<L = unknown> {
  /** The one read last is at the end. In a run it is the only one, since the others are shelved. */
  readonly files: readonly Cursor<L>[];
  /** The distinct layouts of the shelved files, by which their dead letters are read again. */
  readonly layouts?: readonly L[];
  /** Where that one was in the hint by which it was read. */
  readonly index?: number;
}

/** A file that may have something to read, as the listing found it. */
export interface Pending<L = unknown> extends Pick<
  Cursor,
  'key' | 'path' | 'home' | 'real' | 'inode' | 'shelf'
> {
  readonly version: string;
  /** Its writer has moved on, so a last line without a line end is complete. */
  readonly closed: boolean;
  /** It may still be growing, so the files after it wait. */
  readonly holds?: boolean;
  /** It is an old part of another log, which goes on without it if it cannot be read. */
  readonly isSibling?: boolean;
  /** Bytes on disk in the partition's other files, before this one and after it. */
  readonly bytesBefore: number;
  readonly bytesAfter: number;
  /** As it is stored. The partition's position may have a later one. */
  readonly cursor?: Cursor<L>;
  /** How the file was read before it was emptied. */
  readonly former?: Pick<Cursor<L>, 'layout' | 'encoding'>;
}

/** What a partition is told to read. */
export interface Hint<L = unknown> {
  readonly files: readonly Pending<L>[];
  /** For a plain path or a sequence: its last turn, and whether it may shelve cursors. */
  readonly single?: { readonly turn: number; readonly shelves: boolean };
}

export const homeOf = (cursor: Cursor): string => cursor.home ?? cursor.path;

/** Of two copies of one file's cursor, the one that was written later. */
export function laterOf<C extends Cursor>(a: C | undefined, b: C | undefined): C | undefined {
  if (!a || !b) return a ?? b;
  const lead =
    b.offset - a.offset ||
    b.lines - a.lines ||
    (b.turn ?? 0) - (a.turn ?? 0) ||
    (b.goneMs ?? 0) - (a.goneMs ?? 0);
  return lead > 0 ? b : a;
}

/** A position that lists several cursors without turns has them in the order in which they were read. */
export function inTurns<L>(position: Position<L> | undefined): readonly Cursor<L>[] {
  return (position?.files ?? []).map((cursor, i) => (cursor.turn ? cursor : { ...cursor, turn: i + 1 }));
}

/** Where a cursor's file is, and how it stood when it was read. Absent fields are left out, so that it is plain JSON. */
export function placeOf(
  { key, path, home, real, inode, shelf }: Pending,
  pattern: string,
  stats: { readonly size: bigint; readonly mtimeMs: bigint },
): Omit<Cursor<never>, 'offset' | 'lines' | 'head' | 'tail'> {
  const optional = { ...(home && { home }), ...(real && { real }), ...(shelf && { shelf }) };
  return {
    key,
    pattern,
    path,
    inode,
    size: Number(stats.size),
    modifiedMs: Number(stats.mtimeMs),
    ...optional,
  };
}

/** Whether a cursor that has consumed nothing more is worth storing again, because its file has moved. */
export function hasNews(old: Cursor, next: Cursor): boolean {
  return (
    old.path !== next.path ||
    old.inode !== next.inode ||
    old.pattern !== next.pattern ||
    old.trailer !== next.trailer ||
    old.goneMs !== undefined ||
    old.hole?.sinceMs !== next.hole?.sinceMs ||
    old.gzip?.version !== next.gzip?.version ||
    old.gzip?.done !== next.gzip?.done
  );
}

/** One that has read only a header fits many files. */
export const hasRows = (cursor: Cursor): boolean =>
  cursor.opening !== undefined || cursor.rowsLeft !== undefined;

/** Whether no line can have been added to a file after it was read. */
export const isSealed = (cursor: Cursor): boolean => cursor.gzip?.done === true || cursor.rowsLeft === 0;

export const headPrint = (bytes: Buffer): number => crc32(bytes);

export const tailPrint = (bytes: Buffer): string => hash('sha256', bytes, 'base64').slice(0, 16);
