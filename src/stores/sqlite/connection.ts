import Database from 'better-sqlite3';
import { refuse } from '../../base/errors.ts';
import { newerFormat } from '../rules.ts';
import { explain, notOurs } from './errors.ts';
import { APPLICATION_ID, MIGRATIONS, type Migration } from './schema.ts';

/** One open file, with its prepared statements. */
export class Connection {
  readonly db: Database.Database;
  readonly path: string;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(db: Database.Database, path: string) {
    this.db = db;
    this.path = path;
  }

  sql<Row = unknown>(text: string): Database.Statement<unknown[], Row> {
    let statement = this.#statements.get(text);
    if (!statement) this.#statements.set(text, (statement = this.db.prepare(text)));
    return statement as Database.Statement<unknown[], Row>;
  }

  /** The Store contract is async, and SQLite is not. */
  async attempt<T>(action: () => T): Promise<T> {
    try {
      return action();
    } catch (error) {
      throw explain(error, this.path);
    }
  }

  /** All or nothing. */
  write<T>(action: () => T): Promise<T> {
    return this.attempt(() => this.#transaction('BEGIN IMMEDIATE', action));
  }

  /** Sees one commit, and takes the read lock once. */
  read<T>(action: () => T): Promise<T> {
    return this.attempt(() => this.#transaction('BEGIN', action));
  }

  #transaction<T>(begin: string, action: () => T): T {
    this.sql(begin).run();
    try {
      const result = action();
      this.sql('COMMIT').run();
      return result;
    } finally {
      if (this.db.inTransaction) this.sql('ROLLBACK').run();
    }
  }
}

/** The file's format version, or 0 if it is empty. It only reads, so that a refused file is left as it was. */
export function formatOf(db: Database.Database, path: string, newest: number = MIGRATIONS.length): number {
  const { id, version, tables } = db
    .prepare<[], { id: number; version: number; tables: number }>(
      `SELECT application_id AS id, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables
       FROM pragma_application_id, pragma_user_version`,
    )
    .get()!;
  if (id === 0 && version === 0 && tables === 0) return 0;
  if (id !== APPLICATION_ID) throw notOurs(path, "it is another program's SQLite database");
  if (version > newest) throw newerFormat(path, version, newest);
  return version;
}

/** Brings a file to the newest format in one transaction, so that a crash leaves the old format whole. */
export function migrate(
  db: Database.Database,
  path: string,
  lineage: string,
  migrations: readonly Migration[] = MIGRATIONS,
): void {
  db.transaction(() => {
    const version = formatOf(db, path, migrations.length);
    for (const migration of migrations.slice(version)) migration(db);
    if (version === 0) db.prepare('UPDATE head SET lineage = ?').run(lineage);
    db.pragma(`application_id = ${APPLICATION_ID}`);
    db.pragma(`user_version = ${migrations.length}`);
  }).immediate();
}

/** Opens a file, and closes it again if `setUp` refuses it. */
export function connect(
  path: string,
  options: Database.Options,
  setUp: (db: Database.Database) => void,
): Connection {
  let db: Database.Database | undefined;
  try {
    db = new Database(path, options);
    setUp(db);
    return new Connection(db, path);
  } catch (error) {
    db?.close();
    throw explain(error, path);
  }
}

export function connectForWriting(path: string, lineage: string): Connection {
  return connect(path, {}, (db) => {
    const version = formatOf(db, path);
    if (!db.memory) makeDurable(db, path);
    if (version < MIGRATIONS.length) migrate(db, path, lineage);
  });
}

function makeDurable(db: Database.Database, path: string): void {
  const mode = db.pragma('journal_mode = WAL', { simple: true });
  db.pragma('synchronous = FULL');
  if (mode !== 'wal' || db.pragma('synchronous', { simple: true }) !== 2) {
    refuse(
      'STATE_ACCESS',
      `SQLite cannot keep ${path} in WAL mode with full syncs. Put the state on a local disk.`,
    );
  }
  // On macOS a plain fsync does not reach the disk.
  db.pragma('fullfsync = ON');
  db.pragma(`journal_size_limit = ${64 * 1024 * 1024}`);
}
