// Checks on what an aggregator's function returns. `null` passes them all, to be skipped.
import { DECIMAL_DIGITS_MAX, isDecimal, plainDecimal } from '../base/decimal.ts';
import { preview, refuse } from '../base/errors.ts';
import { encodeKey, isKeyPart } from '../base/key.ts';
import { isDate } from '../base/realm.ts';
import { notPromise } from './checks.ts';
import type { Numeric } from './ordered-text.ts';

function adviceOn(value: unknown, type: string): string {
  if (value === undefined) return 'Check the name of the field; to skip rows without it, write "?? null".';
  if (isDate(value)) return 'Convert it with getTime().';
  if (typeof value !== 'string') return '';
  const exact = ['sum', 'min', 'max'].includes(type) ? ` For exact decimals, use ${type}Decimal.` : '';
  return `Convert it with Number(), or give the column a type.${exact}`;
}

export function badValue(
  value: unknown,
  type: string,
  wanted: string,
  advice: string = adviceOn(value, type),
): never {
  notPromise(value, `The function of ${type}`);
  refuse('BAD_VALUE', `${type} needs ${wanted}, but got ${preview(value, 80)}. ${advice}`.trimEnd());
}

export function finite(value: unknown, type: string): Numeric | null {
  if (typeof value === 'number' && Number.isFinite(value)) return value + 0;
  if (typeof value === 'bigint' || value === null) return value;
  return badValue(value, type, 'a finite number, a bigint or null');
}

/** For an aggregator whose result is a number. */
export function withinNumbers(value: unknown, type: string): Numeric | null {
  if (typeof value !== 'bigint' || Number.isFinite(Number(value))) return finite(value, type);
  // It is not shown, since writing out a huge one takes long.
  refuse('BAD_VALUE', `${type} got a bigint beyond the range of numbers, 1.8e308. Use a larger unit.`);
}

export function comparable(value: unknown, type: string): Numeric | null {
  // Adding 0 turns -0 into 0, or the result would show which of the two came first.
  if (typeof value === 'number' && !Number.isNaN(value)) return value + 0;
  if (typeof value === 'bigint' || value === null) return value;
  return badValue(value, type, 'a number, a bigint or null');
}

/** Gives the encoded key. */
export function keyText(value: unknown, type: string): string | null {
  if (value === null) return null;
  if (isKeyPart(value) || Array.isArray(value)) return encodeKey(value);
  return badValue(value, type, 'a string, number, bigint, boolean or null, or an array of those');
}

const BIGINT_END = 10n ** BigInt(DECIMAL_DIGITS_MAX);
const DIGITS_WANTED = `at most ${DECIMAL_DIGITS_MAX} digits on each side of the point`;

/** Gives the plain form. */
export function decimal(value: unknown, type: string): string | null {
  if (value === null) return null;
  const wanted = "a decimal string such as '-12.50', a finite number, a bigint or null";
  if (typeof value === 'bigint') {
    if (value < BIGINT_END && value > -BIGINT_END) return String(value);
    refuse('BAD_VALUE', `${type} needs ${DIGITS_WANTED}, but got a bigint with more.`);
  }
  if (typeof value !== 'string' && typeof value !== 'number') return badValue(value, type, wanted);
  const text = String(value);
  const plain = plainDecimal(text);
  if (plain !== undefined) return plain;
  if (isDecimal(text)) return badValue(value, type, DIGITS_WANTED, '');
  const advice = /^(NaN|-?Infinity)$/.test(text)
    ? 'It is no amount. To skip such rows, return null for them.'
    : "Write digits and a point only, or give the CSV column the type 'decimal'.";
  return badValue(value, type, wanted, advice);
}
