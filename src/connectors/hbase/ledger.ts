// HBase has no transaction over rows, but of two cells it shows the one with the later timestamp, whichever came last.
// So each delivery first claims timestamps above all that its table was given before, and a late write loses.
//
// The ledger is a stored format. It has a row for each table: `clock` is the first timestamp not yet claimed, and the
// cell of each lineage and sink has its last `Claim`.
import { UnreachableError } from '../../base/errors.ts';
import type { Delivery, SinkContext } from '../../contracts/sink.ts';
import type { Gateway } from '../../io/hbase/gateway.ts';
import { ownCell, Table, type Versioned } from '../../io/hbase/table.ts';

const TRIES_MAX = 10;

interface Claim {
  readonly txid: number;
  /** The first of its timestamps. */
  readonly from: number;
  /** Of what is written. Processes that write the same may share the timestamps. */
  readonly digest: string;
  readonly done: boolean;
}

type Values = Versioned['values'];

export class Ledger {
  readonly table: Table;
  readonly #key: string;
  readonly #sink: string;
  /** The row as this process left it. While nobody else changes it, no later run has claimed anything. */
  #own: Versioned | undefined;

  constructor(gateway: Gateway, target: string, sink: string) {
    this.table = new Table(gateway, target.replace(/[^:]+$/, 'leister_deliveries'));
    // Each namespace has its own ledger, and a name may or may not spell out the default one.
    this.#key = target.replace(/^[^:]+:/, '');
    this.#sink = sink;
  }

  /** The last that the lineage has begun, or 0. */
  async lastTxid(lineage: string): Promise<number> {
    return this.#claimIn((await this.table.versioned(this.#key))?.values, lineage)?.txid ?? 0;
  }

  /** Gives the first of `count` timestamps, or nothing if the delivery has been made. Asked again, it looks afresh. */
  async claim(
    { lineage, txid }: Delivery,
    { digest, count }: { digest: string; count: number },
    context: SinkContext<unknown>,
  ): Promise<number | undefined> {
    if ((this.#claimIn(this.#own?.values, lineage)?.txid ?? 0) >= txid) this.#own = undefined;
    for (let tries = 0; tries < TRIES_MAX; tries++) {
      const row = this.#own ?? (await this.table.versioned(this.#key));
      const last = this.#claimIn(row?.values, lineage);
      if (last && (last.txid > txid || (last.txid === txid && last.done))) return undefined;
      // After a restore, no txid shows that this run is superseded. The state does: it refuses such a run's mark.
      if (!this.#own) await context.record(null);
      if (last?.txid === txid && last.digest === digest) return last.from;
      // Near the time of day, as a family's TTL and other writers expect.
      const from = Math.max(Date.now(), Number(row?.values.get('clock')?.toString() ?? 0));
      const claim = { txid, from, digest, done: false };
      this.#own = await this.#swap(row, { clock: from + count, [this.#nameOf(lineage)]: claim });
      if (this.#own) return from;
    }
    throw this.#contested();
  }

  /** Records that all of the delivery is written with the timestamps that start at `from`. */
  async finish({ lineage, txid }: Delivery, from: number): Promise<void> {
    for (let tries = 0; tries < TRIES_MAX; tries++) {
      const own = this.#own;
      const row = own ?? (await this.table.versioned(this.#key));
      const last = this.#claimIn(row?.values, lineage);
      if (last && (last.txid > txid || (last.txid === txid && last.done))) return;
      // A rival's cells would hide these, and it may never write them all.
      if (last?.from !== from) break;
      const next = await this.#swap(row, { [this.#nameOf(lineage)]: { ...last, done: true } });
      this.#own = own && next;
      if (next) return;
    }
    throw this.#contested();
  }

  #nameOf(lineage: string): string {
    return `${lineage}/${this.#sink}`;
  }

  #claimIn(values: Values | undefined, lineage: string): Claim | undefined {
    const text = values?.get(this.#nameOf(lineage))?.toString();
    return text === undefined ? undefined : (JSON.parse(text) as Claim);
  }

  async #swap(row: Versioned | undefined, changes: Record<string, unknown>): Promise<Versioned | undefined> {
    const values = Object.entries(changes).map(
      ([name, value]) => [name, Buffer.from(JSON.stringify(value))] as const,
    );
    const cells = values.map(([name, value]) => ownCell(name, value));
    const version = await this.table.swap(this.#key, row?.version, cells);
    return version === undefined
      ? undefined
      : { version, values: new Map([...(row?.values ?? []), ...values]) };
  }

  #contested(): Error {
    return new UnreachableError(
      `Another process keeps changing the row "${this.#key}" of ${this.table.shown}.`,
    );
  }
}
