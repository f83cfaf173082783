import { refuse } from '../base/errors.ts';
import type { Key } from '../base/key.ts';
import { isSet } from '../base/realm.ts';
import { type Aggregator, commutative, toAggregator } from './aggregation.ts';
import { comparable, finite, keyText } from './aggregator-values.ts';
import { checkOptions, checkSyncFunction, notPromise } from './checks.ts';
import { addExact, divideExact, type Exact, exactOf, roundExact } from './exact-sum.ts';
import type { Numeric } from './ordered-text.ts';
import { asciiJson, copy } from './subkeys.ts';
import { combinerTally, countTally, distinctTally, meanTally, sumTally } from './tally-parts.ts';
import { extremeTally } from './tally-ranks.ts';

/** `null` stays, to be skipped. */
function termOf(value: unknown, type: string): Exact | null {
  const term = finite(value, type);
  return typeof term === 'number' ? exactOf(term) : term;
}

/** The number of rows. */
export function count(...nothing: []): Aggregator<unknown, number> {
  if (nothing.length > 0) {
    refuse(
      'BAD_PLAN',
      'count takes no argument. To count some rows, use filter before it, or sum((row) => test ? 1 : 0).',
    );
  }
  return commutative<unknown, number, number>(
    'count',
    () => 1,
    (a, b) => a + b,
    { plain: true, result: (rows) => rows ?? 0, onTable: countTally },
  );
}

/**
 * The exact sum, rounded once to the nearest number, so the order of rows does not matter. Bigints give a
 * bigint, also among whole numbers. `null` is skipped, and with nothing else the sum is `0`. Any other value is
 * an error.
 */
export function sum<T>(fn: (row: T) => number | null): Aggregator<T, number>;
export function sum<T>(fn: (row: T) => bigint): Aggregator<T, bigint>;
export function sum<T>(fn: (row: T) => bigint | null): Aggregator<T, bigint | 0>;
export function sum<T>(fn: (row: T) => Numeric | null): Aggregator<T, Numeric> {
  checkSyncFunction(fn, 'The argument of sum');
  const lift = (row: unknown): Exact => termOf(fn(row as T), 'sum') ?? 0;
  return commutative<T, Numeric, Exact>('sum', lift, addExact, {
    onTable: sumTally(lift),
    result: (total) => roundExact(total ?? 0),
  });
}

/** The exact mean, rounded once. `null` is skipped, and with nothing else the mean is `null`. */
export function mean<T>(fn: (row: T) => number | bigint | null): Aggregator<T, number | null> {
  checkSyncFunction(fn, 'The argument of mean');
  const termIn = (row: unknown): Exact | null => termOf(fn(row as T), 'mean');
  return commutative<T, number | null, [total: Exact, terms: number]>(
    'mean',
    (row) => {
      const term = termIn(row);
      return term === null ? [0, 0] : [term, 1];
    },
    (a, b) => {
      a[0] = addExact(a[0], b[0]);
      a[1] += b[1];
      return a;
    },
    { result: (both) => (both?.[1] ? divideExact(both[0], both[1]) : null), onTable: meanTally(termIn) },
  );
}

function extreme<T, R>(type: 'min' | 'max', fn: (row: T) => unknown): Aggregator<T, R> {
  checkSyncFunction(fn, `The argument of ${type}`);
  const least = type === 'min';
  const lift = (row: unknown): Numeric | null => comparable(fn(row as T), type);
  return commutative<T, R, Numeric | null>(
    type,
    lift,
    (a, b) => {
      if (a === null || b === null) return a ?? b;
      if (a < b) return least ? a : b;
      if (a > b) return least ? b : a;
      return typeof a === 'number' ? a : b;
    },
    { plain: true, result: (value) => value ?? null, onTable: extremeTally(type, lift) },
  );
}

/** The least number or bigint. `null` is skipped, and with nothing else the result is `null`. */
export function min<T>(fn: (row: T) => number | null): Aggregator<T, number | null>;
export function min<T>(fn: (row: T) => bigint | null): Aggregator<T, bigint | null>;
export function min<T>(fn: (row: T) => Numeric | null): Aggregator<T, Numeric | null> {
  return extreme('min', fn);
}

/** The greatest number or bigint. `null` is skipped, and with nothing else the result is `null`. */
export function max<T>(fn: (row: T) => number | null): Aggregator<T, number | null>;
export function max<T>(fn: (row: T) => bigint | null): Aggregator<T, bigint | null>;
export function max<T>(fn: (row: T) => Numeric | null): Aggregator<T, Numeric | null> {
  return extreme('max', fn);
}

type Seen<M> = M | Set<M> | null;

function union<M>(a: Seen<M>, b: Seen<M>): Seen<M> {
  if (a === null || b === null || a === b) return a ?? b;
  const all = isSet(a) ? a : new Set([a]);
  if (!isSet(b)) return all.add(b);
  for (const member of b) all.add(member);
  return all;
}

/** The exact number of different values, compared as keys are. `null` is skipped. Each value is stored once. */
export function countDistinct<T>(fn: (row: T) => Key): Aggregator<T, number> {
  checkSyncFunction(fn, 'The argument of countDistinct');
  const membersOf = (seen: Seen<string>): Iterable<string> =>
    typeof seen === 'string' ? [seen] : (seen ?? []);
  function memberOf(value: unknown): string | null {
    const text = keyText(value, 'countDistinct');
    return text === null ? null : asciiJson(text);
  }
  const lift = (row: unknown): string | null => memberOf(fn(row as T));
  return toAggregator<T, number, Seen<string>, number>({
    type: 'countDistinct',
    plain: true,
    onTable: distinctTally(lift),
    lift,
    combine: union,
    // A whole number stands for its text until the shuffle.
    loose: {
      lift(row) {
        const value = fn(row as T);
        return Number.isSafeInteger(value) ? value : memberOf(value);
      },
      combine: union,
      pack: (seen: Seen<string | number>) =>
        isSet(seen) ? new Set([...seen].map(String)) : (seen?.toString() ?? null),
    },
    membersOf,
    add(distinct = 0, seen, members) {
      for (const member of membersOf(seen)) if (members.add(member)) distinct++;
      return distinct;
    },
    result: (distinct) => distinct ?? 0,
  });
}

/** The row that arrived last. Within a partition that is the last one read; across partitions it is not fixed. */
export function last<T>(...nothing: []): Aggregator<T, T> {
  if (nothing.length > 0)
    refuse('BAD_PLAN', 'last takes no argument: it keeps the whole row. Use map to keep less.');
  return toAggregator<T, T, unknown, unknown>({
    type: 'last',
    onTable:
      "a table's rows have no order of arrival. Rank them by a time or an id, with maxBy(score) or topK(k, score).",
    plain: true,
    lift: (row) => row,
    add: (_, row) => row,
    // Sessions merge only when a row arrives, and that row is added next.
    merge: (_, later) => later,
    result: (row) => row,
  });
}

function returned<A>(value: A, what: string): A {
  if (value !== undefined) return notPromise(value, what);
  refuse('BAD_VALUE', `${what} returned nothing. Return the new value, or null for none.`);
}

/** Gives a fresh copy of a starting value each time, since user code may change it in place. */
function starter<A>(start: A | (() => A), what: string): () => A {
  if (start === undefined)
    refuse('BAD_PLAN', `${what} is missing. Give the starting value, or a function that makes it.`);
  if (typeof start === 'function') checkSyncFunction(start, what);
  const value = copy(typeof start === 'function' ? returned((start as () => A)(), what) : start);
  return () => copy(value);
}

/**
 * An aggregator of your own that runs before the shuffle. `init` makes a value of one row, and `combine` joins two
 * values. It must give the same result in any order and grouping, and `zero` must change nothing. On a table it
 * also needs `subtract`, which undoes a `combine` of that value exactly.
 */
export function combiner<T, A>(parts: {
  zero: A | (() => A);
  init: (row: T) => A;
  combine: (a: A, b: A) => A;
  subtract?: (total: A, value: A) => A;
}): Aggregator<T, A> {
  checkOptions(parts, ['zero', 'init', 'combine', 'subtract'], 'combiner');
  const zero = starter(parts.zero, 'The zero of combiner');
  checkSyncFunction(parts.init, 'The init of combiner');
  checkSyncFunction(parts.combine, 'The combine of combiner');
  if (parts.subtract !== undefined) checkSyncFunction(parts.subtract, 'The subtract of combiner');
  const combine = (a: A, b: A): A => returned(parts.combine(a, b), 'The combine of combiner');
  // The copy keeps a `combine` that works in place from changing a row that other operators also get.
  const lift = (row: unknown): A => copy(returned(parts.init(row as T), 'The init of combiner'));
  const subtract = (total: A, value: A): A =>
    returned(parts.subtract!(total, value), 'The subtract of combiner');
  return commutative<T, A, A>('combiner', lift, combine, {
    plain: true,
    onTable: parts.subtract
      ? combinerTally({ zero, lift, combine, subtract })
      : 'it cannot take a value back. Give it a subtract(total, value) that undoes its combine.',
    add: (value = zero(), lifted) => combine(value, lifted),
    result: (value = zero()) => value,
  });
}

/**
 * An aggregator of your own that sees rows one by one, starting from `init`. They come in arrival order, but in a
 * session or with a `ttl` in event-time order. Every row crosses the shuffle, so a `combiner` is faster.
 */
export function reducer<T, A>(parts: {
  init: A | (() => A);
  reduce: (value: A, row: T) => A;
}): Aggregator<T, A> {
  checkOptions(parts, ['init', 'reduce'], 'reducer');
  const init = starter(parts.init, 'The init of reducer');
  checkSyncFunction(parts.reduce, 'The reduce of reducer');
  return toAggregator<T, A, unknown, A>({
    type: 'reducer',
    onTable: 'it cannot take a row back. Use a combiner with a subtract.',
    plain: true,
    lift: (row) => row,
    add: (value = init(), row) => returned(parts.reduce(value, row as T), 'The reduce of reducer'),
    result: (value = init()) => value,
  });
}
