// The base of a state's entries. Its lines are rows of `entries`, so that SQL finds a key through an index, and a row
// of `spans` holds each block's bounds and checksum.
import { crc32 } from 'node:zlib';
import { compareText } from '../../../base/key.ts';
import type { Connection } from '../connection.ts';
import { BufferCursor } from './cursor.ts';
import { BASE, Layer, type Block, type BlockSize, type StoredBlock, type TreeId } from './layer.ts';
import { END, START, type Line } from './lines.ts';
import { magnitudeOf } from './magnitude.ts';
import { RowWriter } from './row-writer.ts';

/** Reading one key reads its whole block, row by row. */
const SPAN: BlockSize = { weight: 2560, lineWeight: 64 };

/** The most that is read at once, when blocks are asked for one after another. */
const AHEAD_SPANS = 256;
const AHEAD_BYTES = 1 << 18;

type Span = [
  firstKey: string,
  firstSubkey: string,
  endKey: string,
  endSubkey: string,
  bytes: number,
  sum: number,
];

const SPANS = 'SELECT first_key, first_subkey, end_key, end_subkey, bytes, sum FROM spans WHERE tree = ?';
const SPAN_AT = `${SPANS} AND (first_key, first_subkey) <= (?, ?) ORDER BY first_key DESC, first_subkey DESC LIMIT 1`;
const SPANS_FROM = `${SPANS} AND (first_key, first_subkey) >= (?, ?) ORDER BY first_key, first_subkey LIMIT +?`;

const MISTYPED = `SELECT 1 FROM entries WHERE tree = ? AND (typeof(key) <> 'text' OR typeof(subkey) <> 'text'
  OR 'blob' IN (typeof(value), typeof(shown)) OR (window_start IS NULL AND window_end IS NOT NULL)) LIMIT 1`;

type PeakRow = [endKey: string, endSubkey: string, peak: number | null, sum: number];
const PEAKS =
  'SELECT end_key, end_subkey, peak, peak_sum FROM spans WHERE tree = ? ORDER BY first_key, first_subkey';

/** The highest magnitude in a block. */
export interface Peak extends Omit<Block, 'body'> {
  readonly magnitude: number;
}

const text = (column: string): string => `iif(typeof(${column}) = 'real', number_text(${column}), ${column})`;
const LINE = `concat(key, '\t', subkey, '\x1f', ${text('value')}, CASE
  WHEN window_start IS NOT NULL
    THEN concat('\x1f', ${text('shown')}, '\x1f', ${text('window_start')}, '\x1f', ${text('window_end')}, '\n')
  WHEN shown IS NOT NULL THEN concat('\x1f', ${text('shown')}, '\n') ELSE '\n' END)`;
const LINES = `SELECT CAST(group_concat(${LINE}, '') AS BLOB) FROM entries WHERE tree = ?`;
const LINES_OF_KEYS = `${LINES} AND key >= ? AND key < ?`;
/** Slower, since SQLite compares such pairs again for every row. */
const LINES_OF_PLACES = `${LINES} AND (key, subkey) >= (?, ?) AND (key, subkey) < (?, ?)`;

function pairOf(bound: string): [key: string, subkey: string] {
  const tab = bound.indexOf('\t');
  return tab < 0 ? [bound, ''] : [bound.slice(0, tab), bound.slice(tab + 1)];
}

export class RowLayer extends Layer {
  #rows: RowWriter | undefined;
  /** Blocks that were read ahead, the nearest last. A fold changes only those that it has been given. */
  #ahead: StoredBlock[] = [];
  #reach = 1;
  #readTo: string | undefined;

  constructor(file: Connection, tree: TreeId) {
    super(file, tree, BASE, SPAN);
  }

  /** A fold goes on in order, so it reads no block that has a change pending. */
  override changed(line: Line): void {
    (this.#rows ??= new RowWriter(this.file, this.tree.id)).add(line);
  }

  override flush(): void {
    this.#rows?.flush();
  }

  protected override select(place: string): StoredBlock | undefined {
    for (let block; (block = this.#ahead.pop());) {
      if (compareText(block[0], place) > 0) break;
      if (compareText(place, block[1]) < 0) return block;
    }
    const span = this.file.raw<Span>(SPAN_AT).get(this.tree.id, ...pairOf(place));
    if (!span) return undefined;
    this.#reach =
      this.#boundAt(span[0], span[1]) === this.#readTo ? Math.min(2 * this.#reach, AHEAD_SPANS) : 1;
    const spans = [span];
    let bytes = span[4];
    if (this.#reach > 1) {
      for (const next of this.file
        .raw<Span>(SPANS_FROM)
        .all(this.tree.id, span[2], span[3], this.#reach - 1)) {
        if ((bytes += next[4]) > AHEAD_BYTES) break;
        spans.push(next);
      }
    }
    this.#ahead = this.#blocksOf(spans).reverse();
    return this.#ahead.pop();
  }

  /** Takes neighbours. */
  #blocksOf(spans: readonly Span[]): StoredBlock[] {
    const { file, tree } = this;
    const [[key, subkey], [, , endKey, endSubkey]] = [spans[0]!, spans.at(-1)!];
    const lines =
      subkey === '' && endSubkey === ''
        ? file.value<Buffer | null>(LINES_OF_KEYS, tree.id, key, endKey)
        : file.value<Buffer | null>(LINES_OF_PLACES, tree.id, key, subkey, endKey, endSubkey);
    this.#readTo = this.#boundAt(endKey, endSubkey);
    let at = 0;
    return spans.map((span, i) => {
      const body = lines?.subarray(at, i < spans.length - 1 ? (at += span[4]) : undefined) ?? null;
      // With any other length, the checksum must fail whether the block is read alone or among others.
      const sum = (body?.length ?? 0) === span[4] ? span[5] : NaN;
      return [this.#boundAt(span[0], span[1]), this.#boundAt(span[2], span[3]), sum, body];
    });
  }

  protected override insert({ first, end, body }: Block, sum: number): void {
    let peak: number | null = null;
    for (const line = new BufferCursor([body]); line.next();) {
      const magnitude = magnitudeOf(line);
      if (magnitude !== undefined) peak = Math.max(peak ?? -Infinity, Number(magnitude));
    }
    this.file
      .sql('INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)')
      .run(
        this.tree.id,
        ...pairOf(first),
        ...pairOf(end),
        body.length,
        sum,
        peak,
        this.#peakSum(first, end, peak),
      );
  }

  /** Of every block that shows anything. It reads no entry. */
  *peaks(): Generator<Peak, void, void> {
    let first = START;
    for (const [key, subkey, magnitude, sum] of this.file.raw<PeakRow>(PEAKS).iterate(this.tree.id)) {
      const end = this.#boundAt(key, subkey);
      if (typeof (magnitude ?? 0) !== 'number' || sum !== this.#peakSum(first, end, magnitude))
        throw this.damaged();
      if (magnitude !== null) yield { first, end, magnitude };
      first = end;
    }
    if (first !== END) throw this.damaged();
  }

  /** Finds what reading every block would not: a wrong peak, or a row that gives the right line from wrong types. */
  audit(): void {
    for (const peak of this.peaks()) void peak;
    if (this.file.value(MISTYPED, this.tree.id)) throw this.damaged();
  }

  /** One changed bit makes a text a blob. */
  #boundAt(key: unknown, subkey: unknown): string {
    if (typeof key !== 'string' || typeof subkey !== 'string') throw this.damaged();
    return subkey === '' ? key : `${key}\t${subkey}`;
  }

  #peakSum(first: string, end: string, peak: number | null): number {
    return crc32(`${this.tree.id}\n${first}\n${end}\n${peak}`);
  }

  protected override delete({ first }: Block): void {
    this.file
      .sql('DELETE FROM spans WHERE tree = ? AND first_key = ? AND first_subkey = ?')
      .run(this.tree.id, ...pairOf(first));
  }
}
