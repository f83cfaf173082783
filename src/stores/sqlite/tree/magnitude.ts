// How high a line ranks in a query's `top`.
import { storedAt } from './entry-lines.ts';
import { byteBefore, TAB, UNIT, valueStart, type Line } from './lines.ts';

const [DOLLAR, MINUS, NINE] = [0x24, 0x2d, 0x39];

/** `-Infinity` for a value that cannot be ranked, and `undefined` for a line that is not shown. */
export function magnitudeOf({ bytes, start, end }: Line): number | bigint | undefined {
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
