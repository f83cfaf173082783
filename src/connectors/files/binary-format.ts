// What a format that is not text, such as Parquet, is given and gives back. Its files are written once.
import type { Parsed } from './format.ts';

export interface BinaryFile {
  /** The file's name, for messages. */
  readonly name: string;
  /** Differs between files, and when one changes. What was decoded may be kept under it between calls. */
  readonly id: string;
  readonly size: number;
  /** Gives a new buffer, and fewer bytes than asked only at the end. It works until the call has ended. */
  read(offset: number, length: number): Buffer;
  notice(message: string): void;
}

/** A row's number stands for its line, and counts from 1. */
export interface Rows<T> extends Pick<Parsed<T, never>, 'rows' | 'numbers' | 'rejected'> {
  /** How many rows the whole file has. */
  readonly total: number;
}

export interface BinaryFormat<T> {
  /** The function that made it, for messages. */
  readonly name: string;
  readonly kind: string;
  /** Checks the options, before anything is read. */
  check(): void;
  /**
   * Gives the rows that follow the first `skipped`: at most `limit` rows and rejections together, and at least one if
   * any is left. Two calls may overlap. `incomplete` is for a file whose end has not been written yet.
   */
  read(file: BinaryFile, skipped: number, limit: number): Promise<Rows<T> | 'incomplete'>;
  /** Drops what was kept between calls. */
  close(): void;
}
