// Adds up what a job has done in all its terms, for its summary.
import type { Head, StoreReader } from '../../contracts/store.ts';
import type { Listed } from '../../inspect/holders.ts';
import { unfinishedOf, type RunSummary, type Tally } from '../../inspect/summary.ts';
import { redactUrl } from '../../io/redact.ts';
import { within } from '../../io/within.ts';
import { openReader } from '../../stores/open-store.ts';
import type { Heard } from './batches.ts';
import type { Setup } from './setup.ts';

/** How long a standby that is stopped waits for a last look at the state. */
const LAST_LOOK_MS = 2000;

export class Ledger implements Heard {
  tally: Tally = { deadLetters: {}, retried: 0, late: [] };
  rows = 0;
  partitions: readonly Listed[] = [];
  readonly #setup: Setup;
  #fromTxid: number | undefined;
  /** The store's rows that others committed. */
  #othersRows = 0;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  beginTerm(head: Head): void {
    this.#fromTxid ??= head.txid;
    this.#othersRows = head.rows - this.rows;
  }

  /** For the end of a term. */
  async summary(reader: StoreReader, stopped: boolean): Promise<RunSummary> {
    const { plan, notice } = this.#setup;
    const head = await reader.head();
    const { deadLetters, undelivered } = await reader.counts();
    for (const { sink } of undelivered.filter(({ sink }) => plan.sinks.some(({ name }) => name === sink))) {
      notice(`The sink "${sink}" has not taken all its committed rows. The next run delivers them.`);
    }
    return {
      ...this.#own(head.txid, deadLetters),
      rows: head.rows - this.#othersRows,
      ...(await unfinishedOf(plan, reader, this.partitions)),
      stopped,
    };
  }

  /** For a standby that was stopped while it waited. What is unfinished is the other run's. */
  async summaryFromOutside(): Promise<RunSummary> {
    const look = async (): Promise<RunSummary> => {
      const reader = await openReader(this.#setup.state, { limitMs: 0 });
      try {
        return this.#own((await reader.head()).txid, (await reader.counts()).deadLetters);
      } finally {
        await reader.close();
      }
    };
    // A state that cannot be read does not spoil the stop.
    const summary = await within(LAST_LOOK_MS, look()).catch(() => undefined);
    return summary ?? this.#own(this.#fromTxid ?? 0, 0);
  }

  #own(txid: number, deadLettersKept: number): RunSummary {
    return {
      pipeline: this.#setup.plan.name,
      state: redactUrl(this.#setup.state),
      fromTxid: this.#fromTxid ?? txid,
      txid,
      rows: this.rows,
      ...this.tally,
      deadLettersKept,
      openWindows: [],
      waitingRows: [],
      stopped: true,
    };
  }
}
