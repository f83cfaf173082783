import type { Key } from '../../base/key.ts';
import { type Aggregator, commutative } from '../aggregation.ts';
import { keyText } from '../aggregator-values.ts';
import { checkSyncFunction } from '../checks.ts';
import { estimate, joinSketches, type Sketch, sketchOf } from './hyperloglog.ts';

/**
 * About how many different values there are, compared as keys are, with a standard error below 1% whatever the order
 * of rows. `null` is skipped. It stores at most 22 kB, and does not work on a table.
 */
export function approxDistinct<T>(fn: (row: T) => Key): Aggregator<T, number> {
  checkSyncFunction(fn, 'The argument of approxDistinct');
  function lift(row: unknown): Sketch {
    const text = keyText(fn(row as T), 'approxDistinct');
    return text === null ? [''] : sketchOf(text);
  }
  return commutative<T, number, Sketch>('approxDistinct', lift, joinSketches, {
    result: (sketch) => (sketch ? estimate(sketch) : 0),
    onTable: 'its sketch does not keep the values, so it cannot take one back. Use countDistinct.',
  });
}
