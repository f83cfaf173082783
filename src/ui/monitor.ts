// Follows one run or state for the dashboard, wherever that is served from.
import { setTimeout as delay } from 'node:timers/promises';
import { isLeisterError, messageOf } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import { Watches } from '../inspect/watch/watches.ts';
import type { LogFormat } from '../io/log-line.ts';
import { redact } from '../io/redact.ts';
import { within } from '../io/within.ts';
import type { PipelineView } from '../run/pipeline/job.ts';
import type { TopologyView } from '../run/topology/monitor.ts';
import { defaultStatePath } from '../stores/open-store.ts';
import type { LookoutOptions } from './lookout.ts';
import { insightInto, type Insight } from './insight.ts';
import { PipelineProbe } from './pipeline-probe.ts';
import type { Probe } from './probe.ts';
import type { Watched } from './routes.ts';
import type { RunLog } from './run-log.ts';
import { Sampler } from './sampler.ts';
import { openStoreProbe } from './store-probe.ts';
import { StoreWatch } from './store-watch.ts';
import { topologyProbe } from './topology-probe.ts';

const SAMPLE_MS = 1000;
const CLOSE_WAIT_MS = 6000;

export class Monitor {
  watched: Watched | undefined;
  /** Resolves with the first sample, or on closing. */
  readonly ready: Promise<void>;
  readonly #notice: Notice;
  readonly #lookoutOptions: LookoutOptions;
  readonly #closing = new AbortController();
  #onReady!: () => void;
  #watches: Watches | undefined;
  /** Unlike a job's, they end with the monitor. */
  #ownWatches: Watches | undefined;
  #watching: Promise<void> | undefined;
  #closed: Promise<void> | undefined;

  constructor(notice: Notice, logFormat?: LogFormat) {
    this.#lookoutOptions = { logFormat, onError: (error) => this.warn(error) };
    this.#notice = notice;
    this.ready = new Promise((resolve) => (this.#onReady = resolve));
  }

  watchPipeline(view: PipelineView, log: RunLog): void {
    const insight = insightInto(view, log);
    this.#watches = view.watches;
    this.#watching = this.#watchRun(
      new PipelineProbe(view, log, insight, this.#lookoutOptions),
      view.state,
      insight,
    );
  }

  watchTopology(view: TopologyView): void {
    const probe = topologyProbe(view, this.#lookoutOptions);
    const stateful = view.topology.components.some(({ kind }) => kind === 'statefulBolt');
    const state = stateful ? (view.state ?? defaultStatePath(probe.name)) : undefined;
    if (state !== undefined) this.#ownWatches = new Watches(state, this.#notice);
    this.#watching = this.#watchRun(probe, state);
  }

  /** Rejects if the state cannot be read at first. If its file is replaced later, the new one is followed. */
  async watchStore(state: string): Promise<void> {
    const first = await openStoreProbe(state);
    this.#ownWatches = new Watches(state, this.#notice);
    const followAll = async (): Promise<void> => {
      for (
        let next: typeof first | undefined = first;
        next;
        next = await this.#retry(() => openStoreProbe(state))
      ) {
        await this.#follow(next.probe, next.store);
      }
    };
    this.#watching = followAll();
  }

  close(): Promise<void> {
    this.#closing.abort();
    this.#onReady();
    return (this.#closed ??= within(
      CLOSE_WAIT_MS,
      Promise.all([this.#watching, this.#ownWatches?.close()]).then(() => {}),
    ));
  }

  /** Whatever goes wrong in here, the run goes on. */
  async #watchRun(probe: Probe, state: string | undefined, insight?: Insight): Promise<void> {
    // A standby is watched from its start, when the state may not be made yet.
    const store =
      state === undefined ? undefined : await this.#retry(() => StoreWatch.open(state, insight), 'NO_STATE');
    await this.#follow(probe, store);
    await probe.close?.();
  }

  /** Until it works, or the dashboard closes. An error with the `expected` code is not told. */
  async #retry<T>(open: () => Promise<T>, expected?: string): Promise<T | undefined> {
    for (let tries = 0; !this.#closing.signal.aborted; tries++) {
      try {
        return await open();
      } catch (error) {
        if (tries === 0 && !(expected && isLeisterError(error, expected))) this.warn(error);
        await this.#pause();
      }
    }
    return undefined;
  }

  async #follow(probe: Probe, store: StoreWatch | undefined): Promise<void> {
    const sampler = new Sampler(probe);
    this.watched = { sampler, store, watches: this.#watches ?? this.#ownWatches };
    for (let failing = false; !this.#closing.signal.aborted; await this.#pause()) {
      if (probe.kind === 'store' && store?.outdated) break;
      // A watermark's moves are noted even while nobody looks.
      void store?.head.get();
      try {
        await sampler.sample();
        this.#onReady();
        failing = false;
      } catch (error) {
        if (!failing) this.warn(error);
        failing = true;
      }
    }
    this.watched = undefined;
    await store?.close().catch((error: unknown) => this.warn(error));
  }

  #pause(): Promise<undefined> {
    return delay(SAMPLE_MS, undefined, { signal: this.#closing.signal }).catch(() => undefined);
  }

  warn(error: unknown): void {
    this.#notice(`The dashboard failed to read: ${redact(messageOf(error))}`);
  }
}
