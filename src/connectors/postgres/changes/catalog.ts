// What the server's catalog says of a table now.
import type { ColumnMarks, PartMarks } from './position.ts';
import type { Sql } from './subject.ts';

export interface Column extends ColumnMarks {
  /** Its type, or the one under its domain. */
  readonly base: number;
  /** Whether a value can be long enough to be stored out of line. */
  readonly long: boolean;
}

export interface Part extends PartMarks {
  readonly sql: string;
  readonly kind: string;
  readonly logged: boolean;
  readonly identity: 'key' | 'full' | 'other';
  readonly hasToast: boolean;
  /** Whether it cannot have brought rows into its parent: it was created as a partition, or is empty. */
  readonly fresh: boolean;
}

export interface Table {
  /** As the user gave it. */
  readonly name: string;
  readonly oid: number;
  /** Its quoted name, with its schema. */
  readonly sql: string;
  readonly kind: string;
  readonly constraint: number;
  readonly key: readonly string[];
  readonly deferrable: boolean;
  /** Without the generated ones, which the log lacks. */
  readonly columns: readonly Column[];
  readonly generated: readonly { readonly name: string; readonly virtual: boolean }[];
  readonly parts: readonly Part[];
  /** The partitioned tables above it. */
  readonly parents: readonly number[];
  readonly inherited: boolean;
  readonly labels: readonly string[];
  /** The types within its columns. */
  readonly types: readonly number[];
  /** The relations that hold the fields of its composite types. */
  readonly composites: readonly number[];
  readonly readable: boolean;
  readonly hidesRows: boolean;
  readonly owned: boolean;
}

const sqlName = (table: string): string =>
  `format('%s.%I', ${table}.relnamespace::regnamespace, ${table}.relname)`;

/** ALTER COLUMN TYPE makes a default anew. That is the better stamp, since VACUUM FULL may touch such a column's row. */
const COLUMNS = `
  SELECT a.attname AS name, a.attnum AS number, a.atttypid::int8 AS type, base.oid::int8 AS base,
    coalesce('default ' || d.oid, a.xmin::text) AS stamp,
    -- The server keeps a value of up to 24 bytes in its row.
    base.typstorage <> 'p' AND NOT (a.atttypmod >= 0 AND CASE
      WHEN a.atttypid = 'numeric'::regtype THEN (a.atttypmod - 4) >> 16 <= 24
      ELSE a.atttypid IN ('varchar'::regtype, 'bpchar'::regtype) AND a.atttypmod - 4 <= 5 END) AS long
  FROM pg_attribute a
  LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum),
  LATERAL (
    WITH RECURSIVE under AS (
      SELECT oid, typbasetype, typstorage FROM pg_type WHERE oid = a.atttypid
      UNION ALL SELECT t.oid, t.typbasetype, t.typstorage FROM pg_type t JOIN under ON t.oid = under.typbasetype)
    SELECT * FROM under WHERE typbasetype = 0) base
  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''`;

/** ATTACH PARTITION updates the row of each column, so one that is as old as that of a system column rules it out. */
const PARTS = `
  SELECT p.oid::int8, p.relfilenode::int8 AS file, ${sqlName('p')} AS sql, p.relkind AS kind,
    coalesce((SELECT xmin::text FROM pg_inherits WHERE inhrelid = p.oid AND p.oid <> c.oid), '') AS link,
    p.relpersistence = 'p' AS logged, p.reltoastrelid <> 0 AS "hasToast",
    CASE WHEN p.relreplident = 'f' THEN 'full'
      WHEN p.relreplident = 'd' OR EXISTS (SELECT FROM pg_index WHERE indrelid = p.oid AND indisprimary AND indisreplident)
      THEN 'key' ELSE 'other' END AS identity,
    CASE WHEN p.oid = c.oid OR EXISTS (
        SELECT FROM pg_attribute own, pg_attribute system
        WHERE own.attrelid = p.oid AND own.attnum > 0 AND NOT own.attisdropped
          AND system.attrelid = p.oid AND system.attnum = -1 AND own.xmin = system.xmin AND own.cmin = system.cmin)
      THEN true ELSE p.relkind = 'r' AND pg_relation_size(p.oid) = 0 END AS fresh
  FROM pg_class p WHERE p.oid IN (
    WITH RECURSIVE tree(oid) AS (
      SELECT c.oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid WHERE c.relkind = 'p')
    SELECT oid FROM tree)`;

const TYPES = `
  WITH RECURSIVE within(oid) AS (
    SELECT c.reltype
    UNION SELECT inside.oid FROM within JOIN pg_type t USING (oid), LATERAL (
      VALUES (t.typbasetype), (t.typelem)
      UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) inside(oid))
  SELECT array_agg(oid) AS oids FROM within WHERE oid NOT IN (0, c.reltype)`;

const LABELS = `
  SELECT oid || ' ' || enumlabel FROM pg_enum WHERE enumtypid = ANY (types.oids)
  UNION ALL SELECT t.oid || ' ' || array_agg(attnum ORDER BY attnum)::text
  FROM pg_type t JOIN pg_attribute ON attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
  WHERE t.oid = ANY (types.oids) GROUP BY t.oid`;

const TABLES = `
  SELECT to_json(described) AS json FROM (
    SELECT given.name, c.oid::int8, ${sqlName('c')} AS sql, c.relkind AS kind,
      k.oid::int8 AS "constraint", k.condeferrable AS "deferrable",
      ARRAY(SELECT attname FROM unnest(k.conkey) WITH ORDINALITY AS part(number, place)
        JOIN pg_attribute ON attrelid = c.oid AND attnum = number ORDER BY place) AS key,
      ARRAY(SELECT to_json(one) FROM (${COLUMNS}) one ORDER BY number) AS columns,
      ARRAY(SELECT json_build_object('name', attname, 'virtual', attgenerated = 'v') FROM pg_attribute
        WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped ORDER BY attnum) AS generated,
      ARRAY(SELECT to_json(one) FROM (${PARTS}) one ORDER BY oid) AS parts,
      ARRAY(SELECT relid::oid::int8 FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid) AS parents,
      c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS inherited,
      ARRAY(${LABELS} ORDER BY 1) AS labels, coalesce(types.oids::int8[], '{}') AS types,
      ARRAY(SELECT typrelid::int8 FROM pg_type WHERE oid = ANY (types.oids) AND typrelid <> 0) AS composites,
      has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AS readable,
      row_security_active(c.oid) AS "hidesRows", pg_has_role(c.relowner, 'USAGE') AS owned
    FROM unnest($1::text[]) AS given(name)
    JOIN pg_class c ON right(given.name, length(c.relname)) = c.relname::text COLLATE "default" AND c.relkind NOT IN ('i', 'I')
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p',
    LATERAL (${TYPES}) types
    WHERE given.name = n.nspname || '.' || c.relname
      OR given.name = c.relname::text AND pg_table_is_visible(c.oid)) described`;

/** All that the names may mean. A name that has a dot can mean several tables. */
export async function findTables(sql: Sql, names: readonly string[]): Promise<Table[]> {
  const rows = await sql.query<{ json: string }>(TABLES, [names]);
  return rows.map(({ json }) => JSON.parse(json) as Table);
}
