// Reads the rows of one file, from any row on. It keeps its place and its decoded pages between calls.
import type { SchemaTree } from 'hyparquet';
import { toJson } from '../../json.ts';
import type { Rows } from '../binary-format.ts';
import type { Rejected } from '../format.ts';
import { excerpt, RECORD_BYTES_MAX } from '../limits.ts';
import { Cursor, type Owner } from './cursor.ts';
import { demand } from './faults.ts';
import { type Assembly, rowOf, type Wanted } from './fields.ts';
import type { Footer } from './footer.ts';
import type { Input, Leaf } from './pages.ts';

/** A call gives no further row once its rows come to this. */
const RESULT_BYTES = 1024 * 1024;
/** What a value counts for, besides its bytes. */
const VALUE_BYTES = 4;
/** Roughly the memory of a column's cursor and functions, and of what is known of one chunk. */
const COLUMN_BYTES = 2500;
const CHUNK_BYTES = 80;

export class FileReader implements Assembly, Owner {
  /** That of the call under way. */
  input: Input;
  readonly #ends: readonly number[];
  readonly #cursors: Cursor[] = [];
  readonly #nested: Cursor[] = [];
  readonly #readRow: () => unknown;
  readonly #onDecoded: (reader: FileReader, cursor: Cursor) => void;
  #footer: Footer | undefined;
  #group = -1;
  #groupBytes = 0;
  /** The rows before the cursors. */
  #row = 0;
  #rowBytes = 0;
  #cause: string | undefined;
  readonly #said = new Set<string>();

  constructor(
    input: Input,
    footer: Footer,
    wanted: readonly Wanted[] | undefined,
    onDecoded: (reader: FileReader, cursor: Cursor) => void,
  ) {
    this.input = input;
    this.#ends = footer.ends;
    this.#onDecoded = onDecoded;
    this.#footer = footer;
    // A file without rows is not held to the columns, since writers guess the types of what is not there.
    this.#readRow = footer.ends.length > 0 ? rowOf(footer.root, wanted, this) : () => ({});
    this.#footer = undefined;
  }

  /** The memory that it takes however far it is trimmed. */
  get fixedBytes(): number {
    return (1 + this.#cursors.length) * (COLUMN_BYTES + CHUNK_BYTES * this.#ends.length);
  }

  get cursors(): readonly Cursor[] {
    return this.#cursors;
  }

  /** A cursor's part of the file's memory, such that all hold about the same rows. */
  shareOf(cursor: Cursor): number {
    return cursor.chunk.bytes / this.#groupBytes;
  }

  read(input: Input, skipped: number, limit: number): Rows<unknown> {
    this.input = input;
    this.#said.clear();
    const total = this.#ends.at(-1) ?? 0;
    const rows: unknown[] = [];
    const numbers: number[] = [];
    const rejected: Rejected[] = [];
    const end = Math.min(total, skipped + limit);
    if (skipped < end) this.#seek(skipped);
    for (let bytes = 0, line = skipped + 1; line <= end && bytes < RESULT_BYTES; line++) {
      const row = this.#next();
      bytes += this.#rowBytes;
      if (this.#cause === undefined) {
        rows.push(row);
        numbers.push(line);
      } else {
        // Marked as cut, since it lacks the value at fault and must never become a row.
        rejected.push({ line, cause: this.#cause, text: excerpt(toJson(row)) });
      }
    }
    return { rows, numbers, rejected, total };
  }

  #next(): unknown {
    if (this.#row === this.#ends[this.#group]) this.#open(this.#group + 1);
    this.#rowBytes = 0;
    this.#cause = undefined;
    const row = this.#readRow();
    for (const cursor of this.#nested) demand(cursor.repetition() === 0, 'the columns of one field disagree');
    if (++this.#row === this.#ends[this.#group])
      demand(
        this.#cursors.every(({ isAtEnd }) => isAtEnd),
        'a column has more rows than its row group',
      );
    return row;
  }

  #seek(row: number): void {
    if (row === this.#row && this.#group >= 0) return;
    const group = this.#ends.findIndex((end) => end > row);
    if (group !== this.#group || row < this.#row) this.#open(group);
    for (const cursor of this.#cursors) cursor.skip(row - this.#row);
    this.#row = row;
  }

  #open(group: number): void {
    this.#group = group;
    this.#row = this.#ends[group - 1] ?? 0;
    for (const cursor of this.#cursors) cursor.open(group);
    this.#groupBytes = this.#cursors.reduce((bytes, { chunk }) => bytes + chunk.bytes, 0);
  }

  cursorOf(node: SchemaTree, leaf: Leaf): Cursor {
    const chunks = this.#footer!.chunksOf(node);
    const fits = chunks.every(({ slots }, i) => slots === this.#ends[i]! - (this.#ends[i - 1] ?? 0));
    demand(fits || leaf.repetition > 0, `"${node.path.join('.')}" has not one value for each row`);
    const cursor = new Cursor(leaf, chunks, this);
    this.#cursors.push(cursor);
    if (leaf.repetition > 0) this.#nested.push(cursor);
    return cursor;
  }

  onDecoded(cursor: Cursor): void {
    this.#onDecoded(this, cursor);
  }

  admit(bytes: number): boolean {
    if ((this.#rowBytes += VALUE_BYTES + bytes) <= RECORD_BYTES_MAX) return true;
    this.#cause ??= `It is over the limit of ${RECORD_BYTES_MAX / 2 ** 20} MiB. Leave its largest field out of "columns".`;
    return false;
  }

  reject(cause: string): void {
    this.#cause ??= cause;
  }

  notice(message: string): void {
    if (this.#said.has(message)) return;
    this.#said.add(message);
    this.input.file.notice(message);
  }
}
