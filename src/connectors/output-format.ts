// What `writeFiles` asks of a format. It knows nothing of targets, names or commits.

/** How `writeFiles` writes a file, such as `parquet({ columns })`. */
export interface OutputFormat<T = unknown> {
  /** The end of a file's name, without the dot. */
  readonly extension: string;
  /**
   * What the picked rows mean, such as the columns and their types. It is read after `load`. Rows that were picked
   * under another layout are never given to `encode`.
   */
  readonly layout?: string;
  /** Checks the options and loads what is needed. It is awaited before any other call. */
  load(): Promise<void>;
  /**
   * What a file will hold of a row, as a storable value. It throws a `LeisterError` that names the field for a row
   * that cannot be written, so that no row is taken which would later stop `encode`.
   */
  pick(row: T): unknown;
  /** The bytes of one file of picked rows, in bounded memory. Each loop over `rows` starts from the first. */
  encode(rows: AsyncIterable<readonly unknown[]>): AsyncIterable<Uint8Array>;
}
