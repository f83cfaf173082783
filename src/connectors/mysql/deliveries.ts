// The table in which a database remembers the last txid that it took from each sink. Its columns are a stored format.
import type { Delivery, SinkCheckContext } from '../../contracts/sink.ts';
import type { ConnectorContext } from '../../contracts/source.ts';
import { refuseDeliveries } from '../sql-sink.ts';
import type { Database } from './database.ts';
import { MysqlError } from './errors.ts';
import type { Session } from './session.ts';
import { bytesLiteral, quote, textLiteral } from './sql.ts';
import { definitionOf, engineOf, NO_TABLE, tryOut } from './table.ts';

/** Names are bytes, since a collation would take "Out" and "out " for the sink "out". */
const DEFINITION =
  '(lineage varbinary(255), sink varbinary(2048), pipeline blob NOT NULL, txid bigint NOT NULL, ' +
  'written_at datetime(3) NOT NULL, PRIMARY KEY (lineage, sink)) ENGINE = InnoDB ROW_FORMAT = DYNAMIC';

const rowOf = (lineage: string, sink: string): string =>
  `lineage = ${bytesLiteral(lineage)} AND sink = ${bytesLiteral(sink)}`;

export class Deliveries {
  readonly #table: string;

  constructor(schema: string) {
    this.#table = `${quote(schema)}.leister_deliveries`;
  }

  /** The lineage's last txid, or 0. Unless it `creates` a missing table, it only asks whether the user could. */
  async lastTxid(
    db: Database,
    sink: SinkCheckContext<unknown>,
    { creates }: { creates: boolean },
  ): Promise<number> {
    const create = `CREATE TABLE IF NOT EXISTS ${this.#table} ${DEFINITION}`;
    const badTable = (why: string): never => refuseDeliveries(sink.name, this.#table, db.where, why, create);
    try {
      const definition = await definitionOf(db, this.#table).catch((error: unknown) => {
        if (!(error instanceof MysqlError && NO_TABLE.includes(error.errno))) throw error;
      });
      if (definition === undefined) {
        await (creates ? db.query(create) : tryOut(db, create));
        if (!creates) return 0;
      } else if (engineOf(definition) !== 'InnoDB') badTable('it is no InnoDB table');
      for (const text of this.#claimTexts({ lineage: '', txid: 0 }, sink)) await tryOut(db, text);
      const text = `SELECT txid FROM ${this.#table} WHERE ${rowOf(sink.lineage, sink.name)}`;
      return (await db.query<{ txid: number }>(text))[0]?.txid ?? 0;
    } catch (error) {
      if (!(error instanceof MysqlError)) throw error;
      return badTable(error.said);
    }
  }

  /** Says whether the delivery is new, and records it. A rival waits on the row until this transaction ends. */
  async claim(session: Session, delivery: Delivery, sink: ConnectorContext): Promise<boolean> {
    const [, raised] = await session.run(this.#claimTexts(delivery, sink).join(';'));
    return raised!.affectedRows > 0;
  }

  /** An upsert's count is the same for a new row and for one that it left alone, so an update decides. */
  #claimTexts({ lineage, txid }: Delivery, { name, pipeline }: ConnectorContext): string[] {
    return [
      `INSERT INTO ${this.#table} (lineage, sink, pipeline, txid, written_at)
       VALUES (${[lineage, name, pipeline].map(textLiteral)}, -1, NOW(3)) ON DUPLICATE KEY UPDATE txid = txid`,
      `UPDATE ${this.#table} SET txid = ${txid}, written_at = NOW(3) WHERE ${rowOf(lineage, name)} AND txid < ${txid}`,
    ];
  }
}
