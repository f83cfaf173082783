// What operators see of an aggregator, or of an object of them.
import { preview, refuse } from '../base/errors.ts';
import type { Fold } from '../contracts/operator.ts';
import type { Members } from './members.ts';
import { asciiJson } from './subkeys.ts';
import type { TallyPart } from './tally-parts.ts';

/** Folds rows of type `T` into a result of type `R`. Made by `count()`, `sum(fn)`, `combiner(...)` and the like. */
export interface Aggregator<in T, out R> {
  /** Only for type inference. */
  readonly '~aggregator': (row: T) => R;
}

/** An aggregator, or an object of them that gives an object of their results. */
export type Aggregators<T, R> = Aggregator<T, R> | ({ [F in keyof R]: Aggregator<T, R[F]> } & NotAFunction);

/** Or `count`, with its call forgotten, would pass for an object with no fields. */
interface NotAFunction {
  readonly [Symbol.hasInstance]?: never;
}

/** A row is lifted to an `L`, which is added to an accumulator `A`. An empty accumulator is `undefined`. */
export interface Aggregation<L = unknown, A = unknown> {
  /** For the stored shape. */
  readonly type: string;
  /** Of an object of aggregators. */
  readonly fields?: ReadonlyMap<string, Aggregation>;
  /** Whether an accumulator is its own result. */
  readonly plain?: boolean;
  /** Of a single aggregator: how it takes values back, or why it cannot and what to use. */
  readonly onTable?: TallyPart | string;
  lift(row: unknown): L;
  /** Joins lifted values, and may change the first. Only where the order of rows does not matter. */
  combine?(a: L, b: L): L;
  /** A quicker `lift` and `combine` for before the shuffle, whose values `pack` makes into lifted ones. */
  readonly loose?: Loose;
  /** The members that `add` will look up. Only where it keeps any. */
  membersOf?(lifted: L): Iterable<string>;
  /** May change the accumulator, and keep the lifted value. */
  add(accumulator: A | undefined, lifted: L, members: Pick<Members, 'add'>): A;
  /** Joins the accumulators of two sessions. */
  merge?(earlier: A, later: A): A;
  /** Calls no user code. */
  result(accumulator: A | undefined): unknown;
  /** For an accumulator that is also its lifted value, and has an entry to itself. */
  readonly textForm?: TextForm<A>;
}

type Loose = Required<Pick<Fold, 'combine' | 'pack'>> &
  Pick<Fold, 'measure'> & { lift(row: unknown): unknown };

/** An encoding that leaves the rows inside as they are. Decoded as any other, it is an accumulator too. */
export interface TextForm<A = unknown> {
  read(text: string): A;
  write(accumulator: A): string;
  /** The encoded result. */
  resultOf(text: string): string;
}

const AGGREGATION = Symbol.for('leister.aggregation');

export function toAggregator<T, R, L, A>(aggregation: Aggregation<L, A>): Aggregator<T, R> {
  return Object.freeze({ [AGGREGATION]: aggregation }) as unknown as Aggregator<T, R>;
}

/** An aggregator whose lifted values are accumulators, joined in any order. */
export function commutative<T, R, A>(
  type: string,
  lift: (row: T) => A,
  combine: (a: A, b: A) => A,
  rest: Pick<Aggregation<A, A>, 'result' | 'plain' | 'onTable'> & Partial<Aggregation<A, A>>,
): Aggregator<T, R> {
  return toAggregator<T, R, A, A>({
    type,
    lift: lift as (row: unknown) => A,
    combine,
    merge: combine,
    add: (accumulator, lifted) => (accumulator === undefined ? lifted : combine(accumulator, lifted)),
    ...rest,
  });
}

function unwrap(value: unknown): Aggregation | undefined {
  return (value as { [AGGREGATION]?: Aggregation } | null | undefined)?.[AGGREGATION];
}

function refuseAggregator(value: unknown, what: string): never {
  const advice =
    typeof value === 'function' ? 'Call it, as in count().' : 'Use one such as count() or sum(fn).';
  return refuse('BAD_PLAN', `${what} is ${preview(value, 80)}, which is not an aggregator. ${advice}`);
}

export function aggregationOf(value: unknown, name: string): Aggregation {
  const single = unwrap(value);
  if (single) return single;
  const entries = typeof value === 'object' && value && !Array.isArray(value) ? Object.entries(value) : [];
  if (entries.length === 0) refuseAggregator(value, `The aggregator of "${name}"`);
  return objectOf(
    entries.map(([field, inner]) => {
      if (field === '__proto__')
        refuse('BAD_PLAN', `"${name}" cannot have a field named __proto__. Rename it.`);
      return [field, unwrap(inner) ?? refuseAggregator(inner, `The field "${field}" of "${name}"`)];
    }),
  );
}

type Fields = Record<string, unknown>;

function own(accumulator: Fields | undefined, field: string): unknown {
  return accumulator && Object.hasOwn(accumulator, field) ? accumulator[field] : undefined;
}

function liftEach(parts: readonly Pick<Aggregation, 'lift'>[]): (row: unknown) => unknown[] {
  return (row) => {
    const lifted = new Array<unknown>(parts.length);
    for (let i = 0; i < parts.length; i++) lifted[i] = parts[i]!.lift(row);
    return lifted;
  };
}

function combineEach(
  parts: readonly Pick<Aggregation, 'combine'>[],
): (a: unknown[], b: unknown[]) => unknown[] {
  return (a, b) => {
    for (let i = 0; i < parts.length; i++) a[i] = parts[i]!.combine!(a[i], b[i]);
    return a;
  };
}

/** It leaves alone the fields of an accumulator that it does not name, so a field can be dropped and come back. */
export function objectOf(entries: readonly (readonly [string, Aggregation])[]): Aggregation {
  const names = entries.map(([name]) => name);
  const parts = entries.map(([, part]) => part);
  const tags = names.map((name) => asciiJson(JSON.stringify(name)));
  const combines = parts.every((part) => part.combine);
  const loose = parts.map((part) => part.loose ?? part);
  const object: Aggregation<unknown[], Fields> = {
    type: 'an object of aggregators',
    fields: new Map(entries),
    lift: liftEach(parts),
    ...(combines && { combine: combineEach(parts) }),
    ...(combines &&
      parts.some((part) => part.loose) && {
        loose: {
          lift: liftEach(loose),
          combine: combineEach(loose),
          pack: (all: unknown[]) => parts.map((part, i) => (part.loose ? part.loose.pack(all[i]) : all[i])),
        },
      }),
    add(accumulator = {}, lifted, members) {
      parts.forEach((part, i) => {
        const tagged = part.membersOf ? { add: (member: string) => members.add(tags[i] + member) } : members;
        accumulator[names[i]!] = part.add(own(accumulator, names[i]!), lifted[i], tagged);
      });
      return accumulator;
    },
    merge(earlier, later) {
      const merged = { ...later, ...earlier };
      for (const [name, part] of entries) {
        const [a, b] = [own(earlier, name), own(later, name)];
        if (a !== undefined && b !== undefined && part.merge) merged[name] = part.merge(a, b);
      }
      return merged;
    },
    result(accumulator) {
      const result: Fields = {};
      for (const [name, part] of entries) result[name] = part.result(own(accumulator, name));
      return result;
    },
  };
  if (parts.some((part) => part.membersOf)) {
    object.membersOf = (lifted) =>
      parts.flatMap((part, i) => Array.from(part.membersOf?.(lifted[i]) ?? [], (member) => tags[i] + member));
  }
  return object;
}

/** A lifted value as it is stored while its row waits: by field, since the fields may change in the meantime. */
export function park({ fields }: Aggregation, lifted: unknown): unknown {
  return fields
    ? Object.fromEntries([...fields.keys()].map((name, i) => [name, (lifted as unknown[])[i]]))
    : lifted;
}

/** Reads what `park` made, and gives the part of the aggregation that it is for. */
export function unpark(aggregation: Aggregation, parked: unknown): [Aggregation, lifted: unknown] {
  if (!aggregation.fields) return [aggregation, parked];
  const known = [...aggregation.fields].filter(([name]) => Object.hasOwn(parked as Fields, name));
  const lifted = known.map(([name]) => (parked as Fields)[name]);
  return [known.length === aggregation.fields.size ? aggregation : objectOf(known), lifted];
}

/** Whether the result depends on the order of rows. */
export function isOrdered(aggregation: Aggregation): boolean {
  return !aggregation.combine;
}

/** Whether a row that was meant to replace an earlier one would spoil the result. A reducer may know better. */
export function addsUp({ type, fields }: Aggregation): boolean {
  return fields
    ? [...fields.values()].some(addsUp)
    : !['last', 'max', 'maxBy', 'maxDecimal', 'reducer'].includes(type);
}

/** The part of a stored shape that lists an object's fields. */
export function fieldTypes({ fields }: Aggregation): { fields?: Record<string, string> } {
  return fields ? { fields: Object.fromEntries([...fields].map(([name, part]) => [name, part.type])) } : {};
}

/** With `bucket`, rows are combined only within one. */
export function foldOf({ lift, combine, loose }: Aggregation, bucket?: (time: number) => number): Fold {
  return { lift, ...(combine && { combine }), ...loose, ...(combine && bucket && { bucket }) };
}

/** Whether it has members, or may have had before a field was dropped. */
export function mayHaveMembers(aggregation: Aggregation): boolean {
  return Boolean(aggregation.membersOf ?? aggregation.fields);
}
