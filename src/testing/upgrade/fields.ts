// Which fields of a state's new values follow from its old ones. Only for those can an upgrade be known to be wrong:
// a new count that starts at 0 differs from one that was there from the start, and rightly so.
import { isDate, isMap, isPlainObject, isSet } from '../../base/realm.ts';
import { canonical } from '../canonical.ts';

/** What the two programs, each by itself, hold for one key after the same rows. */
export interface Pair {
  readonly former: unknown;
  readonly fresh: unknown;
}

/** The names that lead to it. With none, it is the whole value. */
export type Field = readonly string[];

export interface Lineage {
  readonly field: Field;
  /** The old field that it equals in every pair: as it is, in another form, by its size, or times `factor`. */
  readonly from?: Field;
  readonly factor?: number;
}

/** Fewer distinct values could agree by chance. */
const COPIES_MIN = 2;
const MULTIPLES_MIN = 3;

export const valueAt = (value: unknown, field: Field): unknown =>
  field.reduce<unknown>((inner, name) => (isPlainObject(inner) ? inner[name] : undefined), value);

/** An object whose names vary from value to value is a collection, and so one field. */
function fieldsOf(values: readonly unknown[]): Field[] {
  const namesOf = (value: unknown): string[] => (isPlainObject(value) ? Object.keys(value).sort() : []);
  const names = namesOf(values[0]).filter((name) => values.every((value) => namesOf(value).includes(name)));
  if (names.length === 0) return [[]];
  return names.flatMap((name) =>
    fieldsOf(values.map((value) => valueAt(value, [name]))).map((rest) => [name, ...rest]),
  );
}

/** A sum that is multiplied is not to the last bit the sum of what was multiplied. */
export function isClose(a: unknown, b: unknown): boolean {
  if (typeof a !== 'number' || typeof b !== 'number') return canonical(a) === canonical(b);
  return Object.is(a, b) || Math.abs(a - b) <= 1e-12 * Math.max(1, Math.abs(a), Math.abs(b));
}

function membersOf(value: unknown): unknown[] | undefined {
  if (Array.isArray(value) || isSet(value) || isMap(value)) return [...(value as Iterable<unknown>)];
  return isPlainObject(value) ? Object.entries(value) : undefined;
}

/** The same for a Set and an array, a Map and an object, a Date and its time, or a number and its digits. */
function contentOf(value: unknown): string {
  const members = membersOf(value);
  if (members) return `[${members.map(contentOf).sort().join()}]`;
  return String(isDate(value) ? value.getTime() : value);
}

function factorOf(olds: readonly unknown[], news: readonly unknown[]): number | undefined {
  const variety = new Set(news.map(contentOf)).size;
  if (variety < COPIES_MIN) return undefined;
  if (olds.every((old, i) => contentOf(old) === contentOf(news[i]))) return 1;
  if (olds.every((old, i) => membersOf(old)?.length === news[i])) return 1;
  if (
    variety < MULTIPLES_MIN ||
    ![...olds, ...news].every((one) => typeof one === 'number' || typeof one === 'bigint')
  )
    return undefined;
  const at = olds.findIndex((old) => Number(old) !== 0);
  const factor = Number(news[at]) / Number(olds[at]);
  return olds.every((old, i) => isClose(Number(old) * factor, Number(news[i])))
    ? Number(factor.toPrecision(10))
    : undefined;
}

export function lineagesOf(pairs: readonly Pair[]): Lineage[] {
  const [olds, news] = [pairs.map(({ former }) => former), pairs.map(({ fresh }) => fresh)];
  const candidates = fieldsOf(olds);
  return fieldsOf(news).map((field) => {
    const values = news.map((value) => valueAt(value, field));
    for (const from of [field, ...candidates]) {
      const factor = factorOf(
        olds.map((value) => valueAt(value, from)),
        values,
      );
      if (factor !== undefined) return { field, from, factor };
    }
    return { field };
  });
}
