// The server compares values by their type, and a join of tables compares keys as they are given.
import type { Table } from './catalog.ts';
import type { Sql, Subject } from './subject.ts';

/** Values are alike where their `form` is. It is null where equal values may differ, or are given as text only in a key. */
const COLUMN = `
  SELECT format('%s.%I (%s)', attrelid::regclass, attname, format_type(atttypid, atttypmod)) AS said,
    CASE WHEN NOT coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true) THEN NULL
      WHEN base IN ('int2', 'int4', 'int8') THEN 'integer'
      WHEN base IN ('text', 'varchar') THEN 'text'
      WHEN base IN ('numeric', 'bpchar') THEN base || ' ' || nullif(greatest(atttypmod, typtypmod), -1)
      WHEN base NOT IN ('citext', 'date', 'timestamp', 'timestamptz', 'interval', 'bytea', 'jsonb') THEN base END AS form
  FROM pg_attribute JOIN pg_type own ON own.oid = atttypid,
    LATERAL (SELECT typname::text AS base FROM pg_type WHERE oid = coalesce(nullif(own.typbasetype, 0), own.oid)) under`;

const UNLIKE = `
  SELECT child.said AS child, parent.said AS parent
  FROM pg_constraint, unnest(conkey, confkey) AS pair(from_number, to_number),
    LATERAL (${COLUMN} WHERE attrelid = conrelid AND attnum = from_number) child,
    LATERAL (${COLUMN} WHERE attrelid = confrelid AND attnum = to_number) parent
  WHERE contype = 'f' AND conrelid = ANY ($1::oid[]) AND confrelid = ANY ($1::oid[])
    AND (child.form = parent.form) IS NOT TRUE`;

/** Warns of each foreign key whose rows a join may fail to pair. */
export async function warnOfForeignKeys(sql: Sql, subject: Subject, tables: readonly Table[]): Promise<void> {
  const oids = tables.map(({ oid }) => oid);
  for (const { child, parent } of await sql.query<{ child: string; parent: string }>(UNLIKE, [oids])) {
    subject.notice(
      `WARNING: ${child} refers to ${parent}. Values that the server finds equal may be different keys in a join, ` +
        'as 1 and 1.0 are. Bring both to one form, in groupBy and in on.',
    );
  }
}
