// Reads and writes of many entries. They go in key order, so that neighbours share B-tree pages.
import type { EntryWrites, Stored, TimerWrites } from '../../contracts/store.ts';
import { hashText } from '../../core/key.ts';
import { nearKeyOrder } from '../../core/key-order.ts';
import type { Connection } from './connection.ts';
import { CLOCK_IDS } from './schema.ts';

/** Rows in one statement: a call into SQLite costs more than a row does. */
const GROUP_ROWS = 64;

type Parameter = Stored | null;

/** The statements that one write set needs, each with its rows' parameters laid end to end. */
export type Bulk = {
  readonly statement: keyof typeof STATEMENTS;
  readonly name: string;
  readonly parameters: Parameter[];
}[];

/** Each takes a name's id, which is a number of our own and so may stand in the text, and a row count. */
const STATEMENTS = {
  putPlain: {
    width: 2,
    text: (id: number, rows: number): string =>
      `INSERT OR REPLACE INTO entries (name_id, key, subkey, value) VALUES ${repeat(`(${id},?,'',?)`, rows)}`,
  },
  put: {
    width: 6,
    text: (id: number, rows: number): string =>
      `INSERT OR REPLACE INTO entries VALUES ${repeat(`(${id},?,?,?,?,?,?)`, rows)}`,
  },
  remove: {
    width: 2,
    text: (id: number, rows: number): string =>
      `DELETE FROM entries WHERE (name_id, key, subkey) IN (SELECT * FROM (VALUES ${repeat(`(${id},?,?)`, rows)}))`,
  },
  putTimer: {
    width: 7,
    text: (id: number, rows: number): string =>
      `INSERT OR REPLACE INTO timers VALUES ${repeat(`(${id},?,?,?,?,?,?,?)`, rows)}`,
  },
  removeTimer: {
    width: 5,
    text: (id: number, rows: number): string =>
      `DELETE FROM timers WHERE (name_id, clock, time, phase, key, id) IN
       (SELECT * FROM (VALUES ${repeat(`(${id},?,?,?,?,?)`, rows)}))`,
  },
};

const repeat = (row: string, rows: number): string => Array<string>(rows).fill(row).join(',');

/** Runs in the task's own thread, so that the committer has only to bind. */
export function toBulk(entries: readonly EntryWrites[], timers: readonly TimerWrites[]): Bulk {
  const bulk: Bulk = [];
  const add = (statement: Bulk[number]['statement'], name: string): Parameter[] => {
    const parameters: Parameter[] = [];
    bulk.push({ statement, name, parameters });
    return parameters;
  };
  for (const { name, keys, values, details } of entries) {
    const remove = add('remove', name);
    const put = add(details ? 'put' : 'putPlain', name);
    for (const i of nearKeyOrder(keys)) {
      const value = values[i] ?? null;
      if (value === null) remove.push(keys[i]!, details?.subkeys[i] ?? '');
      else if (!details) put.push(keys[i]!, value);
      else
        put.push(
          keys[i]!,
          details.subkeys[i]!,
          value,
          details.shown[i] ?? null,
          details.starts[i] ?? null,
          details.ends[i] ?? null,
        );
    }
  }
  for (const { name, clock, set, deleted } of timers) {
    const remove = add('removeTimer', name);
    const put = add('putTimer', name);
    for (const { time, phase, key, id } of deleted) remove.push(CLOCK_IDS[clock], time, phase, key, id);
    for (const { time, phase, key, id, value } of set.toSorted((a, b) => a.time - b.time)) {
      put.push(CLOCK_IDS[clock], time, phase, key, id, hashText(key), value);
    }
  }
  return bulk.filter(({ parameters }) => parameters.length > 0);
}

export function writeBulk(file: Connection, bulk: Bulk, idOf: (name: string) => number): void {
  for (const { statement, name, parameters } of bulk) {
    const { width, text } = STATEMENTS[statement];
    let at = 0;
    for (const rows of [GROUP_ROWS, 1]) {
      const size = rows * width;
      if (at + size > parameters.length) continue;
      const prepared = file.sql(text(idOf(name), rows));
      for (; at + size <= parameters.length; at += size) prepared.run(...parameters.slice(at, at + size));
    }
  }
}

/** One join against a JSON array, so that no call is made per row. */
export function readBulk(
  file: Connection,
  nameId: number,
  keys: readonly string[],
  subkeys: readonly string[],
): (Stored | null)[] {
  const order = nearKeyOrder(keys);
  const plain = subkeys.every((subkey) => subkey === '');
  const match = plain
    ? `e.key = j.value AND e.subkey = ''`
    : 'e.key = j.value ->> 0 AND e.subkey = j.value ->> 1';
  const found = file
    .sql<Stored | null>(
      `SELECT e.value FROM json_each(?) j LEFT JOIN entries e ON e.name_id = ${nameId} AND ${match} ORDER BY j.rowid`,
    )
    .pluck()
    .all(JSON.stringify(Array.from(order, (i) => (plain ? keys[i] : [keys[i], subkeys[i]]))));
  const values = new Array<Stored | null>(keys.length).fill(null);
  order.forEach((i, at) => (values[i] = found[at] ?? null));
  return values;
}
