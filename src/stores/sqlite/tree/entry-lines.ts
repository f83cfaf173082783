// Stored: an entry as a line. After its value may come what is shown, and then a window's start and end.
import type { EntryWrites, StateRow, Stored } from '../../../contracts/store.ts';
import { byteBefore, LINE_END, TAB, UNIT, valueStart, type Line, type LineBuffer } from './lines.ts';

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

/** A space and all below it become a space and a letter, which keeps the order and frees the separators. */
const escapeSubkey = (subkey: string): string =>
  subkey.replace(/[\0- ]/g, (low) => ` ${String.fromCharCode(0x40 + low.charCodeAt(0))}`);

const unescapeSubkey = (text: string): string =>
  text.replace(/ (.)/g, (_, letter: string) => String.fromCharCode(letter.charCodeAt(0) - 0x40));

export const placeOf = (key: string, subkey: string): string =>
  subkey === '' ? key : `${key}\t${escapeSubkey(subkey)}`;

export function writePlace(lines: LineBuffer, key: string, subkey: string): void {
  lines.text(key);
  lines.byte(TAB);
  if (subkey !== '') lines.text(escapeSubkey(subkey));
  lines.byte(UNIT);
}

function writeStored(lines: LineBuffer, given: Stored): void {
  const value = typeof given === 'string' ? parseStored(given) : given;
  if (typeof value === 'string') lines.text(value);
  else if (value >= 0 && value === (value | 0)) lines.digits(value | 0);
  else lines.text(numberText(value));
}

export function writeEntry(lines: LineBuffer, { keys, values, details }: EntryWrites, i: number): void {
  const value = values[i] ?? null;
  writePlace(lines, keys[i]!, details?.subkeys[i] ?? '');
  if (value !== null) writeStored(lines, value);
  if (value !== null && details) {
    const [shown, start, end] = [
      details.shown[i] ?? null,
      details.starts[i] ?? null,
      details.ends[i] ?? null,
    ];
    for (const field of start !== null && end !== null
      ? [shown, start, end]
      : shown === null
        ? []
        : [shown]) {
      lines.byte(UNIT);
      if (field !== null) writeStored(lines, field);
    }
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

export function entryOf(line: Line): Entry {
  const [key, subkey, rest] = partsOf(line);
  const [value, shown, start, end] = rest.includes('\x1f') ? rest.split('\x1f') : [rest];
  return {
    key,
    subkey,
    value: parseStored(value!),
    shown: shown ? parseStored(shown) : null,
    start: start ? Number(start) : null,
    end: end ? Number(end) : null,
  };
}
