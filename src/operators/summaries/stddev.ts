// The count, sum and sum of squares are kept without rounding, so a large mean cancels exactly.
import { type Aggregator, toAggregator } from '../aggregation.ts';
import { withinNumbers } from '../aggregator-values.ts';
import { checkNoMore, checkSyncFunction } from '../checks.ts';
import { nearest } from '../exact-sum.ts';
import type { Numeric } from '../ordered-text.ts';
import type { Sign } from '../tally-parts.ts';

/** The values are counted in units of `2 ** -scale`. */
type Moments = readonly [count: number, sum: bigint, squares: bigint, scale: number];
/** Stored. A bigint would send the whole entry, with its other fields, down the codec's slow path. */
type Total = readonly [count: number, sum: string, squares: string, scale: number];
/** One value, none, or several that were combined. */
type Lifted = Numeric | null | Moments;

const NONE: Moments = [0, 0n, 0n, 0];

/** A scale is a multiple of this, so that like values have the same one and need no shift. */
const SCALE_STEP = 32;
const SCALE_FACTOR = 0x1_0000_0000;
/** More than a number has, so that a root's last bit can stand for all that is cut off. */
const ROOT_BITS = 64;

function momentsOf(lifted: Lifted): Moments {
  if (typeof lifted === 'object') return lifted ?? NONE;
  let [value, scale] = [lifted, 0];
  for (; typeof value === 'number' && !Number.isInteger(value); scale += SCALE_STEP) value *= SCALE_FACTOR;
  const units = BigInt(value);
  return [1, units, units * units, scale];
}

function join(a: Moments, b: Moments): Moments {
  if (a[3] < b[3]) return join(b, a);
  if (a[3] === b[3]) return [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3]];
  const shift = BigInt(a[3] - b[3]);
  return [a[0] + b[0], a[1] + (b[1] << shift), a[2] + (b[2] << (2n * shift)), a[3]];
}

const opened = (total?: Total): Moments =>
  total ? [total[0], BigInt(total[1]), BigInt(total[2]), total[3]] : NONE;

function add(total: Total | undefined, moments: Moments): Total {
  const [count, sum, squares, scale] = join(opened(total), moments);
  return [count, String(sum), String(squares), scale];
}

function move(total: Total | undefined, lifted: Lifted, sign: Sign): Total {
  const [count, sum, squares, scale] = momentsOf(lifted);
  return add(total, sign === 1 ? [count, sum, squares, scale] : [-count, -sum, -squares, scale]);
}

/** Rounded down. Newton's steps fall towards it from above. */
function wholeRoot(square: bigint): bigint {
  let root = 1n << BigInt(2 * square.toString(16).length);
  for (;;) {
    const next = (root + square / root) >> 1n;
    if (next >= root) return root;
    root = next;
  }
}

function deviation(total?: Total): number | null {
  const [count, sum, squares, scale] = opened(total);
  if (count < 2) return null;
  const n = BigInt(count);
  const [spread, pairs] = [n * squares - sum * sum, n * (n - 1n)];
  if (spread === 0n) return 0;
  const extra = BigInt(ROOT_BITS + 2 * pairs.toString(16).length);
  const scaled = spread << (2n * extra);
  const root = wholeRoot(scaled / pairs);
  const isExact = root * root * pairs === scaled;
  return nearest(isExact ? root : root | 1n, 1n << (extra + BigInt(scale)));
}

/**
 * The sample standard deviation, computed exactly and rounded once. `null` is skipped, and with fewer than two
 * values the result is `null`.
 */
export function stddev<T>(
  fn: (row: T) => number | bigint | null,
  ...nothing: []
): Aggregator<T, number | null> {
  checkSyncFunction(fn, 'The argument of stddev');
  checkNoMore(nothing, 'stddev(fn)');
  const lift = (row: unknown): Lifted => withinNumbers(fn(row as T), 'stddev');
  return toAggregator<T, number | null, Lifted, Total>({
    type: 'stddev',
    lift,
    combine: (a, b) => join(momentsOf(a), momentsOf(b)),
    add: (total, lifted) => move(total, lifted, 1),
    merge: (earlier, later) => add(earlier, opened(later)),
    result: deviation,
    onTable: { lift, apply: move, result: deviation },
  });
}
