// Lines into rows of `entries`. Binding a parameter costs more than inserting a row does, so rows go in as one blob of
// JSONB, SQLite's binary JSON, which takes their bytes as they are.
import type { Connection } from '../connection.ts';
import { LINE_END, LineBuffer, separatorIn, type Line } from './lines.ts';

const PENDING_BYTES = 1 << 16;

/** JSONB's types. A header is one of them, under a mark that says that four bytes of length follow. */
const [INTEGER, TEXT, ARRAY, OBJECT] = [0xe3, 0xea, 0xeb, 0xec];
const HEADER_BYTES = 5;

/** After the key. */
const COLUMNS = ['subkey', 'value', 'shown', 'window_start', 'window_end'];
/** A row's shape has two bits for each of those. Other numbers than integers go by `number_of`, which rounds rightly. */
const [ABSENT, AS_IS, NUMBER] = [0, 1, 2];
const kindOf = (shape: number, column: number): number => (shape >> (2 * column)) & 3;
const DIGITS_MAX = 15;

export class RowWriter {
  readonly #file: Connection;
  readonly #tree: number;
  /** By shape, an object with a field for each row: its only other column, or an array of them. */
  readonly #pending = new Map<number, LineBuffer>();
  #pendingBytes = 0;
  #shape = -1;
  #rows!: LineBuffer;
  /** The start, end and type of each of a line's fields that is not empty. */
  readonly #fields = new Int32Array(3 * COLUMNS.length);

  constructor(file: Connection, tree: number) {
    this.#file = file;
    this.#tree = tree;
  }

  /** No two lines between flushes have one place. */
  add(line: Line): void {
    const { bytes, start, end } = line;
    const fields = this.#fields;
    const keyEnd = separatorIn(line, start);
    let shape = 0;
    let count = 0;
    for (let column = 0, to = keyEnd; bytes[to] !== LINE_END; column++) {
      const from = to + 1;
      if ((to = separatorIn(line, from)) === from) continue;
      const type = column === 0 ? TEXT : typeOf(bytes, from, to);
      shape |= (type === NUMBER ? NUMBER : AS_IS) << (2 * column);
      fields[count++] = from;
      fields[count++] = to;
      fields[count++] = type === INTEGER ? INTEGER : TEXT;
    }
    const rows = shape === this.#shape ? this.#rows : this.#turnTo(shape);
    writeHeader(rows, TEXT, keyEnd - start);
    rows.append(line, start, keyEnd);
    if (count !== 3) {
      let length = 0;
      for (let i = 0; i < count; i += 3) length += HEADER_BYTES + fields[i + 1]! - fields[i]!;
      writeHeader(rows, ARRAY, length);
    }
    for (let i = 0; i < count; i += 3) {
      writeHeader(rows, fields[i + 2]!, fields[i + 1]! - fields[i]!);
      rows.append(line, fields[i]!, fields[i + 1]!);
    }
    if ((this.#pendingBytes += end - start) >= PENDING_BYTES) this.flush();
  }

  flush(): void {
    for (const [shape, rows] of this.#pending) {
      if (rows.length === HEADER_BYTES) continue;
      rows.view.setUint32(1, rows.length - HEADER_BYTES);
      this.#file.sql(statementFor(shape)).run(this.#tree, rows.written);
      rows.length = HEADER_BYTES;
    }
    this.#pendingBytes = 0;
  }

  #turnTo(shape: number): LineBuffer {
    let rows = this.#pending.get(shape);
    if (!rows) {
      this.#pending.set(shape, (rows = new LineBuffer()));
      writeHeader(rows, OBJECT, 0);
    }
    this.#shape = shape;
    return (this.#rows = rows);
  }
}

function typeOf(bytes: Buffer, from: number, to: number): number {
  const isNegative = bytes[from] === 0x2d;
  let at = isNegative ? from + 1 : from;
  while (bytes[at]! >= 0x30 && bytes[at]! <= 0x39) at++;
  if (at === from) return TEXT;
  return at === to && to - from <= DIGITS_MAX ? INTEGER : NUMBER;
}

function writeHeader(rows: LineBuffer, type: number, length: number): void {
  rows.byte(type);
  rows.word(length);
}

const statements = new Map<number, string>();

/** A shape without a value is a deletion. */
function statementFor(shape: number): string {
  if (statements.has(shape)) return statements.get(shape)!;
  const present = COLUMNS.filter((_, column) => kindOf(shape, column) !== ABSENT);
  const [subkey, ...rest] = COLUMNS.map((name, column) => {
    if (kindOf(shape, column) === ABSENT) return column === 0 ? "''" : 'NULL';
    const field = present.length === 1 ? 'atom' : `jsonb_extract(value, '$[${present.indexOf(name)}]')`;
    return kindOf(shape, column) === NUMBER ? `number_of(${field})` : field;
  });
  const text =
    kindOf(shape, 1) === ABSENT
      ? `DELETE FROM entries WHERE (tree, key, subkey) IN (SELECT ?, key, ${subkey} FROM jsonb_each(?))`
      : `INSERT OR REPLACE INTO entries SELECT ?, key, ${subkey}, ${rest.join(', ')} FROM jsonb_each(?)`;
  statements.set(shape, text);
  return text;
}
