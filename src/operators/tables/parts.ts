// What table operators are made of. A table sends only each changed key's new value. An operator stores what it last
// took in for that key, and takes back exactly that, whatever has become of the functions that made it.
import { encode } from '../../base/codec.ts';
import type { Keyed, Needs, Operator, OperatorTask, Shape } from '../../contracts/operator.ts';
import type { Maybe } from '../../contracts/plan.ts';
import { PART } from '../../contracts/stored.ts';

export type Take = (value: unknown, key: unknown) => Maybe;

/** One port of a part. A table gives it a `Maybe` for each key, and a part's emits are `TableRow`s. */
export type PartInput =
  /** One of the operator's tables, or without `take` the emits of a step. `fn` is the user's function inside `take`. */
  | { readonly table: number; readonly take?: Take; readonly fn?: unknown }
  /** An earlier part: with `take` as a table, otherwise its emits. */
  | { readonly part: number; readonly take?: Take };

/** A keyed step of a table operator. The last has the operator's name, and the others a `role` after it. */
export interface Part {
  readonly role?: string;
  readonly operator: Operator;
  readonly inputs: readonly PartInput[];
}

export const asItIs: Take = (value) => [value];

export const wantEntry = (_: unknown, needs: Needs): void => void needs.want('');

/** Whether two values would be stored alike. */
export const isSame = (a: Maybe, b: Maybe): boolean => a.length === b.length && encode(a[0]) === encode(b[0]);

/** What the key last took in. */
export const heldBy = <T>(keyed: Pick<Keyed, 'get'>): Maybe<T> =>
  (keyed.get('') as Maybe<T> | undefined) ?? [];

export function hold(keyed: Keyed, taken: Maybe): void {
  keyed.set('', taken.length === 0 ? undefined : taken);
}

export function partOperator(detail: string, task: OperatorTask, rest?: Partial<Operator>): Operator {
  return { shape: { kind: PART, detail }, takesChanges: true, ...rest, create: () => task };
}

/** A named table, whose entry under `''` is the value, or gives it by `resultOf`. */
export function namedTable(
  shape: Shape,
  task: OperatorTask,
  resultOf?: (entry: unknown) => unknown,
): Operator {
  const lookup: OperatorTask = {
    needs: wantEntry,
    onRow({ value: row, time }, keyed) {
      const entry = keyed.get('');
      keyed.emit({ row, value: entry !== undefined && resultOf ? resultOf(entry) : entry }, time);
    },
  };
  return {
    shape,
    ...(resultOf && { show: (subkey, entry) => (subkey === '' ? { value: resultOf(entry) } : undefined) }),
    lookup: { shape, passes: 'arrival', create: () => lookup },
    create: () => task,
  };
}

/** For a part's emits, which have no time. */
export function sendTo(key: unknown, value: unknown, keyed: Keyed): void {
  keyed.emit({ key, value }, -Infinity);
}
