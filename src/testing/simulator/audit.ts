// Watches the store and the sinks from outside, and notes the first promise that is broken.
import { encode } from '../../base/codec.ts';
import type { Delivery } from '../../contracts/sink.ts';
import type { Commit, Fence, Head, Store } from '../../contracts/store.ts';

/** What the audit knew at a savepoint. */
export interface Ledger {
  readonly txid: number;
  readonly draining: boolean;
  readonly rewound: number;
  readonly deliveries: ReadonlyMap<string, ReadonlyMap<number, string>>;
}

export class Audit {
  broken: string | undefined;
  /** The last txid committed. */
  txid = 0;
  draining = false;
  readonly #store: Store;
  #fence: Fence | undefined;
  /** Rows that were committed, and whose positions a reset has removed since. */
  #rewound = 0;
  /** By sink, the rows of each txid. */
  #deliveries = new Map<string, Map<number, string>>();
  #latest = new Map<string, number>();

  constructor(store: Store) {
    this.#store = store;
  }

  async recovered(head: Head): Promise<void> {
    const before = this.#fence?.attempt ?? -1;
    this.#require(head.attempt > before, `Fenced: attempt ${head.attempt} began after attempt ${before}.`);
    this.#fence = { owner: head.owner, attempt: head.attempt };
    this.draining = head.progress.drain !== null;
    await this.compare(head);
  }

  /** Stands around the change that resets `names`. Only their positions may go, and those must. */
  async resetting(names: readonly string[], alter: () => Promise<boolean>): Promise<boolean> {
    const rewound = (await this.#store.partitions()).filter(({ source }) => names.includes(source));
    if (!(await alter())) return false;
    for (const { rows } of rewound) this.#rewound += rows;
    return true;
  }

  save(): Ledger {
    const { txid, draining } = this;
    return { txid, draining, rewound: this.#rewound, deliveries: structuredClone(this.#deliveries) };
  }

  restore({ txid, draining, rewound, deliveries }: Ledger): void {
    this.txid = txid;
    this.draining = draining;
    this.#rewound = rewound;
    this.#fence = undefined;
    this.#deliveries = new Map([...deliveries].map(([sink, seen]) => [sink, new Map(seen)]));
    this.#latest = new Map([...deliveries].map(([sink, seen]) => [sink, Math.max(...seen.keys())]));
  }

  /** At the end of a run, each of the program's sources must be committed to the end of every partition. */
  async finished(inputs: ReadonlyMap<string, ReadonlyMap<string, readonly unknown[]>>): Promise<void> {
    const stored = await this.#store.partitions();
    for (const [source, partitions] of inputs) {
      for (const [id, { length }] of partitions) {
        const rows = stored.find((record) => record.source === source && record.partition === id)?.rows ?? 0;
        this.#require(
          rows === length,
          `Nothing vanishes: ${rows} rows of ${length} were committed from "${source}", partition "${id}".`,
        );
      }
    }
  }

  /** The store must hold whole commits, and no others than those that it said it took. */
  async compare(head: Head): Promise<void> {
    const { txid } = this;
    this.#require(head.txid === txid, `In order: the store is at txid ${head.txid}, but committed ${txid}.`);
    const read = (await this.#store.partitions()).reduce((sum, { rows }) => sum + rows, this.#rewound);
    this.#require(
      read === head.rows,
      `One commit: the stored positions are past ${read} rows, but the committed txids hold ${head.rows}.`,
    );
  }

  committed({ txid, owner, attempt, progress }: Commit): void {
    this.#require(
      owner === this.#fence?.owner && attempt === this.#fence.attempt,
      `Fenced: txid ${txid} of attempt ${attempt} was committed after attempt ${this.#fence?.attempt} had begun.`,
    );
    this.#require(txid === this.txid + 1, `In order: txid ${txid} was committed after txid ${this.txid}.`);
    this.txid = txid;
    this.draining = progress.drain !== null;
  }

  /** Says whether the txid is new to the sink. */
  delivered(sink: string, rows: readonly unknown[], { txid }: Delivery): boolean {
    const promise = `Outputs follow commits: the sink "${sink}" was given txid ${txid}`;
    this.#require(txid <= this.txid, `${promise} before its commit.`);
    const seen = this.#deliveries.get(sink) ?? new Map<number, string>();
    const text = encode(rows);
    this.#require((seen.get(txid) ?? text) === text, `${promise} again, with other rows.`);
    if (seen.has(txid)) return false;
    this.#require(txid > (this.#latest.get(sink) ?? 0), `${promise} after a later one.`);
    this.#latest.set(sink, txid);
    this.#deliveries.set(sink, seen.set(txid, text));
    return true;
  }

  #require(holds: boolean, breach: string): void {
    if (!holds) this.broken ??= breach;
  }
}
