// A job's phases: it takes the store, prepares it, does any long work, runs batches, and lets go.
import type { Head, StoreReader } from '../../contracts/store.ts';
import { Threads } from '../../hosts/local/threads.ts';
import { unfinishedOf, type RunSummary } from '../../inspect/summary.ts';
import { redactUrl } from '../../io/redact.ts';
import { openReader, type TakenStore } from '../../stores/open-store.ts';
import { runBatches, type Heard } from './batches.ts';
import { prepareRun } from './prepare-run.ts';
import type { Loan } from './reads.ts';
import { noticeOddities, type Setup } from './setup.ts';
import { useSources } from './sharing.ts';
import { takeStoreFor } from './take-over.ts';

export class Life {
  readonly #setup: Setup;
  readonly #stopping = new AbortController();
  /** Ends the waits for a server that is out of reach. */
  readonly #givingUp = new AbortController();
  readonly #heard: Heard = { tally: { deadLetters: {}, retried: 0, late: [] }, partitions: [] };
  /** The run's store, while it has one. */
  #reader: StoreReader | undefined;

  constructor(setup: Setup) {
    this.#setup = setup;
    setup.observer.signal?.addEventListener('abort', () => this.#givingUp.abort());
  }

  stop(): void {
    this.#stopping.abort();
    this.#givingUp.abort();
  }

  async borrowReader(): Promise<Loan> {
    if (this.#reader) return { reader: this.#reader, release: async () => {} };
    const reader = await openReader(this.#setup.state);
    return { reader, release: () => reader.close() };
  }

  /** Goes through all the phases. `onStarted` comes when `start` may resolve. */
  async run(onStarted: () => void): Promise<RunSummary> {
    const setup = this.#setup;
    const { plan, state, options, settings, workers, observer, notice, onRetry } = setup;
    const { reset = [], from, overwrite } = options;
    const { follow, retries } = settings;
    const { signal } = this.#givingUp;
    const releaseSources = useSources(plan);
    const threads = workers > 1 ? new Threads(new URL('./thread.js', import.meta.url), workers) : undefined;
    let taken: TakenStore | undefined;
    try {
      const taking = { from, overwrite, reset, follow, retries, notice, onRetry, signal };
      taken = await takeStoreFor(plan, state, taking);
      this.#reader = taken.retryingStore;
      noticeOddities(setup);
      return await this.#runOn(taken, threads, onStarted);
    } finally {
      this.#reader = undefined;
      this.#givingUp.abort();
      await threads?.close();
      await releaseSources(notice);
      if (taken) await observer.onClosing?.();
      await taken?.release();
    }
  }

  async #runOn(taken: TakenStore, threads: Threads | undefined, onStarted: () => void): Promise<RunSummary> {
    const setup = this.#setup;
    const stopSignal = this.#stopping.signal;
    const longWork = await prepareRun(setup, taken);
    const first = await taken.retryingStore.head();
    for (const { source } of setup.plan.sources) source.open?.();
    if (longWork) {
      onStarted();
      await longWork(stopSignal);
    }
    if (!stopSignal.aborted) {
      const heard = this.#heard;
      await runBatches(setup, { store: taken.store, threads, stopSignal, heard, onRunning: onStarted });
    }
    await taken.settle?.(stopSignal);
    return this.#summary(taken.retryingStore, first);
  }

  async #summary(reader: StoreReader, first: Head): Promise<RunSummary> {
    const { plan, state, notice } = this.#setup;
    const head = await reader.head();
    const { deadLetters, undelivered } = await reader.counts();
    for (const { sink } of undelivered.filter(({ sink }) => plan.sinks.some(({ name }) => name === sink))) {
      notice(`The sink "${sink}" has not taken all its committed rows. The next run delivers them.`);
    }
    return {
      pipeline: plan.name,
      state: redactUrl(state),
      fromTxid: first.txid,
      txid: head.txid,
      rows: head.rows - first.rows,
      ...this.#heard.tally,
      deadLettersKept: deadLetters,
      ...(await unfinishedOf(plan, reader, this.#heard.partitions)),
      stopped: this.#stopping.signal.aborted,
    };
  }
}
