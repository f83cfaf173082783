// Watches the store and the sinks from outside, and notes the first promise that is broken.
import type { Delivery } from '../../contracts/sink.ts';
import type { Commit, Fence, Head, Store } from '../../contracts/store.ts';
import { encode } from '../../core/codec.ts';

export class Audit {
  broken: string | undefined;
  /** The last txid committed. */
  txid = 0;
  draining = false;
  readonly #store: Store;
  #fence: Fence | undefined;
  readonly #deliveries = new Map<string, Map<number, string>>();
  readonly #latest = new Map<string, number>();

  constructor(store: Store) {
    this.#store = store;
  }

  async recovered(head: Head): Promise<void> {
    const before = this.#fence?.attempt ?? -1;
    this.#require(head.attempt > before, `Fenced: attempt ${head.attempt} began after attempt ${before}.`);
    this.#fence = { owner: head.owner, attempt: head.attempt };
    await this.compare(head);
  }

  /** The store must hold whole commits, and no others than those that it said it took. */
  async compare(head: Head): Promise<void> {
    const { txid } = this;
    this.#require(head.txid === txid, `In order: the store is at txid ${head.txid}, but committed ${txid}.`);
    const read = (await this.#store.partitions()).reduce((sum, { rows }) => sum + rows, 0);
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
