// The table in which a database remembers the last txid that it took from each sink. Its columns are a stored format.
import type { Delivery } from '../../contracts/sink.ts';
import type { ConnectorContext } from '../../contracts/source.ts';
import type { Database } from '../../io/postgres/database.ts';
import { PostgresError } from '../../io/postgres/errors.ts';
import type { Session } from '../../io/postgres/session.ts';
import { lockName } from '../../io/postgres/sql.ts';
import { refuseDeliveries } from '../sql-sink.ts';

const COLUMNS =
  'lineage text, sink text, pipeline text NOT NULL, txid bigint NOT NULL, ' +
  'written_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (lineage, sink)';

export class Deliveries {
  readonly #schema: string;
  readonly #table: string;
  readonly #sink: ConnectorContext;

  /** `schema` is quoted. */
  constructor(schema: string, sink: ConnectorContext) {
    this.#schema = schema;
    this.#table = `${schema}.leister_deliveries`;
    this.#sink = sink;
  }

  /** The lineage's last txid, or 0. Unless it `creates` a missing table, it only asks whether the user could. */
  async lastTxid(db: Database, lineage: string, { creates }: { creates: boolean }): Promise<number> {
    const create = `CREATE TABLE IF NOT EXISTS ${this.#table} (${COLUMNS})`;
    const badTable = (why: string): never =>
      refuseDeliveries(this.#sink.name, this.#table, db.where, why, create);
    const holds = async (condition: string, name: string): Promise<boolean> =>
      (await db.query(`SELECT WHERE ${condition}`, [name])).length > 0;
    try {
      if (!(await holds('to_regclass($1) IS NOT NULL', this.#table))) {
        if (!creates) {
          const may = await holds(`has_schema_privilege(to_regnamespace($1), 'CREATE')`, this.#schema);
          return may ? 0 : badTable(`permission denied for schema ${this.#schema}`);
        }
        await db.transaction(async (session) => {
          await session.query(lockName(this.#table));
          await session.query(create);
        });
      }
      // It checks the user's rights, and writes nothing.
      await db.query(`EXPLAIN ${this.#claimText}`, ['', '', '', 0]);
      const text = `SELECT txid FROM ${this.#table} WHERE lineage = $1 AND sink = $2`;
      return (await db.query<{ txid: number }>(text, [lineage, this.#sink.name]))[0]?.txid ?? 0;
    } catch (error) {
      if (!(error instanceof PostgresError)) throw error;
      return badTable(error.said);
    }
  }

  /** Says whether the delivery is new, and records it. A rival waits on the row until this transaction ends. */
  async claim(session: Session, { lineage, txid }: Delivery): Promise<boolean> {
    const { name, pipeline } = this.#sink;
    return (await session.query(this.#claimText, [lineage, name, pipeline, txid])).length > 0;
  }

  get #claimText(): string {
    return `INSERT INTO ${this.#table} AS last (lineage, sink, pipeline, txid) VALUES ($1, $2, $3, $4)
      ON CONFLICT (lineage, sink) DO UPDATE SET txid = excluded.txid, written_at = now() WHERE last.txid < excluded.txid
      RETURNING 1`;
  }
}
