// The table that a sink's changes add up to.
import { preview } from '../base/errors.ts';
import type { Key } from '../base/key.ts';
import type { Change } from '../operators/tables/changes.ts';
import { canonical } from './canonical.ts';
import type { StateEntry } from './trial.ts';

/** `breaches` has a line for each change that does not follow from those before it. */
export function addUp(changes: readonly unknown[]): { entries: StateEntry[]; breaches: string[] } {
  const table = new Map<string, StateEntry>();
  const breaches: string[] = [];
  for (const change of changes as readonly Change<Key, unknown>[]) {
    const { op, key, before, after } = change;
    const id = canonical(key);
    const held = table.get(id);
    const follows = held
      ? (op === 'update' || op === 'delete') && canonical(before) === canonical(held.value)
      : op === 'insert' && before === null;
    if (!follows || (op === 'delete' && after !== null))
      breaches.push(`${preview(change)} comes when the key has ${held ? preview(held.value) : 'nothing'}`);
    if (op === 'delete') table.delete(id);
    else table.set(id, { key, value: after });
  }
  return { entries: [...table.values()], breaches };
}
