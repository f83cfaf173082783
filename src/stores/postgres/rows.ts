// From the contract's records to the tables' rows, and back. Text that may hold NUL or a lone surrogate, which
// PostgreSQL cannot, is stored as JSON.
import { createHash } from 'node:crypto';
import { hashText } from '../../base/key.ts';
import type { SnapshotRows } from '../../contracts/snapshot.ts';
import type { Declared, PartitionRecord, Stored, StoredTimer } from '../../contracts/store.ts';
import { partitionId } from '../../contracts/stored.ts';
import type { Parameters } from '../../io/postgres/sql.ts';

/** An index entry takes at most 2,704 bytes, and this many code points at most 1,024. Part of the format. */
const INDEXED_MAX = 256;

const digestOf = (text: string): string => createHash('sha256').update(text).digest('base64');

export const partitionDigest = (record: Pick<PartitionRecord, 'source' | 'partition'>): string =>
  digestOf(partitionId(record));

/** What stands for a key in the index. No JSON text starts with `#`. */
export const indexedKey = (key: string): string => (key.length <= INDEXED_MAX ? key : `#${digestOf(key)}`);

/** A text's start, which sorts as the text does but for ties. */
export function startOf(text: string): string {
  if (text.length <= INDEXED_MAX) return text;
  return Array.from(text.slice(0, 2 * INDEXED_MAX))
    .slice(0, INDEXED_MAX)
    .join('');
}

/** Tells apart the texts that have one start. */
export const restOf = (text: string): string => (startOf(text) === text ? '' : digestOf(text));

/** Sorts as (key, id) does, because a key holds no control character. */
export const placeOf = ({ key, id }: StoredTimer): string => `${key}\n${id}`;

export const fromText = (text: string): Stored => (/^[-\d]/.test(text) ? Number(text) : text);

export type Table = keyof SnapshotRows;
type Column<Row> = readonly [type: string, value: (row: Row) => unknown];
type Raw = Record<string, unknown>;

/** A staged entry without a value is a deletion. What is staged has no txid, id or lineage yet. */
export interface Rows extends Pick<SnapshotRows, 'timers' | 'checkpoints'> {
  entries: Omit<SnapshotRows['entries'], 'value'> & { value: Stored | null };
  partitions: Later<SnapshotRows['partitions'], 'txid'>;
  outbox: Later<SnapshotRows['outbox'], 'txid' | 'lineage'> & { part?: number };
  letters: Later<SnapshotRows['letters'], 'txid' | 'id'>;
}
type Later<T, Field extends keyof T> = Omit<T, Field> & Partial<Pick<T, Field>>;

interface Layout<Row> {
  readonly table: string;
  /** In the table's order. Where it starts with `name_id`, the first gives the name. */
  readonly columns: readonly Column<Row>[];
  readonly named?: boolean;
  /** Sorts the rows to be written. The columns are `c0`, `c1` and so on. */
  readonly order?: string;
  /** The select list that `parse` takes. */
  readonly select: string;
  /** The selected fields that are not as the contract has them. */
  readonly parse: Readonly<Record<string, (text: string) => unknown>>;
}

const json = JSON.stringify;

export const LAYOUTS: { readonly [T in Table]: Layout<Rows[T]> } = {
  entries: {
    table: 'entries',
    named: true,
    // The commit then walks the index in order. Tasks stage side by side, so sorting costs less there.
    order: 'ORDER BY c1 COLLATE "C", c2 COLLATE "C"',
    columns: [
      ['text', (row) => row.name],
      ['text', (row) => indexedKey(row.key)],
      ['text', (row) => startOf(row.subkey)],
      ['text', (row) => restOf(row.subkey)],
      ['text', (row) => (row.key.length <= INDEXED_MAX ? null : row.key)],
      ['text', (row) => (startOf(row.subkey) === row.subkey ? null : row.subkey)],
      ['text', (row) => row.value],
      ['text', (row) => row.shown],
      ['numeric', (row) => row.start],
      ['numeric', (row) => row.end],
    ],
    select: `name, coalesce(long_key, key) AS key, coalesce(long_subkey, subkey) AS subkey, value, shown,
      window_start AS start, window_end AS "end"`,
    parse: { value: fromText, shown: fromText },
  },
  timers: {
    table: 'timers',
    named: true,
    columns: [
      ['text', (row) => row.name],
      ['text', (row) => row.clock],
      ['numeric', (row) => row.time],
      ['smallint', (row) => row.phase],
      ['text', (row) => startOf(placeOf(row))],
      ['text', (row) => restOf(placeOf(row))],
      ['text', (row) => row.key],
      ['text', (row) => row.id],
      ['integer', (row) => hashText(row.key)],
      ['text', (row) => row.value],
    ],
    select: 'name, clock, time, phase, key, timers.id, value',
    parse: {},
  },
  partitions: {
    table: 'partitions',
    columns: [
      ['text', partitionDigest],
      ['text', (row) => row.source],
      ['text', (row) => json(row.partition)],
      ['text', (row) => json(row.label)],
      ['text', (row) => row.position],
      ['bigint', (row) => row.rows],
      ['numeric', (row) => row.activeMs],
      ['text', (row) => json(row.times)],
      ['bigint', (row) => row.txid],
    ],
    select: 'source, partition, label, position, rows, active_ms AS "activeMs", times, txid',
    parse: { partition: JSON.parse, label: JSON.parse, times: JSON.parse },
  },
  outbox: {
    table: 'outbox',
    columns: [
      ['text', (row) => row.sink],
      ['bigint', (row) => row.txid],
      ['bigint', (row) => row.part],
      ['text', (row) => row.lineage],
      ['text', (row) => row.rows],
    ],
    select: 'sink, txid, lineage, rows',
    parse: {},
  },
  letters: {
    table: 'dead_letters',
    columns: [
      ['bigint', (row) => row.id],
      ['bigint', (row) => row.txid],
      ['text', (row) => row.reason],
      ['text', (row) => json(row.origin)],
      ['text', (row) => json(row.cause)],
      ['text', (row) => json(row.operator)],
      ['text', (row) => row.row],
      ['text', (row) => row.retry],
    ],
    select: 'id, txid, reason, origin, cause, operator, "row", retry',
    parse: { origin: JSON.parse, cause: JSON.parse, operator: JSON.parse },
  },
  checkpoints: {
    table: 'checkpoints',
    columns: [
      ['bigint', (row) => row.txid],
      ['numeric', (row) => row.timeMs],
      ['bigint', (row) => row.rows],
      ['bigint', (row) => row.deadLetters],
      ['numeric', (row) => row.watermark],
      ['text', (row) => json(row.positions)],
    ],
    select: 'txid, time_ms AS "timeMs", rows, dead_letters AS "deadLetters", watermark, positions',
    parse: { positions: JSON.parse },
  },
};

/** A query whose one column has these rows as values of the table's row type, in its `order` or else in theirs. */
export function selectRows<T extends Table>(
  s: string,
  kind: T,
  rows: readonly Rows[T][],
  parameters: Parameters,
): string {
  const { table, columns, named, order = '' }: Layout<Rows[T]> = LAYOUTS[kind];
  const arrays = columns.map(([type, value]) => {
    const values = rows.map(value);
    // `unnest` pads a short array with NULL.
    return parameters.array(values.every((one) => one === null || one === undefined) ? [] : values, type);
  });
  const fields = columns.map((_, i) => `c${i}`);
  const first = named ? nameIdOf(s, 'c0', rows.map(columns[0]![1]), parameters) : 'c0';
  // In a select list the arrays are read in step. In FROM, each would first be copied to a temporary table.
  return `SELECT ROW(${[first, ...fields.slice(1)]})::${s}.${table} AS one
    FROM (SELECT ${arrays.map((array) => `unnest(${array})`)}) given (${fields}) ${order}`;
}

/** The id of the name in `column`, one of `names`. For a join, the planner would hash all the rows. */
function nameIdOf(s: string, column: string, names: readonly unknown[], parameters: Parameters): string {
  const distinct = parameters.add([...new Set(names)], 'text[]');
  return `(ARRAY(SELECT id FROM unnest(${distinct}) WITH ORDINALITY wanted (name, n)
    LEFT JOIN ${s}.names USING (name) ORDER BY n))[array_position(${distinct}, ${column})]`;
}

/** Takes rows that were read with the table's `select`. */
export function parseRows<T extends Table>(kind: T, rows: Raw[]): SnapshotRows[T][] {
  for (const [field, parse] of Object.entries(LAYOUTS[kind].parse)) {
    for (const row of rows) if (row[field] !== null) row[field] = parse(row[field] as string);
  }
  return rows as unknown[] as SnapshotRows[T][];
}

export type NameRow = { name: string; kind: string; shape: string; mark: string | null };

export const shapeOf = ({ detail, fields }: Declared): string => json({ detail, fields });

export const parseName = ({ name, kind, shape }: NameRow): Declared => ({ name, kind, ...JSON.parse(shape) });
