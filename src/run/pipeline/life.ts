// A job's phases. In one term it takes the store, prepares it, does any long work, runs batches, and lets go. A standby
// waits before each term, and has another after it was superseded.
import { isLeisterError } from '../../base/errors.ts';
import { ownModule } from '../../base/home.ts';
import type { Source } from '../../contracts/source.ts';
import type { StoreReader } from '../../contracts/store.ts';
import type { LocalRun } from '../../hosts/local/host.ts';
import { Threads } from '../../hosts/local/threads.ts';
import type { RunSummary } from '../../inspect/summary.ts';
import { openReader } from '../../stores/open-store.ts';
import { holdNow, type Hold } from '../standby/hold.ts';
import { Standby } from '../standby/standby.ts';
import { runBatches } from './batches.ts';
import type { PipelineView, RebuildProgress } from './job.ts';
import { Ledger } from './ledger.ts';
import { openRun } from './open-run.ts';
import { prepareRun } from './prepare-run.ts';
import type { Loan } from './reads.ts';
import { noticeOddities, type Setup } from './setup.ts';
import { useSources } from './sharing.ts';

export class Life {
  isActive = false;
  readonly #setup: Setup;
  readonly #standby: Standby | undefined;
  readonly #ledger: Ledger;
  readonly #stopping = new AbortController();
  /** Ends the waits for a turn, and for a server that is out of reach. */
  readonly #givingUp = new AbortController();
  /** What reads go through, until the job ends. */
  #reader: (() => StoreReader | Promise<StoreReader>) | undefined;
  #run: LocalRun | undefined;
  #rebuild: RebuildProgress | undefined;
  #onStarted: (() => void) | undefined;

  constructor(setup: Setup) {
    this.#setup = setup;
    this.#standby = setup.options.standby ? new Standby(setup) : undefined;
    this.#reader = this.#standby?.reader;
    this.#ledger = new Ledger(setup);
    setup.observer.signal?.addEventListener('abort', () => this.#givingUp.abort());
  }

  stop(): void {
    this.#stopping.abort();
    this.#givingUp.abort();
  }

  async borrowReader(): Promise<Loan> {
    if (this.#reader) return { reader: await this.#reader(), release: async () => {} };
    const reader = await openReader(this.#setup.state);
    return { reader, release: () => reader.close() };
  }

  /** Goes through all the phases. `onStarted` comes when `start` may resolve. */
  async run(onStarted: () => void): Promise<RunSummary> {
    this.#onStarted = onStarted;
    for (;;) {
      const summary = await this.#term();
      if (summary) return summary;
    }
  }

  /** Gives `undefined` if another term is to follow. */
  async #term(): Promise<RunSummary | undefined> {
    const setup = this.#setup;
    const standby = this.#standby;
    const over = new AbortController();
    const signal = AbortSignal.any([this.#givingUp.signal, over.signal]);
    const releaseSources = useSources(setup.plan);
    let threads: Threads | undefined;
    let hold: Hold | undefined;
    let isSuperseded = false;
    try {
      // Ahead of any wait, so that a takeover finds them started.
      const { workers } = setup;
      if (workers > 1) threads = new Threads(ownModule('run/pipeline/thread'), workers);
      if (standby) {
        this.#start();
        noticeOddities(setup);
        hold = await standby.awaitTurn(signal);
        if (!hold) return await this.#ledger.summaryFromOutside();
      }
      const { retryingStore } = (hold ??= await holdNow(setup, signal));
      this.#reader ??= () => retryingStore;
      if (!standby) noticeOddities(setup);
      return await this.#runOn(hold, threads);
    } catch (error) {
      isSuperseded = isLeisterError(error, 'SUPERSEDED');
      if (standby && isSuperseded) return undefined;
      throw error;
    } finally {
      const goesOn = standby !== undefined && isSuperseded;
      this.isActive = false;
      this.#run = undefined;
      if (!goesOn) this.#reader = undefined;
      over.abort();
      await threads?.close();
      await releaseSources(setup.notice);
      if (!goesOn) await setup.watches.finish();
      if (goesOn) standby.onSuperseded();
      else await Promise.all([standby?.close(), setup.observer.onClosing?.()]);
      await hold?.release(isSuperseded);
    }
  }

  async #runOn(hold: Hold, threads: Threads | undefined): Promise<RunSummary> {
    const setup = this.#setup;
    const stopSignal = this.#stopping.signal;
    const longWork = await prepareRun(setup, hold);
    const head = await hold.retryingStore.head();
    this.#ledger.beginTerm(head);
    const opened = await openRun(hold.store, head);
    if (opened.followsCrash) setup.observer.onCrashFound?.(head.txid);
    // A rebuild opens and closes the sources whose own input it reads.
    const isEarly = ({ replayable }: Source<unknown>): boolean => !longWork || replayable === false;
    const sources = setup.plan.sources.map(({ source }) => source);
    for (const source of sources.filter(isEarly)) source.open?.();
    this.isActive = true;
    if (longWork) {
      this.#rebuild = longWork.progress;
      this.#start();
      await longWork.run(stopSignal).finally(() => (this.#rebuild = undefined));
      for (const source of sources) if (!isEarly(source)) source.open?.();
    }
    if (!stopSignal.aborted) {
      const onRunning = (run: LocalRun): void => {
        this.#run = run;
        this.#start();
      };
      await runBatches(setup, { store: hold.store, threads, stopSignal, heard: this.#ledger, onRunning });
    }
    await opened.close();
    await hold.settle?.(stopSignal);
    return this.#ledger.summary(hold.retryingStore, stopSignal.aborted);
  }

  /** Only the first call counts. */
  #start(): void {
    const onStarted = this.#onStarted;
    this.#onStarted = undefined;
    if (!onStarted) return;
    this.#setup.observer.onRunning?.(this.#view());
    onStarted();
  }

  #view(): PipelineView {
    const { plan, state, workers, watches, notice, spots } = this.#setup;
    const standsBy = (): boolean => this.#standby !== undefined && !this.isActive;
    const rebuild = (): RebuildProgress | undefined => this.#rebuild;
    const run = (): LocalRun | undefined => this.#run;
    return {
      plan,
      state,
      workers,
      watches,
      notice,
      spots,
      get standsBy() {
        return standsBy();
      },
      get rebuild() {
        return rebuild();
      },
      run: {
        get restarts() {
          return run()?.restarts ?? 0;
        },
        get crashes() {
          return run()?.crashes ?? [];
        },
        get homes() {
          return run()?.homes ?? [];
        },
        stats: async () => (await run()?.stats()) ?? [],
      },
    };
  }
}
