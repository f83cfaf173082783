// Printable ASCII that sorts as the values do and can be read back, for subkeys. It is part of the storage format.

export type Numeric = number | bigint;

const FLOAT_DIGITS = 16;
const LENGTH_DIGITS = 8;
const POINT_DIGITS = 4;

const bits = new DataView(new ArrayBuffer(8));

const hex = (word: number): string => (word >>> 0).toString(16).padStart(8, '0');

/** Hexadecimal digits that sort the other way. */
export const inverted = (digits: string): string =>
  digits.replace(/./g, (digit) => (15 - parseInt(digit, 16)).toString(16));

function floatText(value: number): string {
  bits.setFloat64(0, value + 0);
  const [high, low] = [bits.getInt32(0), bits.getInt32(4)];
  return high < 0 ? hex(~high) + hex(~low) : hex(high ^ 0x80000000) + hex(low);
}

function floatOf(text: string): number {
  const [high, low] = [parseInt(text.slice(0, 8), 16), parseInt(text.slice(8, FLOAT_DIGITS), 16)];
  const isNegative = high < 0x80000000;
  bits.setInt32(0, isNegative ? ~high : high ^ 0x80000000);
  bits.setInt32(4, isNegative ? ~low : low);
  return bits.getFloat64(0);
}

/**
 * The nearest finite number, then by how much a bigint is below (`<`) or above (`>`) it, or `=`. So `1` and `1n` have
 * the same text. No text is the start of another, so more may follow it. `NaN` has none.
 */
export function numericText(value: Numeric): string {
  if (typeof value === 'number') return `${floatText(value)}=`;
  const near = Math.max(-Number.MAX_VALUE, Math.min(Number(value), Number.MAX_VALUE));
  const rest = value - BigInt(near);
  if (rest === 0n) return `${floatText(near)}=`;
  const digits = (rest < 0n ? -rest : rest).toString(16);
  const size = hex(digits.length) + digits;
  return floatText(near) + (rest < 0n ? `<${inverted(size)}` : `>${size}`);
}

/** Reads the `numericText` at the start. The value is a bigint only where no number equals it. */
export function readNumeric(text: string): [value: Numeric, after: string] {
  const near = floatOf(text);
  const side = text[FLOAT_DIGITS];
  const lengthAt = FLOAT_DIGITS + 1;
  if (side === '=') return [near, text.slice(lengthAt)];
  const digits = (from: number, to: number): string =>
    side === '<' ? inverted(text.slice(from, to)) : text.slice(from, to);
  const restAt = lengthAt + LENGTH_DIGITS;
  const end = restAt + parseInt(digits(lengthAt, restAt), 16);
  const rest = BigInt(`0x${digits(restAt, end)}`);
  return [BigInt(near) + (side === '<' ? -rest : rest), text.slice(end)];
}

/** Sorts as `compareText` sorts the JSON, which holds nothing below a space. */
export function jsonText(json: string): string {
  return json.replace(
    /[^ -}]/gu,
    (point) => `~${point.codePointAt(0)!.toString(36).padStart(POINT_DIGITS, '0')}`,
  );
}

export function readJson(text: string): string {
  return text.replace(/~(.{4})/g, (_, digits: string) => String.fromCodePoint(parseInt(digits, 36)));
}
