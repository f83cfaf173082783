// The files that are part read, within a bound on memory. Files are read in turn, so dropping the one that was used
// longest ago would always drop the one needed next. Each keeps an equal share instead: the next part of its pages.
import type { BinaryFile, Rows } from '../binary-format.ts';
import type { Cursor } from './cursor.ts';
import { explained } from './faults.ts';
import type { Wanted } from './fields.ts';
import { FileReader } from './file-reader.ts';
import { readFooter } from './footer.ts';
import type { ReaderLibrary } from './libraries.ts';

export interface Bounds {
  /** Of decoded pages, besides the one that is being decoded. */
  readonly pageBytes: number;
  /** Of what is known of the files. */
  readonly fixedBytes: number;
}

const BOUNDS: Bounds = { pageBytes: 96 * 1024 * 1024, fixedBytes: 96 * 1024 * 1024 };
/** Shares add up to this much of the bound, so that trimming every file is rare. */
const FILL = 0.8;
/** Of the files for which there is no room, one in so many takes the place of the longest unused, which may be gone. */
const TURNOVER = 16;

export class Readers {
  readonly #wanted: readonly Wanted[] | undefined;
  readonly #bounds: Bounds;
  /** By the file's id, in order of use. */
  readonly #readers = new Map<string, FileReader>();
  /** What each cursor held when it was last counted, which is never less than it holds now. */
  readonly #counted = new WeakMap<Cursor, number>();
  #pageBytes = 0;
  #fixedBytes = 0;
  #crowded = 0;

  constructor(wanted: readonly Wanted[] | undefined, bounds: Bounds = BOUNDS) {
    this.#wanted = wanted;
    this.#bounds = bounds;
  }

  /** The memory that is held. */
  get bytes(): number {
    return this.#pageBytes + this.#fixedBytes;
  }

  /** It never waits, so calls cannot overlap. */
  read(
    file: BinaryFile,
    library: ReaderLibrary,
    skipped: number,
    limit: number,
  ): Rows<unknown> | 'incomplete' {
    const input = { file, library };
    try {
      let reader = this.#readers.get(file.id);
      if (!reader) {
        const footer = readFooter(file, library);
        if (footer === 'incomplete') return footer;
        reader = new FileReader(input, footer, this.#wanted, (owner, cursor) => this.#fit(owner, cursor));
        this.#fixedBytes += reader.fixedBytes;
      }
      this.#readers.delete(file.id);
      this.#readers.set(file.id, reader);
      const result = reader.read(input, skipped, limit);
      if (skipped + result.rows.length + result.rejected.length >= result.total) this.#drop(file.id);
      else if (this.#fixedBytes > this.#bounds.fixedBytes) this.#makeRoom(file.id);
      return result;
    } catch (error) {
      // Its cursors may be in the middle of a row.
      this.#drop(file.id);
      throw explained(error, file.name);
    }
  }

  #fit(owner: FileReader, cursor: Cursor): void {
    const { pageBytes } = this.#bounds;
    const trim = (reader: FileReader, own: Cursor): void => {
      own.trim(((FILL * pageBytes) / this.#readers.size) * reader.shareOf(own));
      this.#count(own, own.bytes);
    };
    this.#count(cursor, cursor.bytes);
    if (this.#pageBytes > pageBytes) trim(owner, cursor);
    if (this.#pageBytes <= pageBytes) return;
    for (const reader of this.#readers.values()) for (const own of reader.cursors) trim(reader, own);
  }

  #count(cursor: Cursor, bytes: number): void {
    this.#pageBytes += bytes - (this.#counted.get(cursor) ?? 0);
    this.#counted.set(cursor, bytes);
  }

  #makeRoom(latest: string): void {
    if (this.#readers.size > 1 && ++this.#crowded % TURNOVER !== 0) return this.#drop(latest);
    for (const id of this.#readers.keys()) {
      if (id === latest || this.#fixedBytes <= this.#bounds.fixedBytes) return;
      this.#drop(id);
    }
  }

  #drop(id: string): void {
    const reader = this.#readers.get(id);
    if (!reader) return;
    this.#readers.delete(id);
    this.#fixedBytes -= reader.fixedBytes;
    for (const cursor of reader.cursors) this.#count(cursor, 0);
  }
}
