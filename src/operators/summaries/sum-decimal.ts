import { scaleOf, withPoint } from '../../base/decimal.ts';
import { assert } from '../../base/errors.ts';
import { type Aggregator, commutative } from '../aggregation.ts';
import { decimal } from '../aggregator-values.ts';
import { checkNoMore, checkSyncFunction } from '../checks.ts';
import type { Numeric } from '../ordered-text.ts';
import type { TallyPart } from '../tally-parts.ts';

/** Stored: `units / 10 ** scale`. Units are a number while that is exact, which is quicker to add and to store. */
type Amount = readonly [units: Numeric, scale: number];

const ZERO: Amount = [0, 0];

function amountOf(plain: string): Amount {
  const digits = plain.replace('.', '');
  const units = Number(digits);
  return [Number.isSafeInteger(units) ? units : BigInt(digits), scaleOf(plain)];
}

/** With fewer decimals, those that go must be zeros. */
function unitsAt([units, scale]: Amount, wanted: number): bigint {
  if (wanted === scale) return BigInt(units);
  const factor = 10n ** BigInt(Math.abs(wanted - scale));
  return wanted > scale ? BigInt(units) * factor : BigInt(units) / factor;
}

const narrowed = (units: bigint): Numeric => (Number.isSafeInteger(Number(units)) ? Number(units) : units);

function add(a: Amount, b: Amount): Amount {
  if (a[1] === b[1] && typeof a[0] === 'number' && typeof b[0] === 'number') {
    const units = a[0] + b[0];
    if (Number.isSafeInteger(units)) return [units, a[1]];
  }
  const scale = Math.max(a[1], b[1]);
  return [narrowed(unitsAt(a, scale) + unitsAt(b, scale)), scale];
}

function textOf([units, scale]: Amount = ZERO): string {
  return units < 0 ? `-${withPoint(String(-units), scale)}` : withPoint(String(units), scale);
}

/** Stored. Terms are counted by their scale, since the last one with the most decimals takes them with it. */
type Tallied = [total: Amount, termsByScale: Record<number, number>];

function tally(lift: (row: unknown) => Amount): TallyPart<Amount, Tallied> {
  return {
    lift,
    apply([before, terms] = [ZERO, {}], [units, scale], sign) {
      const total = add(before, [sign === 1 ? units : -units, scale]);
      const left = (terms[scale] ?? 0) + sign;
      assert(left >= 0, 'a decimal was taken back that its group does not hold');
      terms[scale] = left;
      if (left > 0) return [total, terms];
      delete terms[scale];
      const most = Math.max(0, ...Object.keys(terms).map(Number));
      return [[narrowed(unitsAt(total, most)), most], terms];
    },
    result: (tallied) => textOf(tallied?.[0]),
  };
}

/**
 * The exact sum of decimal strings, with as many decimals as the term that has most: `'0.10'` and `'0.2'` give
 * `'0.30'`. A number counts as its shortest text. `null` is skipped, and with nothing else the sum is `'0'`.
 */
export function sumDecimal<T>(
  fn: (row: T) => string | number | bigint | null,
  ...nothing: []
): Aggregator<T, string> {
  checkSyncFunction(fn, 'The argument of sumDecimal');
  checkNoMore(nothing, 'sumDecimal(fn)');
  const lift = (row: unknown): Amount => amountOf(decimal(fn(row as T), 'sumDecimal') ?? '0');
  return commutative<T, string, Amount>('sumDecimal', lift, add, { result: textOf, onTable: tally(lift) });
}
