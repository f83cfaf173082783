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
  readonly inode: string;
  /** Bytes consumed, counted after decompression. */
  readonly offset: number;
  /** Lines begun before `offset`. */
  readonly lines: number;
  readonly head: number;
  readonly tail: string;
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
  /** In a binary file, whose `offset` is its size. */
  readonly rowsLeft?: number;
  /** What the format detected, such as a CSV's delimiter and header. */
  readonly layout?: L;
}

/** The files of one partition, the one read last at the end. */
export interface Position<L = unknown> {
  readonly files: readonly Cursor<L>[];
}

/** A file that may have something to read, as the listing found it. A partition's hint is a list of these. */
export interface Pending<L = unknown> {
  readonly key: string;
  readonly path: string;
  readonly home?: string;
  readonly inode: string;
  /** Its writer has moved on, so a last line without a line end is complete. */
  readonly closed: boolean;
  /** Bytes on disk in the partition's other files, before this one and after it. */
  readonly bytesBefore: number;
  readonly bytesAfter: number;
  /** Its cursor, when another partition holds it because the pattern or `sequence` has changed. */
  readonly adopted?: Cursor<L>;
}

export const headPrint = (bytes: Buffer): number => crc32(bytes);

export const tailPrint = (bytes: Buffer): string => hash('sha256', bytes, 'base64').slice(0, 16);
