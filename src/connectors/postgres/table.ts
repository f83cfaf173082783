// The table that a sink writes to, as the server describes it.
import type { Database } from '../../io/postgres/database.ts';
import { PostgresError } from '../../io/postgres/errors.ts';
import { quoteName } from '../../io/postgres/sql.ts';
import type { Target } from '../sql-options.ts';
import { noColumn } from '../sql-rows.ts';
import { noTable, refuseTable } from '../sql-sink.ts';
import { collateText, equalitiesOf } from './equality.ts';
import { insertText, type Table } from './statements.ts';
import { Types, type TypeUse } from './types.ts';

interface Attribute extends TypeUse {
  readonly name: string;
  readonly sql: string;
  readonly collate: string;
  readonly notNull: boolean;
  readonly hasDefault: boolean;
}

export function quotedName({ table, schema }: Target): string {
  return (schema === undefined ? '' : `${quoteName(schema, 'a schema')}.`) + quoteName(table, 'a table');
}

/** Refuses a table that is missing, or that the user cannot write to in the way that is asked. */
export async function describeTable(db: Database, target: Target, sink: string): Promise<Table> {
  const { key = [] } = target;
  const name = quotedName(target);
  const badTable = (why: string): never => refuseTable(sink, name, db.where, why);
  const [found] = await db.query<
    Omit<Table, 'columns' | 'key' | 'equalities'> & { columns: string; lacks: string; role: string }
  >(
    `SELECT relnamespace::regnamespace::text AS schema, format('%s.%I', relnamespace::regnamespace, relname) AS sql,
       relpersistence = 'u' AS unlogged, quote_ident(current_user) AS role,
       relkind = 'r' AND NOT (relhastriggers OR relhasrules OR relhassubclass) AS "isPlain",
       array_to_string(ARRAY(
         SELECT need FROM unnest($2::text[]) need WHERE NOT CASE need WHEN 'DELETE' THEN has_table_privilege(pg_class.oid, need)
           ELSE has_any_column_privilege(pg_class.oid, need) END), ', ') AS lacks,
       (SELECT coalesce(json_agg(json_build_object(
          'name', attname, 'sql', quote_ident(attname), 'type', format_type(atttypid, atttypmod),
          'oid', atttypid::text, 'collate', ${collateText('attcollation')}, 'notNull', attnotnull,
          'hasDefault', atthasdef OR attidentity <> '' OR typdefault IS NOT NULL
        ) ORDER BY attnum), '[]')
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped) AS columns
     FROM pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p', 'v')`,
    [
      name,
      key.length > 0 ? ['INSERT', 'SELECT', 'UPDATE', ...(target.deleted ? ['DELETE'] : [])] : ['INSERT'],
    ],
  );
  if (!found) return badTable(noTable(target.table));
  if (found.lacks) badTable(`permission denied. Run: GRANT ${found.lacks} ON ${found.sql} TO ${found.role}`);
  const attributes = JSON.parse(found.columns) as Attribute[];
  const types = await Types.of(db, attributes);
  const columns = new Map(
    attributes.map((attribute) => {
      const base = types.baseOf(attribute);
      const required = (attribute.notNull || base.notNull) && !attribute.hasDefault;
      return [attribute.name, { ...attribute, base: base.sql, kind: types.kindOf(attribute), required }];
    }),
  );
  const keys = key.map((part) => columns.get(part) ?? badTable(noColumn(columns, part)));
  if (key.length === 0) return { ...found, columns, key: [], equalities: [] };
  try {
    const table = { ...found, columns, key: keys, equalities: await equalitiesOf(db, found.sql, keys) };
    await db.query(`EXPLAIN ${insertText(table, keys)}`, ['[]']);
    return table;
  } catch (error) {
    if (!(error instanceof PostgresError)) throw error;
    const list = keys.map(({ sql }) => sql).join(', ');
    return badTable(
      error.sqlState === '42P10'
        ? `an upsert needs a unique index on its key. Run: CREATE UNIQUE INDEX ON ${found.sql} (${list})`
        : `${error.said}.`,
    );
  }
}
