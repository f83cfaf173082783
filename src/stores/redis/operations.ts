import type { EntryWrites, TimerWrites } from '../../contracts/store.ts';
import { entryId, entryRow, stateTable, timerId, timerRow, timerTable, type Row } from './rows.ts';

/** Lua passes at most 8000 arguments to one command. */
const GROUP_ROWS = 1000;

/** Changes to tables, laid out as the script that applies them reads them. */
export class Operations {
  readonly list: string[] = [];

  put(table: string, rows: readonly Row[]): this {
    for (let from = 0; from < rows.length; from += GROUP_ROWS) {
      const group = rows.slice(from, from + GROUP_ROWS);
      const kind = group.some(([, text]) => text.endsWith('*')) ? 'putCounted' : 'put';
      this.list.push(kind, table, String(group.length * 2));
      for (const [id, text] of group) this.list.push(id, text);
    }
    return this;
  }

  remove(table: string, ids: readonly string[]): this {
    for (let from = 0; from < ids.length; from += GROUP_ROWS) {
      const group = ids.slice(from, from + GROUP_ROWS);
      this.list.push('remove', table, String(group.length), ...group);
    }
    return this;
  }

  /** Removes the rows between two bounds. If there are none, the head's fields are not set either. */
  take(table: string, bounds: readonly [string, string]): this {
    this.list.push('take', table, '2', ...bounds);
    return this;
  }

  drop(table: string): this {
    this.list.push('drop', table, '0');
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
