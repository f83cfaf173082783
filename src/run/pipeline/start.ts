import { fromPortable, preview, refuse } from '../../base/errors.ts';
import { withoutRepeats } from '../../base/notices.ts';
import { prepareStore } from '../../batch/deploy/prepare.ts';
import { unflushedSinks } from '../../batch/deploy/unflushed.ts';
import { buildTopology } from '../../batch/topology.ts';
import type { RunEvent } from '../../contracts/events.ts';
import { LocalRun } from '../../hosts/local/host.ts';
import { Threads } from '../../hosts/local/threads.ts';
import { getValue, openState } from '../../inspect/open-state.ts';
import { addCommit, unfinishedOf, type Listed, type Tally, type RunSummary } from '../../inspect/summary.ts';
import { redactUrl } from '../../io/redact.ts';
import { openScratch } from '../../io/scratch-file.ts';
import { systemClock } from '../../io/system-clock.ts';
import type { Pipeline } from '../../pipeline/index.ts';
import { isPipeline, planOf } from '../../pipeline/planner.ts';
import { defaultStatePath } from '../../stores/open-store.ts';
import type { Job, Observer, StartOptions } from './job.ts';
import { fingerprintOf, loadPipeline, type WorkerData } from './load-pipeline.ts';
import { resolveOptions } from './options.ts';
import { sharingSinks, useSources } from './sharing.ts';
import { takeStoreFor } from './take-over.ts';

/** How long a stop waits for the batch in flight. Past it the batch is abandoned, which loses nothing. */
const STOP_WAIT_MS = 10_000;

/** Runs a pipeline on the calling thread or, given its module's URL, on `workers` threads. */
export function start(target: Pipeline | URL, options: StartOptions = {}): Promise<Job> {
  const say = options.onNotice ?? ((message: string) => console.error(`leister: ${message}`));
  return startObserved(target, options, { onEvent: noticeTeller((message) => say(message)) });
}

/** Tells a run's notices, and why it retries. A failure that repeats is told once, until the next commit. */
export function noticeTeller(tell: (message: string, component?: string) => void): (event: RunEvent) => void {
  let failing: string | undefined;
  return (event) => {
    if (event.kind === 'notice') tell(event.message);
    if (event.kind === 'commit') failing = undefined;
    if (event.kind === 'retrying' && event.message !== failing)
      tell(`Retrying: ${(failing = event.message)}`, event.component);
  };
}

async function pipelineOf(target: Pipeline | URL, workers: number): Promise<Pipeline> {
  if (target instanceof URL) return loadPipeline(target);
  if (!isPipeline(target))
    refuse('USAGE', `start takes a pipeline or its module's URL, and was given ${preview(target)}.`);
  if (workers === 1) return target;
  refuse(
    'USAGE',
    `Each worker imports the pipeline, so give start its module: new URL('./pipeline.js', import.meta.url).`,
  );
}

export async function startObserved(
  target: Pipeline | URL,
  options: StartOptions,
  observer?: Observer,
): Promise<Job> {
  const { settings, config, workers } = resolveOptions(options);
  const { args = {}, reset = [], from, overwrite } = options;
  const plan = planOf(await pipelineOf(target, workers), { args });
  const state = options.state ?? defaultStatePath(plan.name);

  let tally: Tally = { deadLetters: {}, retried: 0, late: [] };
  let partitions: readonly Listed[] = [];
  let end!: { resolve(): void; reject(error: unknown): void };
  const ended = new Promise<void>((resolve, reject) => (end = { resolve, reject }));
  // It may settle while the threads are still starting.
  ended.catch(() => {});
  const notice = withoutRepeats((message) => observer?.onEvent({ kind: 'notice', message }));
  const notify = (event: RunEvent): void => {
    if (event.kind === 'notice') return notice(event.message);
    if (event.kind === 'commit') tally = addCommit(tally, event);
    if (event.kind === 'listed') partitions = event.partitions;
    if (event.kind === 'finished') end.resolve();
    if (event.kind === 'fatal') end.reject(fromPortable(event.error));
    observer?.onEvent(event);
  };

  const givingUp = new AbortController();
  observer?.signal?.addEventListener('abort', () => givingUp.abort());
  const onRetry = (message: string): void => notify({ kind: 'retrying', message });
  const releaseSources = useSources(plan);
  const threads = workers > 1 ? new Threads(new URL('./thread.js', import.meta.url), workers) : undefined;
  const { follow, retries } = settings;
  const { signal } = givingUp;
  const taken = takeStoreFor(plan, state, {
    from,
    overwrite,
    reset,
    follow,
    retries,
    notice,
    onRetry,
    signal,
  });
  const { store, retryingStore, settle, release } = await taken.catch(async (error: unknown) => {
    await threads?.close();
    await releaseSources(notice);
    throw error;
  });
  let running = true;
  const close = async (): Promise<void> => {
    running = false;
    givingUp.abort();
    await threads?.close();
    await releaseSources(notice);
    await observer?.onClosing?.();
    await release();
  };
  const stopping = new AbortController();
  let first, run;
  try {
    for (const name of plan.unusedArgs) notice(`The pipeline does not use the argument "${name}".`);
    for (const { name, operator, nodes } of plan.steps) {
      if (operator.shape.kind !== 'window' || nodes.length > 0) continue;
      notice(
        `Nothing follows the window "${name}", so each result is discarded as it fires. Add a sink to keep them.`,
      );
    }
    (await prepareStore(retryingStore, plan, { reset })).forEach(notice);
    (await unflushedSinks(retryingStore, plan)).forEach(notice);
    first = await retryingStore.head();
    for (const { source } of plan.sources) source.open?.();
    const env = {
      store,
      clock: systemClock,
      random: Math.random,
      settings,
      notify,
      stopSignal: stopping.signal,
      openScratch,
    };
    const data: WorkerData = {
      module: String(target),
      args,
      state,
      settings,
      workers,
      fingerprint: fingerprintOf(plan),
    };
    run = await LocalRun.start({
      topology: buildTopology(sharingSinks(plan), env, workers),
      config: { ...config, 'topology.name': plan.name },
      threads: workers > 1 ? workers : 0,
      entry: threads && { threads, data },
      failTreesOnRestart: true,
      onEvent: (event) => notify(event as RunEvent),
      onReport: (report) => observer?.onReport?.(report),
      onRestart: onRetry,
    });
  } catch (error) {
    await close();
    throw error;
  }

  observer?.onRunning?.({ plan, state, workers, run });
  let cancelStopWait: (() => void) | undefined;
  const done = (async (): Promise<RunSummary> => {
    try {
      await Promise.race([ended, run.done]).finally(() => run.stop());
      await settle?.(stopping.signal);
      const head = await retryingStore.head();
      const { deadLetters, undelivered } = await retryingStore.counts();
      for (const { sink } of undelivered.filter(({ sink }) => plan.sinks.some(({ name }) => name === sink))) {
        notice(`The sink "${sink}" has not taken all its committed rows. The next run delivers them.`);
      }
      return {
        pipeline: plan.name,
        state: redactUrl(state),
        fromTxid: first.txid,
        txid: head.txid,
        rows: head.rows - first.rows,
        ...tally,
        deadLettersKept: deadLetters,
        ...(await unfinishedOf(plan, retryingStore, partitions)),
        stopped: stopping.signal.aborted,
      };
    } finally {
      cancelStopWait?.();
      await close();
    }
  })();

  return {
    done,
    stop() {
      if (running) cancelStopWait ??= systemClock.setTimer(STOP_WAIT_MS, end.resolve);
      stopping.abort();
      givingUp.abort();
      return done;
    },
    async get(name, key) {
      if (running) return getValue(retryingStore, name, key);
      const saved = openState(state);
      return saved.get<never>(name, key).finally(() => saved.close());
    },
  };
}
