// Reads one JSON value from the loaded block. Whatever is invalid or needs a closer look gives `undefined`.
import {
  asciiAt,
  decimalAt,
  firstMarked,
  LONG_DECIMAL,
  memory,
  NO_DECIMAL,
  peek,
  utf8At,
} from '../loaded.ts';

const bytes = memory.bytes;
const words = memory.words;
const last = memory.last;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const ZERO = 0x30;

/** How many strings have been handed to `JSON.parse`. */
export let escapedStrings = 0;

/** A string, number, boolean or null, or an array of those. */
export function valueAt(at: number): unknown {
  const first = bytes[at]!;
  if (first === QUOTE) return stringAt(at + 1);
  if (first <= 0x39) return numberAt(at);
  return first === 0x5b ? arrayAt(at + 1) : wordAt(at);
}

/** The first quote, backslash, control character or byte that is not ASCII. It looks at four bytes at a time. */
function plainEnd(at: number): number {
  for (; ; at += 4) {
    const word = words.getInt32(at, true);
    // With one bit flipped, a quote lies just above the control characters. A borrow only marks later bytes.
    const marks = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & 0x80808080;
    if (marks !== 0) return at + firstMarked(marks);
  }
}

function stringAt(from: number): string | undefined {
  const to = plainEnd(from);
  if (bytes[to] !== QUOTE) return unusualStringAt(from, to);
  last.end = to + 1;
  return asciiAt(from, to);
}

function unusualStringAt(from: number, to: number): string | undefined {
  let isAscii = true;
  let hasEscapes = false;
  for (let byte = bytes[to]!; byte !== QUOTE; byte = bytes[to]!) {
    if (byte < 0x20) return undefined;
    if (byte === BACKSLASH) {
      if (bytes[to + 1]! < 0x20) return undefined;
      hasEscapes = true;
      to = plainEnd(to + 2);
    } else if (byte < 0x80) to = plainEnd(to);
    else {
      isAscii = false;
      to++;
    }
  }
  last.end = to + 1;
  if (!hasEscapes) return utf8At(from, to);
  escapedStrings++;
  try {
    return JSON.parse(isAscii ? peek(from - 1, to + 1) : utf8At(from - 1, to + 1)) as string;
  } catch {
    return undefined;
  }
}

function numberAt(start: number): number | undefined {
  const from = bytes[start] === MINUS ? start + 1 : start;
  if (bytes[from] === ZERO && isDigit(from + 1)) return undefined;
  const value = decimalAt(from, true);
  if (value === NO_DECIMAL) return undefined;
  if (value === LONG_DECIMAL || (bytes[last.end]! | 0x20) === 0x65) return longNumberAt(start, last.end);
  return from > start ? -value : value;
}

const isDigit = (at: number): boolean => (bytes[at]! - ZERO) >>> 0 <= 9;

/** `at` is past the digits and the fraction. */
function longNumberAt(start: number, at: number): number | undefined {
  if ((bytes[at]! | 0x20) === 0x65) {
    if (bytes[++at] === MINUS || bytes[at] === 0x2b) at++;
    while (isDigit(at)) at++;
  }
  last.end = at;
  // An exponent without digits gives NaN. Beyond 2^53 it may be a bigint, or too large.
  const value = Number(peek(start, at));
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : undefined;
}

const [TRUE, FALS, NULL] = ['true', 'fals', 'null'].map((word) => Buffer.from(word).readInt32LE());

function wordAt(at: number): boolean | null | undefined {
  const word = words.getInt32(at, true);
  last.end = word === FALS ? at + 5 : at + 4;
  if (word === FALS) return bytes[at + 4] === 0x65 ? false : undefined;
  return word === TRUE ? true : word === NULL ? null : undefined;
}

function arrayAt(at: number): unknown[] | undefined {
  const items: unknown[] = [];
  for (at = pastSpaces(at); bytes[at] !== 0x5d; at = pastSpaces(last.end)) {
    if (items.length > 0) {
      if (bytes[at] !== 0x2c) return undefined;
      at = pastSpaces(at + 1);
    }
    const item = bytes[at] === 0x5b ? undefined : valueAt(at);
    if (item === undefined) return undefined;
    items.push(item);
  }
  last.end = at + 1;
  // An array that has grown has room to spare.
  return items.slice();
}

function pastSpaces(at: number): number {
  while (bytes[at] === 0x20 || bytes[at] === 0x09) at++;
  return at;
}
