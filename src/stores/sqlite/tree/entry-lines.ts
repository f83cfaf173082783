// Stored: an entry as a line. After its value may come what is shown, and then a window's start and end.
import { lengthOf } from '../../../base/codec.ts';
import type { EntryWrites, StateRow, Stored } from '../../../contracts/store.ts';
import { byteBefore, LINE_END, TAB, UNIT, valueStart, type Line, type LineBuffer } from './lines.ts';
import { isLong, type PackWriter } from './pack-writer.ts';
import { unescapeSubkey } from './places.ts';

type Resolver = { resolve<T extends Stored | null>(field: T): T };

/**
 * As SQLite has the number in a NUMERIC column. The shortest text of a fraction can lie so near its neighbour's that
 * an older SQLite reads the wrong one, which 17 digits never do.
 */
export function numberText(value: number): string {
  if (Number.isSafeInteger(value)) return String(value);
  return Number.isInteger(value) && Math.abs(value) < 2 ** 63 ? String(BigInt(value)) : value.toPrecision(17);
}

const startsNumber = (code: number): boolean => (code >= 0x30 && code <= 0x39) || code === 0x2d;

export const parseStored = (text: string): Stored => (startsNumber(text.charCodeAt(0)) ? Number(text) : text);

function writeStored(lines: LineBuffer, given: Stored): void {
  const value = typeof given === 'string' ? parseStored(given) : given;
  if (typeof value === 'string') lines.text(value);
  else if (value >= 0 && Number.isSafeInteger(value)) lines.whole(value);
  else lines.text(numberText(value));
}

/** Ends the line that starts at `lineStart`, and has its place. */
export function writeEntry(
  lines: LineBuffer,
  lineStart: number,
  { values, details }: EntryWrites,
  i: number,
  packs: PackWriter,
): void {
  const value = values[i] ?? null;
  if (value === null) return lines.byte(LINE_END);
  if (!details && typeof value === 'number') {
    writeStored(lines, value);
    return lines.byte(LINE_END);
  }
  const shown = details?.shown[i] ?? null;
  const start = details?.starts[i] ?? null;
  const end = details?.ends[i] ?? null;
  const isWindow = start !== null && end !== null;
  const isPacked = isLong(value) || isLong(shown);
  if (isPacked) packs.begin(lines, lineStart, lengthOf(value) + lengthOf(shown));
  if (isLong(value)) packs.add(lines, value);
  else writeStored(lines, value);
  if (shown !== null || isWindow) lines.byte(UNIT);
  if (isLong(shown)) packs.add(lines, shown);
  else if (shown !== null) writeStored(lines, shown);
  if (isPacked) packs.end();
  if (isWindow) {
    lines.byte(UNIT);
    writeStored(lines, start);
    lines.byte(UNIT);
    writeStored(lines, end);
  }
  lines.byte(LINE_END);
}

/** The field that starts at `at`, in a line that ends at `end`. */
export function storedAt(bytes: Buffer, at: number, end: number): Stored {
  let value = 0;
  let to = at;
  for (let digit; (digit = bytes[to]! - 0x30) >= 0 && digit <= 9; to++) value = 10 * value + digit;
  if (to > at && to - at < 16 && bytes[to]! <= UNIT) return value;
  const unit = byteBefore(bytes, UNIT, to, end);
  return parseStored(bytes.toString('utf8', at, unit < 0 ? end - 1 : unit));
}

export const valueOf = ({ bytes, start, end }: Line): Stored =>
  storedAt(bytes, valueStart(bytes, start), end);

export const keyOf = ({ bytes, start }: Line): string =>
  bytes.toString('utf8', start, bytes.indexOf(TAB, start));

export function subkeyOf({ bytes, start }: Line): string {
  return unescapeSubkey(bytes.toString('utf8', bytes.indexOf(TAB, start) + 1, valueStart(bytes, start) - 1));
}

export interface Entry extends StateRow {
  readonly subkey: string;
  readonly shown: Stored | null;
}

/** A line's key, its subkey and the rest. Those are decoded apart, or a key would keep a large value in memory. */
export function partsOf({ bytes, start, end }: Line): [key: string, subkey: string, rest: string] {
  const at = valueStart(bytes, start);
  const rest = bytes.toString('utf8', at, end - 1);
  if (bytes[at - 2] === TAB) return [bytes.toString('utf8', start, at - 2), '', rest];
  const [key, subkey] = bytes.toString('utf8', start, at - 1).split('\t');
  return [key!, unescapeSubkey(subkey!), rest];
}

/** Without `packs`, a long field is given as its reference. */
export function entryOf(line: Line, packs?: Resolver): Entry {
  const [key, subkey, rest] = partsOf(line);
  const [value, shown, start, end] = rest.includes('\x1f') ? rest.split('\x1f') : [rest];
  return {
    key,
    subkey,
    value: parseStored(packs?.resolve(value!) ?? value!),
    shown: shown ? parseStored(packs?.resolve(shown) ?? shown) : null,
    start: start ? Number(start) : null,
    end: end ? Number(end) : null,
  };
}
