// Exactly once into a SQL table: the transaction that writes a txid's rows also raises the txid in `leister_deliveries`.
import { preview, refuse } from '../base/errors.ts';
import { option } from '../base/spelling.ts';
import type { Delivery, Sink, SinkCheckContext } from '../contracts/sink.ts';
import type { ConnectorContext } from '../contracts/source.ts';
import { wholeOf, writers, type Parts } from './parts.ts';
import type { SqlSinkOptions } from './sql-options.ts';
import { changeOf, Unfit, type Change } from './sql-rows.ts';
import { refuseStateBehind } from './state-behind.ts';

interface SqlSession {
  query(text: string): Promise<readonly unknown[]>;
}

interface SqlDatabase<Session> extends SqlSession {
  /** The URL as it may be shown. */
  readonly where: string;
  /** A throw rolls it back. */
  transaction(use: (session: Session) => Promise<void>): Promise<void>;
  close(): void;
}

/** One of the rows of a statement was refused, and it is not known which. */
export class Rejected extends Error {}

/** Tells the user, once for each column, how it takes its values. The text completes "the column ...". */
export type Warn = (column: string, text: string) => void;

export interface SqlTable<Session> {
  /** Quoted, with its schema. */
  readonly sql: string;
  /** What a new lineage is warned of. Each completes "the table ...". */
  readonly cautions?: readonly string[];
  /** The lineage's last txid, or 0. Unless it `creates` a missing `leister_deliveries`, it writes nothing. */
  lastTxid(context: SinkCheckContext<unknown>, mode: { creates: boolean }): Promise<number>;
  /** Says whether the delivery is new, and records it. A rival waits until this transaction ends. */
  claim(session: Session, delivery: Delivery, sink: ConnectorContext): Promise<boolean>;
  /** Gives what writes the changes, which may throw `Rejected`. Throws `Unfit`. */
  prepare(changes: readonly Change[], warn: Warn): (session: Session) => Promise<void>;
  /** The columns for which a change was rejected, where the server's words may not have them. */
  blame?(session: Session, change: Change, said: string): Promise<readonly string[]>;
}

export interface Dialect<Session, Database> {
  readonly kind: string;
  /** The function that makes the sink. */
  readonly maker: string;
  connect(): Database;
  /** Refuses a table that cannot take rows. It writes nothing. */
  describe(db: Database, context: SinkCheckContext<unknown>): Promise<SqlTable<Session>>;
  /** The server's words, if the error is its refusal of a statement. */
  saidIn(error: unknown): string | undefined;
}

export function refuseTable(sink: string, table: string, where: string, why: string): never {
  refuse('BAD_TABLE', `The sink "${sink}" cannot write to ${table} at ${where}: ${why}`);
}

export function noTable(table: string): string {
  const dotted = table.includes('.') ? ` Give a schema apart, as { schema: 'shop', table: 'orders' }.` : '';
  return `there is no such table. Create it first. Names are case-sensitive.${dotted}`;
}

export function refuseDeliveries(
  sink: string,
  table: string,
  where: string,
  why: string,
  create: string,
): never {
  refuse(
    'BAD_TABLE',
    `The sink "${sink}" cannot keep its txids in ${table} at ${where}: ${why}. ` +
      `Give this user SELECT, INSERT and UPDATE on a table made with: ${create}`,
  );
}

/** Writes the changes, halving those that are rejected, and throws `Unfit` for the first that is rejected alone. */
async function narrow<Session extends SqlSession>(
  session: Session,
  table: SqlTable<Session>,
  changes: readonly Change[],
): Promise<void> {
  await session.query('SAVEPOINT leister');
  try {
    await table.prepare(changes, () => {})(session);
    await session.query('RELEASE SAVEPOINT leister');
  } catch (error) {
    if (!(error instanceof Rejected)) throw error;
    await session.query('ROLLBACK TO SAVEPOINT leister');
    if (changes.length > 1) {
      await narrow(session, table, changes.slice(0, changes.length >> 1));
      return narrow(session, table, changes.slice(changes.length >> 1));
    }
    const names = (await table.blame?.(session, changes[0]!, error.message)) ?? [];
    const list = names.map((name) => `"${name}"`).join(' and ');
    const where = list && `in the column${names.length > 1 ? 's' : ''} ${list}, `;
    throw new Unfit(`${where}${error.message}. The row is ${preview(changes[0]!.row)}.`);
  }
}

export function sqlSink<T, Session extends SqlSession, Database extends SqlDatabase<Session>>(
  options: SqlSinkOptions<T>,
  dialect: Dialect<Session, Database>,
): Sink<T> {
  const changesOf = (rows: readonly T[]): Change[] => rows.map((row) => changeOf(row, options));
  const warned = new Set<string>();
  let db: Database | undefined;
  let isOpen = false;
  let opened: SqlTable<Session>;

  /** Refuses a table that cannot take rows, or is ahead of the state. Only if it `creates` does it write anything. */
  async function checkTarget(
    db: Database,
    context: SinkCheckContext<unknown>,
    mode: { creates: boolean },
  ): Promise<SqlTable<Session>> {
    const table = await dialect.describe(db, context);
    const txid = await table.lastTxid(context, mode);
    await refuseStateBehind(context, txid);
    if (txid === 0) for (const text of table.cautions ?? []) context.notice(`WARNING: ${table.sql} ${text}`);
    // Deleting by key takes the right to read.
    if (txid === 0 && options.deleted && (await db.query(`SELECT 1 FROM ${table.sql} LIMIT 1`)).length > 0) {
      context.notice(
        `WARNING: ${table.sql} has rows that this state did not write, and it will not delete them. To make it an exact ` +
          `copy, empty it and run with ${option({ reset: [context.name] })}.`,
      );
    }
    return table;
  }

  async function deliver(
    db: Database,
    table: SqlTable<Session>,
    parts: Parts<T>,
    delivery: Delivery,
    context: ConnectorContext,
  ): Promise<void> {
    const warn: Warn = (column, text) => {
      if (warned.has(column)) return;
      warned.add(column);
      context.notice(`WARNING: the column "${column}" of ${table.sql} ${text}`);
    };
    // Where it can be, the user's code runs before the transaction, which must not idle for long.
    const whole = wholeOf(parts);
    const prepared = whole && table.prepare(changesOf(whole), warn);
    try {
      await db.transaction(async (session) => {
        if (!(await table.claim(session, delivery, context))) return;
        for await (const rows of parts) await (prepared ?? table.prepare(changesOf(rows), warn))(session);
      });
    } catch (error) {
      if (!(error instanceof Rejected)) throw error;
      // A row may fail because of those before it, so all are written again, in a transaction that never commits.
      await db.transaction(async (session) => {
        if (!(await table.claim(session, delivery, context))) return;
        for await (const rows of parts) await narrow(session, table, changesOf(rows));
        throw new Unfit(`${error.message}.`);
      });
    }
  }

  return {
    kind: dialect.kind,

    async check(context) {
      const own = dialect.connect();
      await checkTarget(own, context, { creates: false }).finally(() => own.close());
    },

    async open(context) {
      // Another run may have this sink open.
      if (!isOpen) db = dialect.connect();
      isOpen = true;
      opened = await checkTarget(db!, context, { creates: true });
    },

    ...writers<T, unknown>(async (parts, delivery, context) => {
      const [open, table] = [db!, opened];
      try {
        await deliver(open, table, parts, delivery, context);
      } catch (error) {
        const said = dialect.saidIn(error);
        if (said === undefined && !(error instanceof Unfit)) throw error;
        refuse(
          'BAD_ROW',
          `The sink "${context.name}" cannot write txid ${delivery.txid} to ${table.sql} at ${open.where}: ` +
            `${error instanceof Unfit ? error.message : `${said}.`}\n` +
            'None of its rows were written, and none is lost. They are committed, so a change to the input does not mend ' +
            `them. Change the table's definition, or mend the rows with the option "row" of ${dialect.maker}, and run again.`,
        );
      }
    }),

    close() {
      isOpen = false;
      db?.close();
    },
  };
}
