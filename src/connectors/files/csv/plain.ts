// Reads plain records from the bytes, with a function compiled for a header. A plain record is one ended line with a
// cell for each of the header's, which is sure to be a row. Any other is left to the table, as if this did not exist.
import { compile, literalOf } from '../compile.ts';
import { asciiAt, decimalAt, firstMarked, memory, utf8At } from '../loaded.ts';
import type { Placed } from './conventions.ts';
import { type Layout, namesOf } from './header.ts';
import { filledWidth } from './records.ts';

const bytes = memory.bytes;
const words = memory.words;
const last = memory.last;

const QUOTE = 0x22;
const LF = 0x0a;
const CR = 0x0d;

const HEADERS_MAX = 32;
/** Keeps the function below the size at which V8 stops optimising. */
const CELLS_MAX = 200;

/** What a compiled function asks of the table. */
export interface Rules {
  /** By column: whether a point is known to be its decimal mark. */
  readonly hasPoint: readonly boolean[];
  /** Whether a record that starts with this cell is a row, and needs no notice. */
  isOrdinary(first: string): boolean;
  /** Gives `undefined` if the cell has no value that is sure. */
  read(column: number, cell: string): unknown;
}

/** Adds the rows of the loaded block from `start` on, up to a record that is not plain. Gives where that starts. */
export type ReadPlain = (start: number, rows: unknown[], rowsMax: number, rules: Rules) => number;

/** The functions of one source. */
export class PlainReaders {
  readonly #byHeader = new Map<string, ReadPlain | undefined>();
  readonly #quotes: boolean;

  /** Without `quotes`, a quote is an ordinary character. */
  constructor(quotes = true) {
    this.#quotes = quotes;
  }

  of(layout: Layout, placed: readonly Placed[] | undefined): ReadPlain | undefined {
    const { header, delimiter, padded, width } = layout;
    if (padded || header.length > Math.min(width, CELLS_MAX) || !',;\t|'.includes(delimiter))
      return undefined;
    const key = JSON.stringify([delimiter, header, width, placed?.map(({ index }) => index)]);
    if (!this.#byHeader.has(key) && this.#byHeader.size < HEADERS_MAX)
      this.#byHeader.set(key, compileFor(layout, placed, this.#quotes));
    return this.#byHeader.get(key);
  }
}

function compileFor(
  layout: Layout,
  placed: readonly Placed[] | undefined,
  quotes: boolean,
): ReadPlain | undefined {
  const { header } = layout;
  const delimiter = layout.delimiter.charCodeAt(0);
  const where = `at,${delimiter},${quotes}`;
  const { fields, reads, checks } = placed ? typed(placed, where) : untyped(header, where);
  // Two columns are read from one cell.
  if (placed && reads.size < placed.length) return undefined;
  const cells = header.map(
    (_, i) =>
      `let v${i}=${reads.get(i) ?? `pastCell(${where})`};if(v${i}===undefined)break;at=last.end;` +
      (i < header.length - 1 ? `if(bytes[at++]!==${delimiter})break;` : ''),
  );
  // A repeated header, an empty row or a row of totals shows in its first byte.
  const doubtful = new Uint8Array(256).fill(1).fill(0, 0x23, 0x7f);
  for (const byte of Buffer.from(`tTgGsS${layout.delimiter}${header[0]!.slice(0, 1)}`)) doubtful[byte] = 1;
  const code = `function readPlain(start,rows,rowsMax,rules){for(let at=start;rows.length<rowsMax;start=at){
    if(doubtful[bytes[bytes[at]===${QUOTE}?at+1:at]]===1&&!rules.isOrdinary(cellAt(${where})??''))break;
    ${cells.join('')}${layout.width > header.length ? `if(bytes[at]===${delimiter})at++;` : ''}
    if(bytes[at]===${CR})at++;if(bytes[at++]!==${LF})break;
    ${checks.join('')}
    rows.push(${literalOf({ fields })})}return start}`;
  return compile<ReadPlain>(code, { bytes, last, doubtful, cellAt, pastCell, numberAt, isFilled });
}

interface Code {
  readonly fields: [string, number][];
  /** By cell: what reads it, unless it is not wanted. */
  readonly reads: Map<number, string>;
  /** What follows once the record is known to be whole, since it may give notices. */
  readonly checks: string[];
}

/** `where` is the arguments with which a cell is read. */
function untyped(header: readonly string[], where: string): Code {
  const needed = filledWidth(header);
  return {
    fields: namesOf(header)
      .slice(0, needed)
      .map((name, i) => [name, i]),
    reads: new Map(header.map((_, i) => [i, `cellAt(${where})`])),
    checks: header.slice(needed).map((_, i) => `if(v${needed + i}!=='')break;`),
  };
}

function typed(placed: readonly Placed[], where: string): Code {
  const code: Code = { fields: [], reads: new Map(), checks: [] };
  for (const [n, { column, index }] of placed.entries()) {
    const value = `v${index}`;
    const cell = `cellAt(${where})`;
    const isNumber = column.type === 'number' && !column.mayMissNumbers;
    const isText = column.type === 'string' && !column.optional;
    const needsRules = isNumber ? `typeof ${value}==='string'` : isText ? `!isFilled(${value})` : 'true';
    code.fields.push([column.name, index]);
    code.reads.set(index, isNumber ? `numberAt(${where},rules.hasPoint[${n}])??${cell}` : cell);
    code.checks.push(`if(${needsRules}&&(${value}=rules.read(${n},${value}))===undefined)break;`);
  }
  return code;
}

function isFilled(cell: string): boolean {
  return cell.length > 0 && (cell.charCodeAt(0) - 0x21) >>> 0 < 0x7f - 0x21;
}

/** A cell of digits and nothing else, but for quotes, a minus sign and a decimal point. */
function numberAt(start: number, delimiter: number, quotes: boolean, hasPoint: boolean): number | undefined {
  const isQuoted = quotes && bytes[start] === QUOTE;
  if (isQuoted) start++;
  const from = bytes[start] === 0x2d ? start + 1 : start;
  const value = decimalAt(from, hasPoint);
  if (isQuoted && bytes[last.end++] !== QUOTE) return undefined;
  const next = bytes[last.end];
  if (value < 0 || (next !== delimiter && next !== LF && next !== CR)) return undefined;
  // Unlike a negation, this makes "-0" plain 0.
  return from > start ? 0 - value : value;
}

/** The first quote, delimiter, control character or byte that is not ASCII. It looks at four bytes at a time. */
function plainEnd(at: number, delimiter: number): number {
  const delimiters = Math.imul(delimiter, 0x01010101);
  for (; ; at += 4) {
    const word = words.getInt32(at, true);
    // With one bit flipped, a quote lies just above the control characters. A borrow only marks later bytes.
    const marks =
      (((word ^ 0x02020202) - 0x21212121) | ((word ^ delimiters) - 0x01010101) | word) & 0x80808080;
    if (marks !== 0) return at + firstMarked(marks);
  }
}

function cellAt(from: number, delimiter: number, quotes: boolean): string | undefined {
  const to = plainEnd(from, delimiter);
  const next = bytes[to];
  if (next !== delimiter && next !== LF && next !== CR) return unusualCellAt(from, delimiter, quotes);
  last.end = to;
  return asciiAt(from, to);
}

/** Gives '' for a cell that is not wanted. */
function pastCell(from: number, delimiter: number, quotes: boolean): string | undefined {
  const to = (last.end = plainEnd(from, delimiter));
  const next = bytes[to];
  return next === delimiter || next === LF || next === CR ? '' : unusualCellAt(from, delimiter, quotes);
}

/** One that is in quotes, or not ASCII. */
function unusualCellAt(start: number, delimiter: number, quotes: boolean): string | undefined {
  const isQuoted = quotes && bytes[start] === QUOTE;
  const from = isQuoted ? start + 1 : start;
  let isAscii = true;
  let isDoubled = false;
  let to = from;
  for (; ; to++) {
    if (bytes[to]! < 0x80) to = plainEnd(to, delimiter);
    const byte = bytes[to]!;
    if (byte >= 0x80) isAscii = false;
    else if (!isQuoted) {
      if (byte === delimiter || byte === LF || byte === CR) break;
      if (quotes || byte !== QUOTE) return undefined;
    } else if (byte === QUOTE) {
      if (bytes[to + 1] !== QUOTE) break;
      isDoubled = true;
      to++;
    } else if (byte !== delimiter) return undefined;
  }
  last.end = isQuoted ? to + 1 : to;
  const cell = isAscii ? asciiAt(from, to) : utf8At(from, to);
  return isDoubled ? cell.replaceAll('""', '"') : cell;
}
