// minDecimal and maxDecimal. Stored: the best plain form.
import { scaleOf } from '../../base/decimal.ts';
import { type Aggregator, commutative } from '../aggregation.ts';
import { decimal } from '../aggregator-values.ts';
import { checkSyncFunction } from '../checks.ts';
import { inverted } from '../ordered-text.ts';
import { rankedTally } from '../tally-ranks.ts';

const countText = (count: number): string => String(count).padStart(4, '0');

/** Stored on a table: a text that sorts the best first, and of equal values the one with more decimals. */
function rankOf(plain: string, least: boolean): string {
  const isNegative = plain[0] === '-';
  const [whole, fraction = ''] = plain.slice(isNegative ? 1 : 0).split('.') as [string, string?];
  const size = countText(whole.length) + whole + fraction.replace(/0+$/, '');
  // The mark after the digits sorts as further zeros would.
  const value = isNegative === least ? `<${inverted(size)}~` : `>${size}.`;
  return value + countText(9999 - scaleOf(plain));
}

function extreme<T>(
  type: 'minDecimal' | 'maxDecimal',
  fn: (row: T) => unknown,
): Aggregator<T, string | null> {
  checkSyncFunction(fn, `The argument of ${type}`);
  const least = type === 'minDecimal';
  const lift = (row: unknown): string | null => decimal(fn(row as T), type);
  function better(a: string | null, b: string | null): string | null {
    if (a === null || b === null || a === b) return a ?? b;
    // Rounding never reverses an order, so numbers that differ settle it.
    const [x, y] = [Number(a), Number(b)];
    return (x === y ? rankOf(a, least) < rankOf(b, least) : x < y === least) ? a : b;
  }
  return commutative<T, string | null, string | null>(type, lift, better, {
    plain: true,
    result: (best) => best ?? null,
    onTable: rankedTally<string>({
      size: 1,
      lift,
      placeOf: (plain) => `${rankOf(plain, least)}=${plain}`,
      result: ([place]) => place?.slice(place.indexOf('=') + 1) ?? null,
    }),
  });
}

/**
 * The least decimal string, by value. Of equal ones, that with the most decimals. `null` is skipped, and with
 * nothing else the result is `null`.
 */
export function minDecimal<T>(fn: (row: T) => string | number | bigint | null): Aggregator<T, string | null> {
  return extreme('minDecimal', fn);
}

/**
 * The greatest decimal string, by value. Of equal ones, that with the most decimals. `null` is skipped, and with
 * nothing else the result is `null`.
 */
export function maxDecimal<T>(fn: (row: T) => string | number | bigint | null): Aggregator<T, string | null> {
  return extreme('maxDecimal', fn);
}
