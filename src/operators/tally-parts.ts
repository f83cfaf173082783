// How single aggregators take values back. Those that rank their values are in tally-ranks.ts.
import { assert } from '../base/errors.ts';
import type { Keyed, Needs } from '../contracts/operator.ts';
import { addExact, divideExact, type Exact, roundExact, subtractExact } from './exact-sum.ts';
import { copy } from './subkeys.ts';

/** Whether a value comes or goes. */
export type Sign = 1 | -1;

/**
 * One aggregator over rows that come and go. Its lifted values, accumulators and subkeys are stored, and it neither
 * changes nor keeps a lifted value. Its subkeys start with `prefix`, which ends in a colon.
 */
export interface TallyPart<L = unknown, A = unknown> {
  readonly ranged?: boolean;
  readonly callsUser?: boolean;
  lift(row: unknown): L;
  needs?(accumulator: A | undefined, lifted: L, sign: Sign, needs: Needs, prefix: string): void;
  apply(accumulator: A | undefined, lifted: L, sign: Sign, keyed: Keyed, prefix: string): A;
  result(accumulator: A | undefined): unknown;
}

/** Counts one copy of a value in or out, and says how many there are now. */
export function countCopy(subkey: string, sign: Sign, keyed: Keyed): number {
  const copies = ((keyed.get(subkey) as number | undefined) ?? 0) + sign;
  assert(copies >= 0, 'a value was taken back that its group does not hold');
  keyed.set(subkey, copies === 0 ? undefined : copies);
  return copies;
}

export const countTally: TallyPart<1, number> = {
  lift: () => 1,
  apply: (rows = 0, _, sign) => rows + sign,
  result: (rows) => rows ?? 0,
};

function move(total: Exact, term: Exact, sign: Sign): Exact {
  const moved = sign === 1 ? addExact(total, term) : subtractExact(total, term);
  return Array.isArray(moved) && moved.length === 1 ? moved[0]! : moved;
}

/** Bigints are kept apart and counted, since the last one to go takes the result's type with it. */
interface Mixed {
  readonly numbers: Exact;
  readonly bigints: bigint;
  readonly bigintTerms: number;
}

const isMixed = (total: Exact | Mixed): total is Mixed => typeof total === 'object' && 'bigintTerms' in total;

export function sumTally(lift: (row: unknown) => Exact): TallyPart<Exact, Exact | Mixed> {
  return {
    lift,
    apply(total = 0, term, sign) {
      if (typeof term !== 'bigint') {
        return isMixed(total)
          ? { ...total, numbers: move(total.numbers, term, sign) }
          : move(total, term, sign);
      }
      const { numbers, bigints, bigintTerms } = isMixed(total)
        ? total
        : { numbers: total, bigints: 0n, bigintTerms: 0 };
      if (bigintTerms + sign === 0) return numbers;
      return { numbers, bigints: bigints + BigInt(sign) * term, bigintTerms: bigintTerms + sign };
    },
    result: (total = 0) => roundExact(isMixed(total) ? addExact(total.bigints, total.numbers) : total),
  };
}

export function meanTally(
  lift: (row: unknown) => Exact | null,
): TallyPart<Exact | null, [total: Exact, terms: number]> {
  return {
    lift,
    apply: (both = [0, 0], term, sign) =>
      term === null ? both : [move(both[0], term, sign), both[1] + sign],
    result: (both) => (both?.[1] ? divideExact(both[0], both[1]) : null),
  };
}

/** Stored: under each value, how many rows have it. */
export function distinctTally(lift: (row: unknown) => string | null): TallyPart<string | null, number> {
  return {
    lift,
    needs(_, member, __, needs, prefix) {
      if (member !== null) needs.want(prefix + member);
    },
    apply(distinct = 0, member, sign, keyed, prefix) {
      if (member === null) return distinct;
      const isFirstOrLast = countCopy(prefix + member, sign, keyed) === (sign === 1 ? 1 : 0);
      return isFirstOrLast ? distinct + sign : distinct;
    },
    result: (distinct) => distinct ?? 0,
  };
}

/** The user's functions may work in place, so they get copies, and so does whoever takes the result. */
export function combinerTally<A>(parts: {
  zero: () => A;
  lift: (row: unknown) => A;
  combine: (total: A, value: A) => A;
  subtract: (total: A, value: A) => A;
}): TallyPart<A, A> {
  const { zero, lift, combine, subtract } = parts;
  return {
    callsUser: true,
    lift,
    apply: (total = zero(), value, sign) => (sign === 1 ? combine : subtract)(total, copy(value)),
    result: (total = zero()) => copy(total),
  };
}
