import { refuse } from '../../base/errors.ts';
import type { Sink } from '../../contracts/sink.ts';
import { checkSqlOptions, type SqlSinkOptions } from '../sql-options.ts';
import { sqlSink } from '../sql-sink.ts';
import { parseAddress } from './address.ts';
import { Database } from './database.ts';
import { Deliveries } from './deliveries.ts';
import { MysqlError } from './errors.ts';
import type { Session } from './session.ts';
import { checkName } from './sql.ts';
import { describeTable, holdUnchanged } from './table.ts';
import { prepare } from './writes.ts';

export interface WriteMysqlOptions<T> extends SqlSinkOptions<T> {
  /** `mysql://user:password@host:3306/database`. Without a password it takes `MYSQL_PWD`. */
  readonly url: string;
  /** The table's database. Default: the URL's. */
  readonly schema?: string;
}

function schemaOf({ url, schema }: WriteMysqlOptions<never>): string {
  const { database } = parseAddress(url);
  if (schema === undefined && !database)
    refuse('USAGE', 'writeMysql needs a database: at the end of its url, or as its schema.');
  checkName(schema ?? database, 'a database');
  return schema ?? database;
}

/**
 * Inserts rows into a table of MySQL or MariaDB, or with `key` upserts and deletes them, exactly once: each txid is recorded
 * in the transaction that writes its rows. A row's fields are its columns. It needs the package `mysql2`.
 */
export function writeMysql<T>(options: WriteMysqlOptions<T>): Sink<T> {
  checkSqlOptions(options, 'writeMysql', 'mysql');
  checkName(options.table, 'a table');
  // The test kit gives `<NAME>` for an argument that only a connector needs.
  if (!/^<.+>$/.test(options.url)) schemaOf(options);
  return sqlSink<T, Session, Database>(options, {
    kind: 'mysql',
    maker: 'writeMysql',
    connect: () => new Database(parseAddress(options.url)),
    saidIn: (error) => (error instanceof MysqlError ? error.said : undefined),
    async describe(db, { name, notice }) {
      const schema = schemaOf(options);
      const { packetBytes } = await db.check(notice);
      const table = await describeTable(db, schema, options, name);
      const deliveries = new Deliveries(schema);
      return {
        sql: table.sql,
        cautions: table.cautions,
        lastTxid: (context, mode) => deliveries.lastTxid(db, context, mode),
        async claim(session, delivery, sink) {
          await holdUnchanged(session, table);
          return deliveries.claim(session, delivery, sink);
        },
        prepare: (changes, warn) => prepare(table, packetBytes, changes, warn),
      };
    },
  });
}
