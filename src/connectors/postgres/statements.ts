// The statements that write rows. Values reach them as JSON, in parameters.
import type { Comparison, Equality } from './equality.ts';
import type { ColumnKind } from './values.ts';

export interface Column {
  readonly name: string;
  /** Name and type as SQL, both written by the server. */
  readonly sql: string;
  readonly type: string;
  readonly kind: ColumnKind;
  /** An insert must give it: it takes no NULL and has no default. */
  readonly required: boolean;
}

export interface Table {
  /** Quoted, and `sql` with its schema. */
  readonly schema: string;
  readonly sql: string;
  readonly columns: ReadonlyMap<string, Column>;
  /** Both are empty without a key. */
  readonly key: readonly Column[];
  readonly equalities: readonly Equality[];
  readonly unlogged: boolean;
  /** No trigger, rule or foreign key can make the deletion of one row change another. */
  readonly isPlain: boolean;
}

/** Gives the SQL of a key column's value. */
type Side = (column: Column, index: number) => string;

const compared = (value: string, { as }: Comparison): string => `(${value}${as})`;

function sameKey({ key, equalities }: Table, left: Side, right: Side): string {
  const each = equalities.map((equality) =>
    equality
      .map((how, i) => `${compared(left(key[i]!, i), how)} ${how.equals} ${compared(right(key[i]!, i), how)}`)
      .join(' AND '),
  );
  return `(${each.join(' OR ')})`;
}

const inTarget: Side = ({ sql }) => `target.${sql}`;
const inGone: Side = (_, i) => `gone."${i}"`;

/** Reads deletions from a JSON array. Each has its key as the fields 0, 1 and so on, and how many rows it comes `after`. */
function deletionsText({ key }: Table, json: string): string {
  return `json_to_recordset(${json}) AS gone (${key.map(({ type }, i) => `"${i}" ${type}`)}, after integer)`;
}

/** Takes the deletions as $1. */
export function deleteText(table: Table): string {
  return `DELETE FROM ${table.sql} target USING ${deletionsText(table, '$1')} WHERE ${sameKey(table, inTarget, inGone)}`;
}

/** The last row of each key, which is spelt as in the first, since an update leaves a key as it is. */
function lastOfEach(from: string, fields: string[], keyFields: string[], equality: Equality): string {
  const keys = equality.map((how, i) => compared(`given.${keyFields[i]}`, how));
  const order = equality.map(({ less }, i) => `${keys[i]} USING ${less}`);
  const values = fields.map((field) =>
    equality[keyFields.indexOf(field)]?.isLoose
      ? `first_value(${field}) OVER (PARTITION BY ${keys} ORDER BY ${order}, ordinality) AS ${field}`
      : field,
  );
  return `(SELECT DISTINCT ON (${keys}) ${values}, ordinality FROM ${from} ORDER BY ${order}, ordinality DESC)`;
}

/**
 * Takes the rows as $1: a JSON array of objects whose fields are named 0, 1 and so on. If it `hasDeletions` they are
 * $2, and it leaves out the rows that one of them follows.
 */
export function insertText(table: Table, columns: readonly Column[], hasDeletions = false): string {
  const { key, equalities } = table;
  const fieldOf = (column: Column): string => `"${columns.indexOf(column)}"`;
  const fields = columns.map(fieldOf);
  // This applies a type's length as an assignment does. A cast would cut a long text without a word.
  const rows = `ROWS FROM (json_to_recordset($1) AS (${columns.map(({ type }, i) => `${fields[i]} ${type}`)}))
    WITH ORDINALITY given`;
  const insert = `INSERT INTO ${table.sql} (${columns.map(({ sql }) => sql)}) SELECT ${fields} FROM`;
  if (key.length === 0) return `${insert} ${rows} ORDER BY ordinality`;
  const others = columns.filter((column) => !key.includes(column));
  // Only the server knows which keys are equal.
  const isDeleted = sameKey(table, inGone, (column) => `given.${fieldOf(column)}`);
  const kept = hasDeletions
    ? `WHERE NOT EXISTS (SELECT FROM ${deletionsText(table, '$2')} WHERE ${isDeleted} AND after >= ordinality)`
    : '';
  // One statement may not change a row twice, so only the last row of each key is written.
  const last = equalities.reduce(
    (from, equality, i) => lastOfEach(i > 0 ? `${from} given` : from, fields, key.map(fieldOf), equality),
    `${rows} ${kept}`,
  );
  const upsert = `ORDER BY ordinality ON CONFLICT (${key.map(({ sql }) => sql)})
    ${others.length > 0 ? `DO UPDATE SET ${others.map(({ sql }) => `${sql} = excluded.${sql}`)}` : 'DO NOTHING'}`;
  const isWhole = [...table.columns.values()].every((column) => !column.required || columns.includes(column));
  if (isWhole) return `${insert} ${last} last ${upsert}`;
  // The server checks NOT NULL before it looks for a conflict, so rows that exist must not reach the insert.
  const matches = sameKey(table, inTarget, (column) => `last.${fieldOf(column)}`);
  const found =
    others.length > 0
      ? `UPDATE ${table.sql} target SET ${others.map((column) => `${column.sql} = last.${fieldOf(column)}`)}
         FROM last WHERE ${matches} RETURNING last.ordinality`
      : `SELECT last.ordinality FROM last JOIN ${table.sql} target ON ${matches}`;
  return `WITH last AS ${last}, found AS (${found})
    ${insert} last WHERE ordinality NOT IN (SELECT ordinality FROM found) ${upsert}`;
}
