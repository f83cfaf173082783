// How high a line ranks in a query's `top`.
import { storedAt } from './entry-lines.ts';
import { byteBefore, TAB, UNIT, valueStart, type Line } from './lines.ts';

const [DOLLAR, MINUS, ZERO, NINE] = [0x24, 0x2d, 0x30, 0x39];

/** `-Infinity` for a value that cannot be ranked, and `undefined` for a line that is not shown. */
export function magnitudeOf({ bytes, start, end }: Line): number | bigint | undefined {
  // Most lines that are ranked end with nothing but a small whole number.
  let whole = 0;
  let last = end - 2;
  for (let worth = 1, digit; (digit = bytes[last]! - ZERO) >= 0 && digit <= 9; last--, worth *= 10)
    whole += digit * worth;
  if (bytes[last] === UNIT && bytes[last - 1] === TAB && end - last <= 16) return whole;
  let at = valueStart(bytes, start);
  const shown = byteBefore(bytes, UNIT, at, end) + 1;
  if (shown > 0 && bytes[shown] !== UNIT) at = shown;
  else if (bytes[at - 2] !== TAB) return undefined;
  if ((bytes[at]! < MINUS || bytes[at]! > NINE) && bytes[at + 2] !== DOLLAR) return -Infinity;
  const value = storedAt(bytes, at, end);
  if (typeof value === 'number') return value;
  const digits = /^\{"\$bigint":"(-?\d+)"\}$/.exec(value)?.[1];
  return digits ? BigInt(digits) : value === '{"$number":"Infinity"}' ? Infinity : -Infinity;
}
