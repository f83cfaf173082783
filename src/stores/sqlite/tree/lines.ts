// Stored: a tree is lines of UTF-8 in the order of their bytes. A line is its place (a key, a tab and a subkey), a
// unit separator, and its value. A line without a value deletes its place.

export const TAB = 0x09;
export const LINE_END = 0x0a;
export const UNIT = 0x1f;

/** Bounds of places: no place is below the first, and all are below the second. */
export const START = '';
export const END = '\x7f';

/** Up to so many bytes, a loop is quicker than a call into Node. */
const SHORT = 96;

/** Orders two lines by their places, or a line and a `boundOf`. */
export function compareLines(a: Buffer, i: number, b: Buffer, j: number): number {
  for (; ; i++, j++) {
    const byte = a[i]!;
    if (byte !== b[j]) return byte - b[j]!;
    if (byte === UNIT) return 0;
  }
}

/** For `compareLines`. It is below every line that starts with the text, and equals none. */
export const boundOf = (text: string): Buffer => Buffer.from(`${text}\0`);

/** Where the line after the one at `at` starts. */
export function lineEnd(bytes: Buffer, at: number): number {
  for (const far = at + SHORT; at < far; at++) if (bytes[at] === LINE_END) return at + 1;
  return bytes.indexOf(LINE_END, at) + 1;
}

/** The first place of a byte from `at` up to `end`, or -1. */
export function byteBefore(bytes: Buffer, byte: number, at: number, end: number): number {
  if (end - at > SHORT) return bytes.subarray(0, end).indexOf(byte, at);
  for (; at < end; at++) if (bytes[at] === byte) return at;
  return -1;
}

export function valueStart(bytes: Buffer, at: number): number {
  while (bytes[at++] !== UNIT);
  return at;
}

export const placeAt = (bytes: Buffer, at: number): string =>
  bytes.toString('utf8', at, valueStart(bytes, at) - 1);

/** The start of the first line from `low` on that is not below the other line or bound. */
export function seek(bytes: Buffer, low: number, other: Buffer, at: number): number {
  for (let high = bytes.length; low < high;) {
    let start = (low + high) >>> 1;
    while (start > low && bytes[start - 1] !== LINE_END) start--;
    if (compareLines(bytes, start, other, at) < 0) low = lineEnd(bytes, start);
    else high = start;
  }
  return low;
}

/** One line, inside a longer buffer. */
export interface Line {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

export const isDeletion = ({ bytes, end }: Line): boolean => bytes[end - 2] === UNIT;

/** Bytes that grow at the end. */
export class LineBuffer {
  bytes: Buffer;
  length = 0;

  constructor(capacity = 256) {
    this.bytes = Buffer.allocUnsafe(capacity);
  }

  get written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  #reserve(count: number): Buffer {
    if (this.length + count <= this.bytes.length) return this.bytes;
    const bytes = Buffer.allocUnsafe(2 * this.length + count + SHORT);
    this.bytes.copy(bytes, 0, 0, this.length);
    return (this.bytes = bytes);
  }

  byte(byte: number): void {
    this.#reserve(1)[this.length++] = byte;
  }

  text(text: string): void {
    const { length } = text;
    if (length <= SHORT) {
      const bytes = this.#reserve(length);
      let any = 0;
      for (let i = 0, at = this.length; i < length; i++)
        any |= bytes[at++] = Math.min(text.charCodeAt(i), 0x80);
      if (any < 0x80) return void (this.length += length);
    }
    const bytes = this.#reserve(Buffer.byteLength(text));
    this.length += bytes.write(text, this.length);
  }

  /** For a whole number from 0 to 2^31 - 1. */
  digits(value: number): void {
    const bytes = this.#reserve(10);
    let at = ++this.length;
    for (let power = 10; power <= value; power *= 10) this.length = ++at;
    do bytes[--at] = 0x30 + (value % 10);
    while ((value = (value / 10) | 0) > 0);
  }

  copy(from: Buffer, start: number, end: number): void {
    const bytes = this.#reserve(end - start);
    let at = this.length;
    this.length += end - start;
    if (end - start > SHORT) from.copy(bytes, at, start, end);
    else while (start < end) bytes[at++] = from[start++]!;
  }
}
