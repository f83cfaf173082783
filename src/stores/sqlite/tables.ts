// The tables beside the trees. A row's checksum shows a change in it, and the table's total in the head a lost row.
import { total } from '../../base/total.ts';
import type { Shape } from '../../contracts/operator.ts';
import type { SnapshotRows } from '../../contracts/snapshot.ts';
import type { Checkpoint, OutboxPart, StoredLetter } from '../../contracts/store.ts';
import { checkedRow, insertRow, type Layout } from './checked-rows.ts';
import type { Connection } from './connection.ts';
import { corrupt } from './errors.ts';
import { addToTotal, checkTotal, dropTotal, TOTAL } from './head.ts';

export class Table<Row> {
  readonly #layout: Layout<Row>;

  constructor(layout: Layout<Row>) {
    this.#layout = layout;
  }

  /** Proves that SQL finds every row, by any index. It goes through the whole table. */
  audit(file: Connection): void {
    const { table, what } = this.#layout;
    if (file.value(`PRAGMA integrity_check(${table})`) !== 'ok')
      throw corrupt(file.path, `the pages of ${what} do not fit together`);
    checkTotal(file, table, file.value<number>(`SELECT ${TOTAL} FROM ${table}`)!, what);
  }

  /** A connection's first call audits the table. `clause` follows its name. */
  *iterate(file: Connection, clause = '', ...parameters: unknown[]): Generator<Row, void, void> {
    const { table } = this.#layout;
    if (!file.audited.has(table)) this.audit(file);
    file.audited.add(table);
    for (const row of file.raw(`SELECT * FROM ${table} ${clause}`).iterate(...parameters))
      yield checkedRow(file, this.#layout, row);
  }

  select(file: Connection, clause = '', ...parameters: unknown[]): Row[] {
    return [...this.iterate(file, clause, ...parameters)];
  }

  /** For a small table. The rows are shared, and must not be changed. */
  all(file: Connection): readonly Row[] {
    const { table, what } = this.#layout;
    return file.remember(table, () => {
      const rows = file.raw(`SELECT * FROM ${table}`).all();
      const checked = rows.map((row) => checkedRow(file, this.#layout, row));
      checkTotal(
        file,
        table,
        total(rows, ([sum]) => sum as number),
        what,
      );
      return checked;
    });
  }

  /** Gives the row's checksum. */
  insert(file: Connection, row: Row): number {
    file.forget(this.#layout.table);
    const sum = insertRow(file, this.#layout, row);
    addToTotal(file, this.#layout.table, sum);
    return sum;
  }

  /** Says how many rows it removed. */
  remove(file: Connection, where: string, ...parameters: unknown[]): number {
    const { table } = this.#layout;
    const [count, sum] = file
      .raw<[number, number]>(`SELECT count(*), ${TOTAL} FROM ${table} WHERE ${where}`)
      .get(...parameters)!;
    if (count === 0) return 0;
    file.forget(table);
    addToTotal(file, table, -sum);
    return file.sql(`DELETE FROM ${table} WHERE ${where}`).run(...parameters).changes;
  }

  /** Mends a damaged table too. Says how many rows it removed. */
  clear(file: Connection): number {
    const { table } = this.#layout;
    file.forget(table);
    dropTotal(file, table);
    return file.sql(`DELETE FROM ${table}`).run().changes;
  }

  replace(file: Connection, row: Row, where: string, ...parameters: unknown[]): void {
    this.remove(file, where, ...parameters);
    this.insert(file, row);
  }
}

export interface Name extends Omit<Shape, 'fields'> {
  readonly id: number;
  readonly name: string;
  readonly fields?: Shape['fields'] | null;
  readonly mark: string | null;
}

export const NAMES: Table<Name> = new Table({
  table: 'names',
  what: 'the list of names',
  fields: ['id', 'name', 'kind', 'detail', 'fields', 'mark'],
  json: ['fields'],
});

/** Sorted changes to a tree. It has those from `first` up to `end`, and hides what a lower rank has at a place. */
export interface Run {
  readonly id: number;
  readonly tree: number;
  readonly rank: number;
  readonly first: string;
  readonly end: string;
  readonly weight: number;
  /** The layer that its lines are being moved to. */
  readonly target: number | null;
}

export const RUNS: Table<Run> = new Table({
  table: 'runs',
  what: 'the list of runs',
  fields: ['id', 'tree', 'rank', 'first', 'end', 'weight', 'target'],
});

export const PARTITIONS: Table<SnapshotRows['partitions']> = new Table({
  table: 'partitions',
  what: "the sources' positions",
  fields: ['source', 'partition', 'label', 'position', 'rows', 'activeMs', 'times', 'txid'],
  // A lone surrogate in an id must stay what it is.
  json: ['partition', 'times'],
});

export const OUTBOX: Table<SnapshotRows['outbox'] & { readonly id: number }> = new Table({
  table: 'outbox',
  what: 'the undelivered rows',
  fields: ['id', 'sink', 'txid', 'lineage', 'rows'],
  utf8: 'rows',
});

export const LETTERS: Table<StoredLetter> = new Table({
  table: 'dead_letters',
  what: 'the dead letters',
  fields: ['id', 'txid', 'reason', 'origin', 'cause', 'operator', 'row', 'retry'],
});

export const CHECKPOINTS: Table<Checkpoint> = new Table({
  table: 'checkpoints',
  what: 'the history of commits',
  fields: ['txid', 'timeMs', 'rows', 'deadLetters', 'watermark', 'positions'],
  json: ['positions'],
});

export const TABLES: readonly Pick<Table<unknown>, 'audit' | 'iterate'>[] = [
  NAMES,
  RUNS,
  PARTITIONS,
  OUTBOX,
  LETTERS,
  CHECKPOINTS,
];

/** Rows are found by their sink, so each must be known to have the right one before any is looked for. */
export function auditOutbox(file: Connection): void {
  if (file.audited.has('sinks')) return;
  for (const row of OUTBOX.iterate(file)) void row;
  file.audited.add('sinks');
}

/** A short outbox is quicker without an index. In a long one, each sink would go through the others' backlogs. */
const INDEXED_PARTS = 256;

export function addToOutbox(
  file: Connection,
  part: OutboxPart & Omit<SnapshotRows['outbox'], 'rows'>,
): { id: number; sum: number } {
  const id = file.value<number>('SELECT coalesce(max(id), 0) + 1 FROM outbox')!;
  if (id % INDEXED_PARTS === 0)
    file.db.exec('CREATE INDEX IF NOT EXISTS outbox_by_sink ON outbox (sink, txid)');
  return { id, sum: OUTBOX.insert(file, { ...(part as SnapshotRows['outbox']), id }) };
}
