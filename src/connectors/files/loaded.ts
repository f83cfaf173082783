// The block that is being parsed, at a fixed place in memory, where V8 reads it fastest. A thread has one, so a
// parser must not wait or call a user's code between `load` and its last look.
import { BLOCK_BYTES } from './limits.ts';

/** A zero byte follows the block, and a word may be read from there. */
const bytes = Buffer.alloc(BLOCK_BYTES + 16) as Buffer & { latin1Slice(from: number, to: number): string };
const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
/** Where the value last read ends. */
const last = { end: 0 };

/** Take these into constants of your own module. V8 compiles such a constant in, but looks up an import each time. */
export const memory: { readonly bytes: Buffer; readonly words: DataView; readonly last: { end: number } } = {
  bytes,
  words,
  last,
};

/** V8 copies a slice of up to this length. A longer one points into its parent, and keeps all of it alive. */
const COPIED_MAX = 12;

let latin1 = '';

export const canLoad = (block: Buffer | undefined): block is Buffer =>
  block !== undefined && block.length <= BLOCK_BYTES;

/** Takes valid UTF-8. Gives it as a character for each byte, to search in. */
export function load(block: Buffer): string {
  bytes.set(block);
  bytes[block.length] = 0;
  return (latin1 = block.toString('latin1'));
}

/** Text that is only looked at, and not kept. */
export const peek = (from: number, to: number): string => latin1.slice(from, to);

/** Text that may be kept for ever without keeping the block. */
export function asciiAt(from: number, to: number): string {
  if (to - from <= COPIED_MAX) return latin1.slice(from, to);
  // This is what `toString` calls, after checks that cost a third as much again.
  if (to - from > 2 * COPIED_MAX) return bytes.latin1Slice(from, to);
  return latin1.slice(from, from + COPIED_MAX) + latin1.slice(from + COPIED_MAX, to);
}

export const utf8At = (from: number, to: number): string => bytes.toString(undefined, from, to);

/** So many digits are exact as a whole number, as are these powers. One division of them is correctly rounded. */
const EXACT_DIGITS = 15;
const POWERS = [1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

export const NO_DECIMAL = -1;
export const LONG_DECIMAL = -2;

/** Reads digits, and with `hasPoint` any fraction. A long number is only stepped over. */
export function decimalAt(from: number, hasPoint: boolean): number {
  const whole = digitsAt(from, 0);
  const point = last.end;
  if (point === from) return NO_DECIMAL;
  if (bytes[point] !== 0x2e || !hasPoint) return point - from > EXACT_DIGITS ? LONG_DECIMAL : whole;
  const all = digitsAt(point + 1, whole);
  if (last.end === point + 1) return NO_DECIMAL;
  return last.end - from - 1 > EXACT_DIGITS ? LONG_DECIMAL : all / POWERS[last.end - point - 1]!;
}

/** Appends the digits there to `value`, four at a time. */
function digitsAt(at: number, value: number): number {
  for (; ; at += 4) {
    const word = words.getInt32(at, true) ^ 0x30303030;
    // A digit is now below 10. A carry only marks later bytes.
    const marks = (word | (word + 0x76767676)) & 0x80808080;
    if (marks === 0) value = value * 1e4 + fourDigits(word);
    else {
      const count = firstMarked(marks);
      last.end = at + count;
      return count === 0 ? value : value * POWERS[count]! + fourDigits(word << (32 - 8 * count));
    }
  }
}

function fourDigits(word: number): number {
  const pairs = (Math.imul(word, 10) + (word >> 8)) & 0x00ff00ff;
  return (pairs & 0xff) * 100 + (pairs >> 16);
}

/** Which of a word's four bytes is the first to have a bit set. */
export const firstMarked = (marks: number): number => (31 - Math.clz32(marks & -marks)) >> 3;
