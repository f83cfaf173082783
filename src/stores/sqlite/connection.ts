import Database from 'better-sqlite3';
import { explain } from './errors.ts';
import { numberText } from './tree/entry-lines.ts';

/** Looks at a file just before and just after each write, and throws if it must not be trusted. */
export interface Watch {
  /** Once it has refused the file, nothing more is read or written. */
  readonly failure: Error | undefined;
  before(): void;
  after(): void;
}

/** One open file, with its prepared statements and what it has read. */
export class Connection {
  readonly db: Database.Database;
  /** As the user named it, also where this is a private copy. */
  readonly path: string;
  /** The tables that were found whole. */
  readonly audited: Set<string> = new Set();
  /** What is left to write before the transaction commits, by name. */
  readonly pending: Map<string, () => void> = new Map();
  watch: Watch | undefined;
  readonly #statements = new Map<string, Database.Statement>();
  readonly #remembered = new Map<string, unknown>();
  #dataVersion: unknown;
  #readers = 0;

  constructor(db: Database.Database, path: string) {
    this.db = db;
    this.path = path;
    db.function('number_text', { deterministic: true }, (value) => numberText(value as number));
    db.function('number_of', { deterministic: true }, (text) => Number(text));
  }

  sql<Row = unknown>(text: string): Database.Statement<unknown[], Row> {
    let statement = this.#statements.get(text);
    if (!statement) this.#statements.set(text, (statement = this.db.prepare(text)));
    return statement as Database.Statement<unknown[], Row>;
  }

  /** A statement whose rows are arrays. */
  raw<Row extends unknown[]>(text: string): Database.Statement<unknown[], Row> {
    return this.sql<Row>(text).raw();
  }

  value<T>(text: string, ...parameters: unknown[]): T | undefined {
    return this.sql<T>(text)
      .pluck()
      .get(...parameters);
  }

  /** Keeps what `read` gives, until `forget`, a rollback or another connection's commit. */
  remember<T>(name: string, read: () => T): T {
    if (!this.#remembered.has(name)) this.#remembered.set(name, read());
    return this.#remembered.get(name) as T;
  }

  forget(name?: string): void {
    if (name === undefined) this.#remembered.clear();
    else this.#remembered.delete(name);
  }

  get isWriting(): boolean {
    return this.#readers === 0 && this.db.inTransaction;
  }

  /** Until the function that it gives is called, all reads see one commit. */
  hold(): () => void {
    if (this.isWriting) return () => {};
    if (this.#readers === 0) this.#begin('BEGIN');
    this.#readers++;
    return () => {
      if (--this.#readers === 0 && this.db.inTransaction) this.sql('ROLLBACK').run();
    };
  }

  /** The Store contract is async, and SQLite is not. */
  async write<T>(action: () => T): Promise<T> {
    return this.writeNow(action);
  }

  readNow<T>(action: () => T): T {
    let release;
    try {
      if (this.watch?.failure) throw this.watch.failure;
      release = this.hold();
      return action();
    } catch (error) {
      throw explain(error, this.path);
    } finally {
      release?.();
    }
  }

  /** All or nothing. */
  writeNow<T>(action: () => T): T {
    let isOpen = false;
    try {
      this.watch?.before();
      this.#begin('BEGIN IMMEDIATE');
      isOpen = true;
      const result = action();
      for (const write of this.pending.values()) write();
      this.sql('COMMIT').run();
      this.watch?.after();
      return result;
    } catch (error) {
      if (isOpen && this.db.inTransaction) this.sql('ROLLBACK').run();
      this.forget();
      throw explain(error, this.path);
    } finally {
      this.pending.clear();
    }
  }

  #begin(text: string): void {
    this.sql(text).run();
    try {
      const version = this.value('PRAGMA data_version');
      if (version !== this.#dataVersion) this.forget();
      this.#dataVersion = version;
    } catch (error) {
      if (this.db.inTransaction) this.db.exec('ROLLBACK');
      throw error;
    }
  }
}

/** Opens a file, and closes it again if `setUp` refuses it. `shownPath` stands for a private copy in messages. */
export function connect(
  path: string,
  options: Database.Options,
  setUp: (file: Connection) => void,
  shownPath: string = path,
): Connection {
  let db: Database.Database | undefined;
  try {
    db = new Database(path, options);
    const file = new Connection(db, shownPath);
    setUp(file);
    // Each thread has a connection, and what one reads the system has cached too. The default is 16 MB.
    if (!db.memory) db.pragma('cache_size = -2000');
    return file;
  } catch (error) {
    db?.close();
    throw explain(error, shownPath);
  }
}
