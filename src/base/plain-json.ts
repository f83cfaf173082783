// JSON text for the values that rows mostly are. Writing its bytes here takes under half the time of checking a value
// and then calling JSON.stringify, which is slow to start and slow on integers beyond 32 bits.

/** Anything longer is left to JSON.stringify. */
const bytes = Buffer.allocUnsafeSlow(32 * 1024);
const words = new DataView(bytes.buffer);
const COPIED_LENGTH_MIN = 48;
/** Room for a number and the marks around it. */
const END_MAX = bytes.length - 64;
const DEPTH_MAX = 32;
const GIVE_UP = -1;

const QUOTE = 0x22;
const DOLLAR = 0x24;
const COMMA = 0x2c;
const ZERO = 0x30;
const BACKSLASH = 0x5c;

/** A getter may encode something itself, and must not write over what is under way. */
let isBusy = false;

/**
 * What JSON.stringify gives, or `undefined` unless the value is made only of plain objects and arrays, finite numbers,
 * booleans, nulls and printable Latin-1 text, with no field that starts with `$`.
 */
export function plainJson(value: unknown): string | undefined {
  if (isBusy) return undefined;
  isBusy = true;
  try {
    const end = write(value, 0, 0);
    return end === GIVE_UP ? undefined : bytes.toString('latin1', 0, end);
  } finally {
    isBusy = false;
  }
}

/** Each of these gives where its text ends. */
function write(value: unknown, at: number, depth: number): number {
  if (at > END_MAX) return GIVE_UP;
  if (typeof value === 'string') return writeText(value, at);
  if (typeof value === 'number') return writeNumber(value, at);
  if (typeof value === 'boolean' || value === null) return writeWord(String(value), at);
  if (typeof value !== 'object' || depth > DEPTH_MAX) return GIVE_UP;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return writeRecord(value as Record<string, unknown>, at, depth + 1);
  return prototype === Array.prototype && Array.isArray(value) ? writeList(value, at, depth + 1) : GIVE_UP;
}

function writeText(text: string, at: number): number {
  const { length } = text;
  if (at + 2 * length > END_MAX) return GIVE_UP;
  bytes[at++] = QUOTE;
  if (length >= COPIED_LENGTH_MIN && copies(text, at)) {
    bytes[at + length] = QUOTE;
    return at + length + 1;
  }
  for (let i = 0; i < length; i++) {
    const code = text.charCodeAt(i);
    if (code < 0x20 || code > 0xff) return GIVE_UP;
    if (code === QUOTE || code === BACKSLASH) bytes[at++] = BACKSLASH;
    bytes[at++] = code;
  }
  bytes[at] = QUOTE;
  return at + 1;
}

/** Copies the text in one call, and says whether it is ASCII that needs no escape. It looks at four bytes at a time. */
function copies(text: string, at: number): boolean {
  const end = at + bytes.write(text, at);
  if (end !== at + text.length) return false;
  words.setInt32(end, 0x20202020);
  let marks = 0;
  for (; at < end; at += 4) {
    const word = words.getInt32(at);
    // With one bit flipped, a quote lies just above the control characters.
    marks |= word | ((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101);
  }
  return (marks & 0x80808080) === 0;
}

function writeWord(word: string, at: number): number {
  for (let i = 0; i < word.length; i++) bytes[at++] = word.charCodeAt(i);
  return at;
}

function writeNumber(value: number, at: number): number {
  if (!Number.isSafeInteger(value)) return Number.isFinite(value) ? writeWord(String(value), at) : GIVE_UP;
  if (value === 0 && 1 / value < 0) return GIVE_UP;
  if (value < 0) bytes[at++] = 0x2d;
  const size = Math.abs(value);
  if (size < 1e9) return writeDigits(size | 0, at, 1);
  // The quotient can round up to a whole number that is one too high.
  let high = Math.floor(size / 1e9);
  if (high * 1e9 > size) high--;
  return writeDigits((size - high * 1e9) | 0, writeDigits(high | 0, at, 1), 9);
}

function writeDigits(value: number, at: number, least: number): number {
  let count = 1;
  for (let limit = 10; count < 9 && value >= limit; limit *= 10) count++;
  const end = at + Math.max(count, least);
  for (let i = end - 1; i >= at; i--) {
    const rest = (value / 10) | 0;
    bytes[i] = ZERO + value - 10 * rest;
    value = rest;
  }
  return end;
}

function writeList(list: unknown[], at: number, depth: number): number {
  bytes[at++] = 0x5b;
  for (let i = 0; i < list.length; i++) {
    if (i > 0) bytes[at++] = COMMA;
    if ((at = write(list[i], at, depth)) === GIVE_UP) return GIVE_UP;
  }
  // An array may have fields too, as a match has.
  if (at > END_MAX || Object.values(list).length !== list.length) return GIVE_UP;
  bytes[at] = 0x5d;
  return at + 1;
}

function writeRecord(record: Record<string, unknown>, at: number, depth: number): number {
  const start = at;
  for (const field in record) {
    if (field.charCodeAt(0) === DOLLAR || !Object.prototype.hasOwnProperty.call(record, field))
      return GIVE_UP;
    bytes[at] = COMMA;
    if ((at = writeText(field, at + 1)) === GIVE_UP) return GIVE_UP;
    bytes[at] = 0x3a;
    if ((at = write(record[field], at + 1, depth)) === GIVE_UP) return GIVE_UP;
  }
  if (at > END_MAX) return GIVE_UP;
  bytes[start] = 0x7b;
  if (at === start) at++;
  bytes[at] = 0x7d;
  return at + 1;
}
