// The table that a sink writes to, as the server describes it.
import { refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';
import type { Database } from '../../io/postgres/database.ts';
import { PostgresError } from '../../io/postgres/errors.ts';
import { quoteName } from '../../io/postgres/sql.ts';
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
  readonly unlogged: boolean;
  /** No trigger, rule or foreign key can make the deletion of one row change another. */
  readonly isPlain: boolean;
}

export interface Target {
  readonly table: string;
  readonly schema?: string;
  readonly key?: readonly string[];
  /** Only its presence counts. */
  readonly deleted?: unknown;
}

export function quotedName({ table, schema }: Target): string {
  return (schema === undefined ? '' : `${quoteName(schema, 'a schema')}.`) + quoteName(table, 'a table');
}

/** Refuses a table that is missing, or that the user cannot write to in the way that is asked. */
export async function describeTable(db: Database, target: Target, sink: string): Promise<Table> {
  const { key = [] } = target;
  const name = quotedName(target);
  const badTable = (why: string): never =>
    refuse('BAD_TABLE', `The sink "${sink}" cannot write to ${name} at ${db.where}: ${why}`);
  const [found] = await db.query<Omit<Table, 'columns'> & { columns: string; lacks: string; role: string }>(
    `SELECT relnamespace::regnamespace::text AS schema, format('%s.%I', relnamespace::regnamespace, relname) AS sql,
       relpersistence = 'u' AS unlogged, quote_ident(current_user) AS role,
       relkind = 'r' AND NOT (relhastriggers OR relhasrules OR relhassubclass) AS "isPlain",
       array_to_string(ARRAY(
         SELECT need FROM unnest($2::text[]) need WHERE NOT CASE need WHEN 'DELETE' THEN has_table_privilege(pg_class.oid, need)
           ELSE has_any_column_privilege(pg_class.oid, need) END), ', ') AS lacks,
       (SELECT coalesce(json_agg(json_build_object(
          'name', attname, 'sql', quote_ident(attname), 'type', format_type(atttypid, atttypmod),
          'required', (attnotnull OR typnotnull) AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL,
          'kind', CASE WHEN base ~ '^jsonb?(..)?$' THEN 'json' WHEN base ~ '^timestamp with' THEN 'timestamp' ELSE 'other' END
        ) ORDER BY attnum), '[]')
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid,
          format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL) base
        WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped) AS columns
     FROM pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p', 'v')`,
    [
      name,
      key.length > 0 ? ['INSERT', 'SELECT', 'UPDATE', ...(target.deleted ? ['DELETE'] : [])] : ['INSERT'],
    ],
  );
  if (!found) {
    const dotted = target.table.includes('.')
      ? ` Give a schema apart, as { schema: 'shop', table: 'orders' }.`
      : '';
    return badTable(`there is no such table. Create it first. Names are case-sensitive.${dotted}`);
  }
  if (found.lacks) badTable(`permission denied. Run: GRANT ${found.lacks} ON ${found.sql} TO ${found.role}`);
  const columns = new Map((JSON.parse(found.columns) as Column[]).map((column) => [column.name, column]));
  const table = { ...found, columns };
  if (key.length === 0) return table;
  const keys = key.map((part) => columns.get(part) ?? badTable(noColumn(table, part)));
  const list = keys.map(({ sql }) => sql).join(', ');
  // Only the planner knows whether an index fits.
  await db.query(`EXPLAIN ${insertText(table, keys, key)}`, ['[]']).catch((error: unknown) => {
    if (!(error instanceof PostgresError)) throw error;
    badTable(
      error.sqlState === '42P10'
        ? `an upsert needs a unique index on its key. Run: CREATE UNIQUE INDEX ON ${table.sql} (${list})`
        : `${error.said}.`,
    );
  });
  return table;
}

export function noColumn({ columns }: Table, name: string): string {
  return `it has no column "${name}". ${offerNearest(name, columns.keys())}`;
}

/** Reads deletions from a JSON array. Each has its key as the fields 0, 1 and so on, and how many rows it comes `after`. */
function deletionsText(table: Table, key: readonly string[], json: string): string {
  const fields = key.map((name, i) => `"${i}" ${table.columns.get(name)!.type}`);
  return `json_to_recordset(${json}) AS gone (${fields}, after integer)`;
}

/** Takes the deletions as $1. */
export function deleteText(table: Table, key: readonly string[]): string {
  const matches = key.map((name, i) => `target.${table.columns.get(name)!.sql} = gone."${i}"`);
  return `DELETE FROM ${table.sql} target USING ${deletionsText(table, key, '$1')} WHERE ${matches.join(' AND ')}`;
}

/**
 * Takes the rows as $1: a JSON array of objects whose fields are named 0, 1 and so on. If it `hasDeletions` they are
 * $2, and it leaves out the rows that one of them follows.
 */
export function insertText(
  table: Table,
  columns: readonly Column[],
  key: readonly string[] = [],
  hasDeletions = false,
): string {
  const fields = columns.map((_, i) => `"${i}"`);
  // This applies a type's length as an assignment does. A cast would cut a long text without a word.
  const rows = `ROWS FROM (json_to_recordset($1) AS (${columns.map(({ type }, i) => `${fields[i]} ${type}`)}))
    WITH ORDINALITY given`;
  const insert = `INSERT INTO ${table.sql} (${columns.map(({ sql }) => sql)}) SELECT ${fields} FROM`;
  if (key.length === 0) return `${insert} ${rows} ORDER BY ordinality`;
  const isKey = ({ name }: Column): boolean => key.includes(name);
  const pairs = columns.map((column, i) => ({ ...column, field: fields[i]! }));
  const [keys, others] = [pairs.filter(isKey), pairs.filter((column) => !isKey(column))];
  const keyFields = keys.map(({ field }) => field);
  // Only the server knows which keys are equal.
  const isDeleted = keys
    .map(({ name, field }) => `gone."${key.indexOf(name)}" = given.${field}`)
    .join(' AND ');
  const kept = hasDeletions
    ? `WHERE NOT EXISTS (SELECT FROM ${deletionsText(table, key, '$2')} WHERE ${isDeleted} AND after >= ordinality)`
    : '';
  // One statement may not change a row twice, so only the last row of each key is written.
  const last = `(SELECT DISTINCT ON (${keyFields}) * FROM ${rows} ${kept} ORDER BY ${keyFields}, ordinality DESC)`;
  const upsert = `ORDER BY ordinality ON CONFLICT (${keys.map(({ sql }) => sql)})
    ${others.length > 0 ? `DO UPDATE SET ${others.map(({ sql }) => `${sql} = excluded.${sql}`)}` : 'DO NOTHING'}`;
  const isWhole = [...table.columns.values()].every((column) => !column.required || columns.includes(column));
  if (isWhole) return `${insert} ${last} last ${upsert}`;
  // The server checks NOT NULL before it looks for a conflict, so rows that exist must not reach the insert.
  const matches = keys.map(({ sql, field }) => `target.${sql} = last.${field}`).join(' AND ');
  const found =
    others.length > 0
      ? `UPDATE ${table.sql} target SET ${others.map(({ sql, field }) => `${sql} = last.${field}`)}
         FROM last WHERE ${matches} RETURNING last.ordinality`
      : `SELECT last.ordinality FROM last JOIN ${table.sql} target ON ${matches}`;
  return `WITH last AS ${last}, found AS (${found})
    ${insert} last WHERE ordinality NOT IN (SELECT ordinality FROM found) ${upsert}`;
}
