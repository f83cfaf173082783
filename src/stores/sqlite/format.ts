// Which format a file has, and how a new one starts.
import { statSync } from 'node:fs';
import { newerFormat } from '../rules.ts';
import type { Connection } from './connection.ts';
import { corrupt, notOurs } from './errors.ts';
import { createHead } from './head.ts';
import { APPLICATION_ID, createSchema, FORMAT, isSchemaWhole, PAGE_BYTES } from './schema.ts';

/** The file's format version, or 0 if it is empty. It only reads, so that a refused file is left as it was. */
export function formatOf({ db, path }: Connection): number {
  const { id, version, tables, isOfNewest } = db
    .prepare<[], { id: number; version: number; tables: number; isOfNewest: number }>(
      `SELECT application_id AS id, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables,
         EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'blocks_in_order') AS isOfNewest
       FROM pragma_application_id, pragma_user_version`,
    )
    .get()!;
  if (id === 0 && version === 0 && tables === 0) {
    // SQLite takes a file of one byte for an empty one.
    if (!db.memory && statSync(db.name).size === 1) throw notOurs(path, 'it has one byte, or is corrupt');
    return 0;
  }
  if (id !== APPLICATION_ID && !isOfNewest) throw notOurs(path, "it is another program's SQLite database");
  if (id === APPLICATION_ID && version > FORMAT)
    throw newerFormat(path, version, FORMAT, ' If no newer Leister has had it, its header is corrupt.');
  if (id !== APPLICATION_ID || version < (isOfNewest ? FORMAT : 1))
    throw corrupt(path, 'its header has changed');
  if (version === FORMAT && !isSchemaWhole(db)) throw corrupt(path, 'its schema has changed');
  return version;
}

/** Before the first write to a file. */
export function prepareForWrites({ db }: Connection): void {
  // It holds for a new file only.
  if (!db.memory) db.pragma(`page_size = ${PAGE_BYTES}`);
  // It holds from a file's first table on, or from its next VACUUM.
  if (db.pragma('auto_vacuum', { simple: true }) === 0) db.pragma('auto_vacuum = INCREMENTAL');
  // Or a row's older form would stay in its page, with a good checksum, for a changed pointer to find.
  db.pragma('secure_delete = FAST');
}

/** Inside a transaction. */
export function createState(file: Connection, lineage: string): void {
  createSchema(file.db);
  createHead(file, lineage);
}
