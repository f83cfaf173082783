// A run's reads. During a failover its address may lead to a standby that is behind, or to a primary that shows
// commits which the standby never got: one is visible as soon as its wait is cancelled, or its session or server ends.
import type { Database } from '../../io/postgres/database.ts';
import type { Session } from '../../io/postgres/session.ts';
import { DURABLY } from '../../io/postgres/sql.ts';
import type { Reads } from './reader.ts';

/**
 * A standby refuses a statement that may lock a row, even if it locks none. It must be the statement that reads, since
 * behind a pooler the next one may reach another server.
 */
export class PrimaryReads implements Reads {
  readonly where: string;
  readonly #db: Database;
  readonly #s: string;
  /** Who last wrote the head and the sinks' marks, as of the last read that the standby is known to have. */
  #acknowledged = '';

  constructor(db: Database, s: string) {
    this.where = db.where;
    this.#db = db;
    this.#s = s;
  }

  query<Row>(text: string, values?: readonly unknown[]): Promise<Row[]> {
    return this.#db.query(
      `SELECT * FROM (${text}) found WHERE NOT EXISTS (${this.#lockIf('false')})`,
      values,
    );
  }

  /**
   * A lock is written to the log, so its statement waits for the standby, which then has all that was read. None is
   * taken without synchronous replication, or if nothing was written since the last.
   */
  async lasting<Row>(text: string, values: readonly unknown[] = []): Promise<Row[]> {
    const isNew = `current_setting('synchronous_standby_names') <> '' AND (TABLE writers) <> $${values.length + 1}`;
    const rows = await this.#db.query<Row & { writers?: string }>(
      `WITH writers AS (
         SELECT concat(xmin, ' ', (SELECT sum(xmin::text::bigint) FROM ${this.#s}.names)) FROM ${this.#s}.head
       ) SELECT *, (TABLE writers) AS writers FROM (${text}) found
       WHERE (SELECT count(*) FROM (${this.#lockIf(isNew)}) locked) >= 0`,
      [...values, this.#acknowledged],
    );
    this.#acknowledged = rows[0]?.writers ?? this.#acknowledged;
    for (const row of rows) delete row.writers;
    return rows;
  }

  reading<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.#db.reading(use, 'primary');
  }

  snapshot(): Promise<Session> {
    return this.#db.snapshot('primary');
  }

  close(): void {
    this.#db.close();
  }

  /** The weakest lock, which holds up no commit. */
  #lockIf(condition: string): string {
    return `SELECT ${DURABLY} FROM ${this.#s}.head WHERE ${condition} FOR KEY SHARE`;
  }
}
