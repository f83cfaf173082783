// Runs a pipeline's topology on a store that is taken and prepared, until its input ends or it is stopped.
import { fromPortable } from '../../base/errors.ts';
import { buildTopology } from '../../batch/topology.ts';
import type { RunEvent } from '../../contracts/events.ts';
import type { Store } from '../../contracts/store.ts';
import { LocalRun } from '../../hosts/local/host.ts';
import type { Threads } from '../../hosts/local/threads.ts';
import type { Listed } from '../../inspect/holders.ts';
import { addCommit, type Tally } from '../../inspect/summary.ts';
import { openScratch } from '../../io/scratch-file.ts';
import { systemClock } from '../../io/system-clock.ts';
import { fingerprintOf, type WorkerData } from './load-pipeline.ts';
import type { Setup } from './setup.ts';
import { sharingSinks } from './sharing.ts';

/** How long a stop waits for the batch in flight. Past it the batch is abandoned, which loses nothing. */
const STOP_WAIT_MS = 10_000;

/** What the batches have told, for the summary. */
export interface Heard {
  tally: Tally;
  rows: number;
  partitions: readonly Listed[];
}

interface Batches {
  readonly store: Store;
  readonly threads: Threads | undefined;
  readonly stopSignal: AbortSignal;
  readonly heard: Heard;
  /** Every thread has loaded the pipeline. */
  readonly onRunning: (run: LocalRun) => void;
}

export async function runBatches(setup: Setup, batches: Batches): Promise<void> {
  const { target, plan, state, options, settings, config, workers, observer, notice, onRetry, watches } =
    setup;
  const { store, threads, stopSignal, heard } = batches;
  let end!: { resolve(): void; reject(error: unknown): void };
  const ended = new Promise<void>((resolve, reject) => (end = { resolve, reject }));
  // It may settle while the threads are still starting.
  ended.catch(() => {});
  const notify = (event: RunEvent): void => {
    if (event.kind === 'notice') return notice(event.message);
    // The log has said the same, so a store that takes no note loses nothing.
    if (event.kind === 'note') return void store.setNote(event.key, event.text).catch(() => {});
    if (event.kind === 'commit') heard.tally = addCommit(heard.tally, event);
    if (event.kind === 'commit') heard.rows += event.rows;
    if (event.kind === 'commit' && event.written) watches.committed(event.txid, event.written);
    if (event.kind === 'listed') heard.partitions = event.partitions;
    if (event.kind === 'finished') end.resolve();
    if (event.kind === 'fatal') end.reject(fromPortable(event.error));
    observer.onEvent(event);
  };
  const env = {
    store,
    clock: systemClock,
    random: Math.random,
    settings,
    notify,
    stopSignal,
    openScratch,
    watched: watches.names,
    slicer: setup.slicer,
    spot: setup.spots[0],
    onMended: observer.onMended,
  };
  const data: WorkerData = {
    module: String(target),
    args: options.args ?? {},
    state,
    settings,
    workers,
    fingerprint: fingerprintOf(plan),
    watched: watches.names.counts,
  };
  const run = await LocalRun.start({
    topology: buildTopology(sharingSinks(plan), env, workers),
    config: { ...config, 'topology.name': plan.name },
    threads: workers > 1 ? workers : 0,
    entry: threads && { threads, data },
    spots: setup.spots,
    failTreesOnRestart: true,
    onEvent: (event) => notify(event as RunEvent),
    onReport: (report) => observer.onReport?.(report),
    onRestart: onRetry,
  });

  let cancelStopWait: (() => void) | undefined;
  const limitStop = (): void => void (cancelStopWait = systemClock.setTimer(STOP_WAIT_MS, end.resolve));
  if (stopSignal.aborted) limitStop();
  else stopSignal.addEventListener('abort', limitStop);
  try {
    batches.onRunning(run);
    await Promise.race([ended, run.done]);
  } finally {
    stopSignal.removeEventListener('abort', limitStop);
    cancelStopWait?.();
    await run.stop();
  }
}
