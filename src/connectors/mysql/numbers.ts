// Numbers as literals. Even in strict mode the server rounds a fraction without a word, so that is done or refused here.
import { preview } from '../../base/errors.ts';
import { Unfit } from '../sql-rows.ts';

const NUMBER = /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([-+]?\d{1,3}))?$/i;
/** The most that a DECIMAL has. The server reads a longer literal as a double. */
const DIGITS_MAX = 65;

/** Hears that a value, given in words that follow "the value", is written with less than it has. It may throw `Unfit`. */
export type Lose = (what: string) => void;

function numberText(value: unknown): string {
  const isNumeric = ['number', 'bigint', 'string'].includes(typeof value);
  const text = typeof value === 'boolean' ? String(Number(value)) : isNumeric ? String(value) : '';
  if (!NUMBER.test(text)) throw new Unfit(`${preview(value, 60)} is no number that MySQL can hold`);
  return text;
}

/** Plain digits, rounded half away from zero. */
function toScale(text: string, scale: number): { digits: string; isExact: boolean } {
  const [, sign, whole, fraction = '', exponent = '0'] = NUMBER.exec(text)!;
  const shift = scale + Number(exponent) - fraction.length;
  const [given, unit] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(shift))];
  const units = String(shift >= 0 ? given * unit : (given + unit / 2n) / unit);
  if (units.length > DIGITS_MAX) throw new Unfit(`${preview(text, 60)} is out of the column's range`);
  const digits =
    scale > 0 ? units.padStart(scale + 1, '0').replace(new RegExp(`\\d{${scale}}$`), '.$&') : units;
  return {
    digits: (sign === '-' && units !== '0' ? '-' : '') + digits,
    isExact: shift >= 0 || given % unit === 0n,
  };
}

export function integerLiteral(value: unknown): string {
  if (Number.isSafeInteger(value)) return String(value);
  const { digits, isExact } = toScale(numberText(value), 0);
  if (!isExact) throw new Unfit(`${preview(value, 60)} has a fraction, and its column holds whole numbers`);
  return digits;
}

export function decimalLiteral(value: unknown, scale: number, lose: Lose): string {
  if (scale === 0 || Number.isSafeInteger(value)) return integerLiteral(value);
  const { digits, isExact } = toScale(numberText(value), scale);
  if (!isExact) lose(`${preview(value, 60)} has more than ${scale} decimals`);
  return digits;
}

/** For a FLOAT, which `isSingle`, or a DOUBLE. The exponent makes the server read a double. */
export function floatLiteral(
  value: unknown,
  isSingle: boolean,
  scale: number | undefined,
  lose: Lose,
): string {
  const text = numberText(value);
  const number = Number(text);
  if (!Number.isFinite(number)) throw new Unfit(`${preview(value, 60)} is out of the column's range`);
  const kept = isSingle ? Math.fround(number) : number;
  // No binary number is 0.1, but its first digits come back. A whole number must be exact.
  const isKept = /^[-+]?\d+$/.test(text)
    ? typeof value === 'number'
      ? kept === number
      : Number.isFinite(kept) && BigInt(kept) === BigInt(text)
    : kept === number || Number(kept.toPrecision(7)) === number;
  if (!isKept || (scale !== undefined && Number(number.toFixed(scale)) !== number))
    lose(`${preview(value, 60)} has more digits than the column`);
  return number.toExponential();
}
