// Reads and writes of many entries. They go in key order, so that neighbours share B-tree pages.
import { nearKeyOrder } from '../../base/key-order.ts';
import { hashText } from '../../base/key.ts';
import type { EntryWrites, Stored, TimerWrites } from '../../contracts/store.ts';
import { lengthOf } from '../read-limits.ts';
import type { Connection } from './connection.ts';
import { CLOCK_IDS } from './schema.ts';

/** Rows in one statement: a call into SQLite costs more than a row does. */
const GROUP_ROWS = 64;
const PIECE_ROWS = 32 * GROUP_ROWS;
const PIECE_LENGTH = 1 << 22;

type Parameter = Stored | null;

/** A statement, and its rows' parameters laid end to end. */
interface Piece {
  readonly statement: keyof typeof STATEMENTS;
  readonly name: string;
  /** From 0 to 1, how far through its sorted rows it starts. */
  readonly at: number;
  /** A JSON array. One text crosses threads faster than many, and waits in less memory. */
  readonly parameters: string;
}

/** One write set's entries and timers. No two pieces touch the same row, so they may run in any order. */
export type Bulk = Piece[];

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

/** Cuts one statement's rows into pieces. */
class Pieces {
  readonly #statement: Piece['statement'];
  readonly #name: string;
  readonly #texts: string[] = [];
  #parameters: Parameter[] = [];
  #length = 0;

  constructor(statement: Piece['statement'], name: string) {
    this.#statement = statement;
    this.#name = name;
  }

  add(...row: Parameter[]): void {
    for (const parameter of row) {
      this.#parameters.push(parameter);
      if (typeof parameter === 'string') this.#length += parameter.length;
    }
    if (this.#parameters.length >= PIECE_ROWS * row.length || this.#length >= PIECE_LENGTH) this.#cut();
  }

  #cut(): void {
    if (this.#parameters.length > 0) this.#texts.push(JSON.stringify(this.#parameters));
    this.#parameters = [];
    this.#length = 0;
  }

  end(): Piece[] {
    this.#cut();
    const [statement, name] = [this.#statement, this.#name];
    return this.#texts.map((parameters, i, { length }) => ({ statement, name, at: i / length, parameters }));
  }
}

function entryPieces({ name, keys, values, details }: EntryWrites): Piece[] {
  const remove = new Pieces('remove', name);
  const put = new Pieces(details ? 'put' : 'putPlain', name);
  for (const i of nearKeyOrder(keys)) {
    const value = values[i] ?? null;
    if (value === null) remove.add(keys[i]!, details?.subkeys[i] ?? '');
    else if (!details) put.add(keys[i]!, value);
    else {
      const { subkeys, shown, starts, ends } = details;
      put.add(keys[i]!, subkeys[i]!, value, shown[i] ?? null, starts[i] ?? null, ends[i] ?? null);
    }
  }
  return [...remove.end(), ...put.end()];
}

function timerPieces({ name, clock, set, deleted }: TimerWrites): Piece[] {
  const remove = new Pieces('removeTimer', name);
  const put = new Pieces('putTimer', name);
  for (const { time, phase, key, id } of deleted) remove.add(CLOCK_IDS[clock], time, phase, key, id);
  for (const { time, phase, key, id, value } of set.toSorted((a, b) => a.time - b.time)) {
    put.add(CLOCK_IDS[clock], time, phase, key, id, hashText(key), value);
  }
  return [...remove.end(), ...put.end()];
}

/** Runs in the task's own thread, so that the committer has only to bind. */
export function toBulk(entries: readonly EntryWrites[], timers: readonly TimerWrites[]): Bulk {
  return [...entries.flatMap(entryPieces), ...timers.flatMap(timerPieces)];
}

/** Each task's keys are spread over the whole table, so their pieces go side by side, and a page is written once. */
export function writeBulk(file: Connection, bulks: readonly Bulk[], idOf: (name: string) => number): void {
  for (const piece of bulks.flat().sort((a, b) => a.at - b.at)) {
    const { width, text } = STATEMENTS[piece.statement];
    const parameters = JSON.parse(piece.parameters) as Parameter[];
    let at = 0;
    for (const rows of [GROUP_ROWS, 1]) {
      const size = rows * width;
      if (at + size > parameters.length) continue;
      const prepared = file.sql(text(idOf(piece.name), rows));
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
  bytesMax: number,
): (Stored | null)[] | undefined {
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
    .iterate(JSON.stringify(Array.from(order, (i) => (plain ? keys[i] : [keys[i], subkeys[i]]))));
  const values = new Array<Stored | null>(keys.length).fill(null);
  let at = 0;
  for (const value of found) {
    if ((bytesMax -= lengthOf(value)) < 0) return undefined;
    values[order[at++]!] = value;
  }
  return values;
}
