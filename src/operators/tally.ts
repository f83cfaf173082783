// What a table's operators see of an aggregator, or of an object of them.
import { refuse } from '../base/errors.ts';
import { compareText } from '../base/key.ts';
import type { Keyed, Needs } from '../contracts/operator.ts';
import { type Aggregation, aggregationOf, fieldTypes } from './aggregation.ts';
import type { Sign, TallyPart } from './tally-parts.ts';

/**
 * An aggregation over rows that come and go. An empty accumulator is `undefined`. Its subkeys start with `t`, and are
 * gone once every value is taken back.
 */
export interface Tally<L = unknown, A = unknown> {
  /** For the stored shape. */
  readonly type: string;
  /** For an object of aggregators, each field's type. Nothing stored can be read after the set of fields has changed. */
  readonly fields?: Readonly<Record<string, string>>;
  /** Whether it keeps anything beside its accumulator, and whether it reads ranges of that. */
  readonly hasSubkeys: boolean;
  readonly ranged: boolean;
  /** Whether `apply` runs user code, and so may throw. */
  readonly callsUser: boolean;
  /** Runs the user's functions. The result is storable, and does not depend on the order of an object's fields. */
  lift(row: unknown): L;
  /**
   * What taking a value back reads depends on the accumulator, and what adding one reads does not. So one call may
   * take back one value, before it adds any.
   */
  needs(accumulator: A | undefined, lifted: L, sign: Sign, needs: Needs): void;
  /** May change the accumulator, but not the lifted value or an earlier result. The new accumulator is storable. */
  apply(accumulator: A | undefined, lifted: L, sign: Sign, keyed: Keyed): A;
  /** Calls no user code, and reads no state. */
  result(accumulator: A | undefined): unknown;
}

export function tallyOf(aggregator: unknown, name: string): Tally {
  const aggregation = aggregationOf(aggregator, name);
  const { type, fields } = aggregation;
  if (!fields) return singleTally(type, partOf(aggregation, `The aggregator of "${name}"`));
  const parts = [...fields].map(
    ([field, inner]) => [field, partOf(inner, `The field "${field}" of "${name}"`)] as const,
  );
  return { type, ...fieldTypes(aggregation), ...objectTally(parts) };
}

function partOf({ type, onTable = 'it cannot take a value back.' }: Aggregation, what: string): TallyPart {
  if (typeof onTable !== 'string') return onTable;
  return refuse('BAD_PLAN', `${what} is ${type}, which does not work on a table: ${onTable}`);
}

function singleTally(type: string, part: TallyPart): Tally {
  return {
    type,
    hasSubkeys: part.needs !== undefined,
    ranged: part.ranged ?? false,
    callsUser: part.callsUser ?? false,
    lift: part.lift,
    needs: (accumulator, lifted, sign, needs) => part.needs?.(accumulator, lifted, sign, needs, 't:'),
    apply: (accumulator, lifted, sign, keyed) => part.apply(accumulator, lifted, sign, keyed, 't:'),
    result: part.result,
  };
}

/** Lifted values and accumulators are arrays, and subkeys are numbered, in the order of the fields' names. */
function objectTally(
  written: readonly (readonly [string, TallyPart])[],
): Omit<Tally<unknown[], unknown[]>, 'type'> {
  const names = written.map(([field]) => field).sort(compareText);
  const slots = written.map(([field, part]) => {
    const at = names.indexOf(field);
    return { field, part, at, prefix: `t${at}:` };
  });
  return {
    hasSubkeys: slots.some(({ part }) => part.needs),
    ranged: slots.some(({ part }) => part.ranged),
    callsUser: slots.some(({ part }) => part.callsUser),
    lift(row) {
      const lifted = new Array<unknown>(slots.length);
      for (const { part, at } of slots) lifted[at] = part.lift(row);
      return lifted;
    },
    needs(accumulator, lifted, sign, needs) {
      for (const { part, at, prefix } of slots)
        part.needs?.(accumulator?.[at], lifted[at], sign, needs, prefix);
    },
    apply(accumulator = new Array<unknown>(slots.length), lifted, sign, keyed) {
      for (const { part, at, prefix } of slots) {
        accumulator[at] = part.apply(accumulator[at], lifted[at], sign, keyed, prefix);
      }
      return accumulator;
    },
    result(accumulator) {
      const result: Record<string, unknown> = {};
      for (const { field, part, at } of slots) result[field] = part.result(accumulator?.[at]);
      return result;
    },
  };
}
