import type { EntryWrites, TimerWrites } from '../../contracts/store.ts';
import { entryId, entryRow, stateTable, timerId, timerRow, timerTable, type Row } from '../text-rows.ts';

/** Lua passes at most 8000 arguments to one command. */
const GROUP_ROWS = 1000;

export function inGroups<T>(items: readonly T[]): T[][] {
  const starts = Array.from({ length: Math.ceil(items.length / GROUP_ROWS) }, (_, i) => i * GROUP_ROWS);
  return starts.map((from) => items.slice(from, from + GROUP_ROWS));
}

export interface Operation {
  readonly kind: string;
  readonly table: string;
  readonly list: readonly string[];
}

/** Changes to tables. */
export class Operations {
  readonly all: Operation[] = [];

  /** Laid out as the script that applies them reads them. */
  get list(): string[] {
    const texts: string[] = [];
    for (const { kind, table, list } of this.all) texts.push(kind, table, String(list.length), ...list);
    return texts;
  }

  put(table: string, rows: readonly Row[]): this {
    for (const group of inGroups(rows)) {
      const list: string[] = [];
      for (const [id, text] of group) list.push(id, text);
      this.#add(group.some(([, text]) => text.endsWith('*')) ? 'putCounted' : 'put', table, list);
    }
    return this;
  }

  remove(table: string, ids: readonly string[]): this {
    for (const group of inGroups(ids)) this.#add('remove', table, group);
    return this;
  }

  /** Removes the rows between two bounds. If there are none, the head's fields are not set either. */
  take(table: string, bounds: readonly [string, string]): this {
    return this.#add('take', table, bounds);
  }

  drop(table: string): this {
    return this.#add('drop', table, []);
  }

  /** Gives a table the name of one that is empty. */
  move(table: string, to: string): this {
    return this.#add('move', table, [to]);
  }

  /** Runs an operation that waits on the server. Rows that have no ids yet are numbered from `first`. */
  staged(
    { kind, table, field }: Omit<Operation, 'list'> & { field: string },
    { txid, lineage, first }: { txid: number; lineage: string; first: number },
  ): this {
    return this.#add('staged', table, [field, kind, String(txid), lineage, String(first)]);
  }

  #add(kind: string, table: string, list: readonly string[]): this {
    this.all.push({ kind, table, list });
    return this;
  }

  entries({ name, keys, values, details }: EntryWrites): this {
    const removed: string[] = [];
    const rows: Row[] = [];
    keys.forEach((key, i) => {
      const value = values[i] ?? null;
      const subkey = details?.subkeys[i] ?? '';
      if (value === null) removed.push(entryId(key, subkey));
      else if (!details) rows.push([key, String(value)]);
      else {
        const { shown, starts, ends } = details;
        rows.push(
          entryRow({
            key,
            subkey,
            value,
            shown: shown[i] ?? null,
            start: starts[i] ?? null,
            end: ends[i] ?? null,
          }),
        );
      }
    });
    return this.remove(stateTable(name), removed).put(stateTable(name), rows);
  }

  timers({ name, clock, set, deleted }: TimerWrites): this {
    const table = timerTable(name, clock);
    const rows = set.map((timer) => timerRow(timer, clock));
    return this.remove(table, deleted.map(timerId)).put(table, rows);
  }
}
