// The publication says which changes the server sends.
import type { Database } from '../../../io/postgres/database.ts';
import { quoteName } from '../../../io/postgres/sql.ts';
import type { Table } from './catalog.ts';
import type { Sql, Subject } from './subject.ts';

export interface Publication {
  readonly oid: number;
  /** The transaction that last altered it. */
  readonly altered: string;
  readonly sql: string;
  readonly everyOperation: boolean;
  readonly viaRoot: boolean;
  /** The tables whose changes it sends. */
  readonly tables: readonly number[];
  readonly listings: readonly Listing[];
}

/** A row of the catalog that puts a table into a publication, by its name or by its schema. */
interface Listing {
  readonly oid: number;
  readonly table: number;
  /** Whether it has a row filter or a column list. */
  readonly narrows: boolean;
}

/** Columns that older servers lack are read through JSON. */
const publicationText = (version: number): string => `
  SELECT to_json(described) AS json FROM (
    SELECT p.oid::int8, p.xmin::text AS altered, quote_ident(pubname) AS sql, pubviaroot AS "viaRoot",
      pubinsert AND pubupdate AND pubdelete AND pubtruncate AS "everyOperation",
      ARRAY(SELECT relid::int8 FROM pg_get_publication_tables(pubname::text)) AS tables,
      ARRAY(SELECT to_json(listing) FROM (
        SELECT r.oid::int8, prrelid::int8 AS "table",
          coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL AS narrows
        FROM pg_publication_rel r WHERE prpubid = p.oid
        ${
          version < 15
            ? ''
            : `UNION ALL SELECT n.oid::int8, c.oid::int8, false FROM pg_publication_namespace n
               JOIN pg_class c ON relnamespace = pnnspid AND relkind IN ('r', 'p') WHERE pnpubid = p.oid`
        }) listing ORDER BY oid) AS listings
    FROM pg_publication p WHERE pubname = $1) described`;

export async function findPublication(
  sql: Sql,
  version: number,
  name: string,
): Promise<Publication | undefined> {
  const [row] = await sql.query<{ json: string }>(publicationText(version), [name]);
  return row && (JSON.parse(row.json) as Publication);
}

export function listingsOf({ listings }: Publication, { parts, parents }: Table): Listing[] {
  const oids = new Set([...parents, ...parts.map(({ oid }) => oid)]);
  return listings.filter(({ table }) => oids.has(table));
}

/** Why it would not send every change of the tables, and how to put that right. */
export function flawOf(publication: Publication, tables: readonly Table[]): [string, string] | undefined {
  const what = `the publication ${publication.sql}`;
  const alter = `Run: ALTER PUBLICATION ${publication.sql}`;
  if (!publication.everyOperation) {
    return [
      `${what} leaves out some operations.`,
      `${alter} SET (publish = 'insert, update, delete, truncate')`,
    ];
  }
  const sent = new Set(publication.tables);
  for (const table of tables) {
    if (publication.viaRoot && (table.kind === 'p' || table.parents.length > 0)) {
      return [
        `${what} would hide a TRUNCATE of a partition of ${table.sql}.`,
        `${alter} SET (publish_via_partition_root = false)`,
      ];
    }
    if (table.parts.some(({ oid, kind }) => kind !== 'p' && !sent.has(oid))) {
      return [`${what} lacks ${table.sql}.`, `${alter} ADD TABLE ${table.sql}`];
    }
    if (listingsOf(publication, table).some(({ narrows }) => narrows)) {
      return [`${what} has a row filter or a column list for ${table.sql}.`, 'Remove that, or name another.'];
    }
  }
  return undefined;
}

export async function checkMayPublish(sql: Sql, subject: Subject, tables: readonly Table[]): Promise<void> {
  const [{ may }] = (await sql.query(
    `SELECT has_database_privilege(current_database(), 'CREATE') AS may`,
  )) as [{ may: boolean }];
  if (may && tables.every(({ owned }) => owned)) return;
  const name = subject.options.publication ?? 'leister';
  subject.refuse(
    'to make a publication, this user must own the tables and have CREATE on the database. Or have their owner ' +
      `run ${createText(name, tables)}, and give the option publication: ${JSON.stringify(name)}.`,
  );
}

const createText = (name: string, tables: readonly Table[]): string =>
  `CREATE PUBLICATION ${quoteName(name, 'a publication')} FOR TABLE ${tables.map(({ sql }) => sql).join(', ')}`;

/** Only for tables that were found fit: the server refuses to update a published table without a replica identity. */
export function makePublication(
  db: Database,
  version: number,
  name: string,
  tables: readonly Table[],
  replaces: boolean,
): Promise<void> {
  // From version 18 it also refuses if the identity has a generated column that is not published.
  const settings = version < 18 ? '' : ' WITH (publish_generated_columns = stored)';
  return db.transaction(async (session) => {
    if (replaces) await session.query(`DROP PUBLICATION IF EXISTS ${quoteName(name, 'a publication')}`);
    await session.query(createText(name, tables) + settings);
  });
}
