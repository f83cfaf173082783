import { preview, refuse } from '../../base/errors.ts';
import { total } from '../../base/total.ts';
import { type Aggregator, toAggregator } from '../aggregation.ts';
import { withinNumbers } from '../aggregator-values.ts';
import { checkSyncFunction } from '../checks.ts';
import { bucketOf, bucketsOf, countIn, type Histogram, valueAt } from './histogram.ts';

/** One value's bucket, none, or the counts by bucket of several that were combined. */
type Lifted = number | null | Map<number, number>;

function combine(a: Lifted, b: Lifted): Lifted {
  if (b === null) return a;
  const counts = typeof a === 'number' ? new Map([[a, 1]]) : (a ?? new Map<number, number>());
  if (typeof b === 'number') counts.set(b, (counts.get(b) ?? 0) + 1);
  else for (const [bucket, count] of b) counts.set(bucket, (counts.get(bucket) ?? 0) + count);
  return counts;
}

function move(histogram: Histogram = [], lifted: Lifted, sign: number): Histogram {
  if (typeof lifted === 'number') countIn(histogram, lifted, sign);
  else for (const [bucket, count] of lifted ?? []) countIn(histogram, bucket, sign * count);
  return histogram;
}

/**
 * Within 1% of the value that has `floor(q * (n - 1))` others before it, whatever the order of rows. `q` is from 0
 * to 1, so the median is `0.5`. `null` is skipped, and with nothing else the result is `null`.
 */
export function quantile<T>(fn: (row: T) => number | bigint | null, q: number): Aggregator<T, number | null> {
  checkSyncFunction(fn, 'The first argument of quantile');
  if (typeof q !== 'number' || !(q >= 0 && q <= 1)) {
    refuse(
      'BAD_PLAN',
      `The q of quantile is ${preview(q, 80)}. Give one number from 0 to 1, such as 0.99 for the 99th percentile.`,
    );
  }
  function lift(row: unknown): Lifted {
    const value = withinNumbers(fn(row as T), 'quantile');
    return value === null ? null : bucketOf(Number(value));
  }
  function result(histogram: Histogram = []): number | null {
    const count = total(histogram, (page) => page[1]);
    return count === 0 ? null : valueAt(histogram, Math.floor(q * (count - 1)));
  }
  return toAggregator<T, number | null, Lifted, Histogram>({
    // Results are stored too, and those of keys that get no further row would stay at the old q.
    type: `quantile(${q})`,
    lift,
    combine,
    add: (histogram, lifted) => move(histogram, lifted, 1),
    merge: (earlier, later) => move(earlier, new Map(later.flatMap(bucketsOf)), 1),
    result,
    onTable: { lift, apply: move, result },
  });
}
