// Decimals, scores, quantiles and deviations by the plainest means, over a whole list of values.
import { units } from './fractions.ts';

type Numeric = number | bigint;

/** Every decimal is widened to this many places. */
const PLACES = 1000;

function parsed(value: string | Numeric) {
  const [mantissa, exponent = 0] = String(value).toLowerCase().split('e');
  const [whole, fraction = ''] = mantissa!.split('.');
  const places = fraction.length - Number(exponent);
  return { wide: BigInt(whole + fraction) * 10n ** BigInt(PLACES - places), places: Math.max(places, 0) };
}

function written({ wide, places }: ReturnType<typeof parsed>) {
  const digits = String(wide < 0n ? -wide : wide).padStart(PLACES + 1, '0');
  const fraction = digits.slice(-PLACES).slice(0, places);
  return `${wide < 0n ? '-' : ''}${digits.slice(0, -PLACES)}${fraction && '.'}${fraction}`;
}

export const order = (a: Numeric, b: Numeric) => (a < b ? -1 : a > b ? 1 : 0);
const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));

export function decimalSum(values: (string | Numeric)[]) {
  const all = values.map(parsed);
  const wide = all.reduce((total, each) => total + each.wide, 0n);
  return written({ wide, places: Math.max(0, ...all.map(({ places }) => places)) });
}

/** `way` is 1 for the least, and -1 for the greatest. */
export function decimalExtreme(values: (string | Numeric)[], way: 1 | -1) {
  const [best] = values.map(parsed).sort((a, b) => way * order(a.wide, b.wide) || b.places - a.places);
  return best ? written(best) : null;
}

function byColumns([a, ...moreA]: any[], [b, ...moreB]: any[]): number {
  if (a === undefined || b === undefined) return Number(b === undefined) - Number(a === undefined);
  if ((typeof a === 'string') !== (typeof b === 'string')) return typeof a === 'string' ? 1 : -1;
  return (typeof a === 'string' ? byBytes(a, b) : order(a, b)) || byColumns(moreA, moreB);
}

/** `way` is 1 for the lowest score first, and -1 for the highest. */
export function ranked<T>(rows: T[], score: (row: T) => unknown, way: 1 | -1, json: (row: T) => string) {
  return rows
    .filter((row) => score(row) !== null)
    .sort((a, b) => way * byColumns([score(a)].flat(), [score(b)].flat()) || byBytes(json(a), json(b)));
}

export const exactQuantile = (values: Numeric[], q: number) =>
  values.toSorted(order)[Math.floor(q * (values.length - 1))] ?? null;

/** The exact quantile at seven significant bits, halves away from zero. */
export function roundedQuantile(values: Numeric[], q: number) {
  const exact = exactQuantile(values, q);
  if (exact === null) return null;
  const size = units(Math.abs(Number(exact)));
  const step = 1n << BigInt(Math.max(0, size.toString(2).length - 7));
  const rounded = ((size + step / 2n) / step) * step;
  const number = Math.min(Number(`${rounded * 5n ** 1074n}e-1074`), Number.MAX_VALUE);
  return exact < 0 ? -number : number;
}

/** From the distances to the mean, with the root found bit by bit and rounded by the parser of number literals. */
export function deviation(values: Numeric[]) {
  if (values.length < 2) return null;
  const n = BigInt(values.length);
  const all = values.map(units);
  const total = all.reduce((a, b) => a + b);
  const squares = all.reduce((sum, each) => sum + (n * each - total) ** 2n, 0n);
  const variance = (squares << 200n) / (n * n * (n - 1n));
  const top = BigInt(variance.toString(2).length >> 1);
  let root = 0n;
  for (let bit = top; bit >= 0n && bit > top - 200n; bit--) {
    if ((root + (1n << bit)) ** 2n <= variance) root += 1n << bit;
  }
  return Number(`${root * 5n ** 1174n}e-1174`);
}
