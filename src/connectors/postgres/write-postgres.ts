import { preview, refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';
import { option } from '../../base/spelling.ts';
import type { Sink, SinkCheckContext } from '../../contracts/sink.ts';
import { checkUrl, Database } from '../../io/postgres/database.ts';
import { PostgresError } from '../../io/postgres/errors.ts';
import { wholeOf, writers } from '../parts.ts';
import { refuseStateBehind } from '../state-behind.ts';
import { Deliveries } from './deliveries.ts';
import { statementsOf, type Change, type Statement } from './runs.ts';
import { describeTable, quotedName, type Table, type Target } from './table.ts';
import { Unfit } from './values.ts';

export interface WritePostgresOptions<T> {
  /** `postgres://user:password@host:5432/database`. What it leaves out comes from `PGPASSWORD` and the like. */
  readonly url: string;
  /** It must exist. The name is taken as it is, with its case. */
  readonly table: string;
  /** Default: the first on the search path that has the table. */
  readonly schema?: string;
  /** The columns of a unique index. With it a row replaces the fields of the row that has its key. */
  readonly key?: readonly string[];
  /** Gives a row's columns. It runs at delivery, so it can also mend rows that wait in the outbox. */
  readonly row?: (row: T) => object;
  /** Says whether a row of the stream deletes its `key` from the table. Only its key columns are then used. */
  readonly deleted?: (row: T) => boolean;
}

const OPTIONS = ['url', 'table', 'schema', 'key', 'row', 'deleted'];

function checkOptions<T>(options: WritePostgresOptions<T>): void {
  const badOption = (what: string): never => refuse('USAGE', `writePostgres ${what}`);
  if (typeof options?.url !== 'string' || typeof options.table !== 'string') {
    badOption(`takes { url: 'postgres://...', table: 'name' }.`);
  }
  for (const name of Object.keys(options)) {
    if (!OPTIONS.includes(name)) badOption(`has no option "${name}". ${offerNearest(name, OPTIONS)}`);
  }
  const { url, key, row, deleted } = options;
  checkUrl(url);
  quotedName(options);
  const isList = Array.isArray(key) && key.length > 0 && new Set(key).size === key.length;
  if (key !== undefined && !(isList && key.every((name) => typeof name === 'string'))) {
    badOption(`takes as key an array of different column names, and was given ${preview(key)}.`);
  }
  if (row !== undefined && typeof row !== 'function') badOption('takes as row a function.');
  if (deleted !== undefined && typeof deleted !== 'function') badOption('takes as deleted a function.');
  if (deleted && !key) badOption(`deletes by key, so with deleted it needs one, as in key: ['id'].`);
}

function changeOf<T>(given: T, { row, deleted }: WritePostgresOptions<T>): Change {
  const deletes: unknown = deleted ? deleted(given) : false;
  // A promise would delete every row, and a misspelt field none.
  if (typeof deletes !== 'boolean')
    throw new Unfit(
      `"deleted" must give true or false, and gave ${preview(deletes, 80)}. The row is ${preview(given)}.`,
    );
  return { row: row ? row(given) : given, deletes };
}

/** Refuses a table that cannot take rows, or is ahead of the state. Only if it `creates` does it write anything. */
async function checkTarget(
  db: Database,
  target: Target,
  context: SinkCheckContext<unknown>,
  mode: { creates: boolean },
): Promise<Table> {
  await db.check(context.notice);
  const table = await describeTable(db, target, context.name);
  if (table.unlogged) {
    context.notice(
      `WARNING: ${table.sql} is an unlogged table, so a crash of its server empties it for good.`,
    );
  }
  const deliveries = new Deliveries(table.schema, context);
  const txid = await deliveries.lastTxid(db, context.lineage, mode);
  await refuseStateBehind(context, txid);
  // Deleting by key takes the right to read.
  if (
    txid === 0 &&
    'deleted' in target &&
    target.deleted &&
    (await db.query(`SELECT FROM ${table.sql} LIMIT 1`)).length > 0
  ) {
    context.notice(
      `WARNING: ${table.sql} has rows that this state did not write, and it will not delete them. To make it an exact ` +
        `copy, empty it and run with ${option({ reset: [context.name] })}.`,
    );
  }
  return table;
}

/**
 * Inserts rows into a table, or with `key` upserts and deletes them, exactly once: each txid is recorded in the transaction
 * that writes its rows. A row's fields are its columns. It needs the package `pg`.
 */
export function writePostgres<T>(options: WritePostgresOptions<T>): Sink<T> {
  checkOptions(options);
  const { url, key } = options;
  let db: Database | undefined;
  let isOpen = false;
  let table: Table;
  return {
    kind: 'postgres',

    async check(context) {
      const own = new Database(url);
      await checkTarget(own, options, context, { creates: false }).finally(() => own.close());
    },

    async open(context) {
      // Another run may have this sink open.
      if (!isOpen) db = new Database(url);
      isOpen = true;
      table = await checkTarget(db!, options, context, { creates: true });
    },

    ...writers<T, unknown>(async (parts, delivery, context) => {
      const { name } = context;
      const deliveries = new Deliveries(table.schema, context);
      const open = db!;
      const prepare = (rows: readonly T[]): Statement[] =>
        statementsOf(
          rows.map((one) => changeOf(one, options)),
          table,
          key,
        );
      try {
        // Where it can be, the user's code runs before the transaction, which must not idle for long.
        const whole = wholeOf(parts);
        const prepared = whole && prepare(whole);
        await open.transaction(async (session) => {
          if (!(await deliveries.claim(session, delivery))) return;
          for await (const rows of parts) {
            for (const [text, values] of prepared ?? prepare(rows)) await session.query(text, values);
          }
        });
      } catch (error) {
        if (!(error instanceof Unfit || error instanceof PostgresError)) throw error;
        refuse(
          'BAD_ROW',
          `The sink "${name}" cannot write txid ${delivery.txid} to ${table.sql} at ${open.where}: ` +
            `${error instanceof Unfit ? error.message : `${error.said}.`}\n` +
            'None of its rows were written, and none is lost. Change the table, or mend the rows with the option ' +
            '"row" of writePostgres, and run again.',
        );
      }
    }),

    close() {
      isOpen = false;
      db?.close();
    },
  };
}
