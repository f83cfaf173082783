import type { Sink } from '../../contracts/sink.ts';
import { Database } from '../../io/postgres/database.ts';
import { PostgresError } from '../../io/postgres/errors.ts';
import type { Session } from '../../io/postgres/session.ts';
import { checkUrl } from '../../io/postgres/url.ts';
import { checkSqlOptions, type SqlSinkOptions } from '../sql-options.ts';
import { sqlSink } from '../sql-sink.ts';
import { Deliveries } from './deliveries.ts';
import { describeTable, quotedName } from './table.ts';
import { blame, prepare } from './writes.ts';

export interface WritePostgresOptions<T> extends SqlSinkOptions<T> {
  /** `postgres://user:password@host:5432/database`. What it leaves out comes from `PGPASSWORD` and the like. */
  readonly url: string;
  /** Default: the first on the search path that has the table. */
  readonly schema?: string;
}

/**
 * Inserts rows into a table, or with `key` upserts and deletes them, exactly once: each txid is recorded in the transaction
 * that writes its rows. A row's fields are its columns. It needs the package `pg`.
 */
export function writePostgres<T>(options: WritePostgresOptions<T>): Sink<T> {
  checkSqlOptions(options, 'writePostgres', 'postgres');
  checkUrl(options.url);
  quotedName(options);
  return sqlSink<T, Session, Database>(options, {
    kind: 'postgres',
    maker: 'writePostgres',
    connect: () => new Database(options.url),
    saidIn: (error) => (error instanceof PostgresError ? error.said : undefined),
    async describe(db, { name, notice }) {
      await db.check(notice);
      const table = await describeTable(db, options, name);
      if (table.unlogged)
        notice(`WARNING: ${table.sql} is an unlogged table, so a crash of its server empties it for good.`);
      return {
        sql: table.sql,
        lastTxid: (context, mode) =>
          new Deliveries(table.schema, context).lastTxid(db, context.lineage, mode),
        claim: (session, delivery, sink) => new Deliveries(table.schema, sink).claim(session, delivery),
        prepare: (changes, warn) => prepare(table, changes, warn),
        blame: (session, change, said) => blame(session, table, change, said),
      };
    },
  });
}
