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

/** A buffer, and a view of it through which loops take a word of four bytes at a time. */
export interface Bytes {
  readonly bytes: Buffer;
  readonly view: DataView;
}

export const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const bytesOf = (bytes: Buffer): Bytes => ({ bytes, view: viewOf(bytes) });

/** Past the buffer's end, it reads zeros. */
export function wordAt({ bytes, view }: Bytes, at: number): number {
  return at + 4 <= bytes.length ? view.getInt32(at) : lastWordAt(bytes, at);
}

function lastWordAt(bytes: Buffer, at: number): number {
  let word = 0;
  for (let i = at; i < at + 4; i++) word = (word << 8) | (i < bytes.length ? bytes[i]! : 0);
  return word;
}

/** Has the top bit set in each byte that is the given one. */
export function marksOf(word: number, byte: number): number {
  const rest = word ^ Math.imul(byte, 0x01010101);
  return ~(((rest & 0x7f7f7f7f) + 0x7f7f7f7f) | rest | 0x7f7f7f7f);
}

/** Has the top bit set in each byte that is a separator. No text in a line holds a byte below a space. */
export const separatorsOf = (word: number): number =>
  ~(((word & 0x7f7f7f7f) + 0x60606060) | word | 0x7f7f7f7f);

export const UNITS = 0x1f1f1f1f;

/** The word with unit separators from its first marked byte on. */
export function unitsFrom(word: number, marks: number): number {
  const after = -1 >>> Math.clz32(marks);
  return (word & ~after) | (UNITS & after);
}

/** A word of a place, given the word before it. Past the end of the place, its separator is read again and again. */
export function headAt(source: Bytes, at: number, before: number): number {
  if ((before & 0xff) === UNIT) return UNITS;
  const word = wordAt(source, at);
  const marks = marksOf(word, UNIT);
  return marks === 0 ? word : unitsFrom(word, marks);
}

/** As `lineEnd`. */
export function lineEndIn(source: Bytes, at: number): number {
  for (const far = Math.min(at + SHORT, source.bytes.length - 3); at < far; at += 4) {
    const marks = marksOf(source.view.getInt32(at), LINE_END);
    if (marks !== 0) return at + (Math.clz32(marks) >> 3) + 1;
  }
  return source.bytes.indexOf(LINE_END, at) + 1;
}

/** Where the next separator is. */
export function separatorIn(source: Bytes, at: number): number {
  for (; ; at += 4) {
    const marks = separatorsOf(wordAt(source, at));
    if (marks !== 0) return at + (Math.clz32(marks) >> 3);
  }
}

/** One line, inside a longer buffer. */
export interface Line extends Bytes {
  readonly start: number;
  readonly end: number;
}

export const isDeletion = ({ bytes, end }: Line): boolean => bytes[end - 2] === UNIT;

/** Bytes that grow at the end. */
export class LineBuffer {
  bytes: Buffer;
  view: DataView;
  length = 0;

  constructor(capacity = 256) {
    this.bytes = Buffer.allocUnsafe(capacity);
    this.view = viewOf(this.bytes);
  }

  get written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  #reserve(count: number): Buffer {
    return this.length + count <= this.bytes.length ? this.bytes : this.#grow(count);
  }

  #grow(count: number): Buffer {
    const bytes = Buffer.allocUnsafe(2 * this.length + count + SHORT);
    this.bytes.copy(bytes, 0, 0, this.length);
    this.view = viewOf(bytes);
    return (this.bytes = bytes);
  }

  byte(byte: number): void {
    this.#reserve(1)[this.length++] = byte;
  }

  word(word: number): void {
    this.#reserve(4);
    this.view.setInt32(this.length, word);
    this.length += 4;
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
    const isRoomy = this.length + 3 * length <= this.bytes.length;
    const bytes = isRoomy ? this.bytes : this.#reserve(Buffer.byteLength(text));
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

  /** For a safe integer, 0 or more. */
  whole(value: number): void {
    if (value < 1e9) return this.digits(value | 0);
    const low = value % 1e9;
    this.digits(((value - low) / 1e9) | 0);
    const bytes = this.#reserve(9);
    for (let at = (this.length += 9), left = low | 0, i = 0; i < 9; i++, left = (left / 10) | 0)
      bytes[--at] = 0x30 + (left % 10);
  }

  /** As `copy`, and quicker. */
  append(from: Bytes, start: number, end: number): void {
    if (end - start < 4 || end - start > 2 * SHORT) return this.copy(from.bytes, start, end);
    this.#reserve(end - start);
    const source = from.view;
    const target = this.view;
    const shift = this.length - start;
    for (let at = start; at < end - 4; at += 4) target.setInt32(at + shift, source.getInt32(at, true), true);
    target.setInt32(end - 4 + shift, source.getInt32(end - 4, true), true);
    this.length = end + shift;
  }

  copy(from: Buffer, start: number, end: number): void {
    const bytes = this.#reserve(end - start);
    let at = this.length;
    this.length += end - start;
    if (end - start > SHORT) from.copy(bytes, at, start, end);
    else while (start < end) bytes[at++] = from[start++]!;
  }
}
