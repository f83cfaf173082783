import { prepareStore } from '../batch/prepare.ts';
import { buildTopology } from '../batch/topology.ts';
import type { RunEvent } from '../contracts/events.ts';
import { fromPortable, LeisterError, preview } from '../core/errors.ts';
import { systemClock } from '../hosts/local/clock.ts';
import { startLocal } from '../hosts/local/host.ts';
import { redactUrl } from '../io/redact.ts';
import type { Pipeline } from '../pipeline/index.ts';
import { isPipeline, planOf } from '../pipeline/planner.ts';
import type { Job, Observer, RunSummary, StartOptions } from './job.ts';
import { noticeFilter } from './notices.ts';
import { getValue, openState } from './open-state.ts';
import { defaultStatePath } from './open-store.ts';
import { fingerprintOf, loadPipeline, type WorkerData } from './pipeline-module.ts';
import { resolveOptions } from './run-options.ts';
import { sharingSinks, useSources } from './sharing.ts';
import { addCommit, unfinishedOf, type Listed, type Tally } from './summary.ts';
import { takeStoreFor } from './take-over.ts';

/** How long a stop waits for the batch in flight. Past it the batch is abandoned, which loses nothing. */
const STOP_WAIT_MS = 10_000;

/** Runs a pipeline on the calling thread or, given its module's URL, on `workers` threads. */
export function start(target: Pipeline | URL, options: StartOptions = {}): Promise<Job> {
  const say = options.onNotice ?? ((message: string) => console.error(`leister: ${message}`));
  let failing: string | undefined;
  return startObserved(target, options, {
    onEvent(event) {
      if (event.kind === 'notice') say(event.message);
      if (event.kind === 'commit') failing = undefined;
      if (event.kind === 'retrying' && event.message !== failing)
        say(`Retrying: ${(failing = event.message)}`);
    },
  });
}

async function pipelineOf(target: Pipeline | URL, workers: number): Promise<Pipeline> {
  if (target instanceof URL) return loadPipeline(target);
  if (!isPipeline(target)) {
    throw new LeisterError(
      'USAGE',
      `start takes a pipeline or its module's URL, and was given ${preview(target)}.`,
    );
  }
  if (workers === 1) return target;
  throw new LeisterError(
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
  const isNew = noticeFilter();
  const notify = (event: RunEvent): void => {
    if (event.kind === 'notice' && !isNew(event.message)) return;
    if (event.kind === 'commit') tally = addCommit(tally, event);
    if (event.kind === 'listed') partitions = event.partitions;
    if (event.kind === 'finished') end.resolve();
    if (event.kind === 'fatal') end.reject(fromPortable(event.error));
    observer?.onEvent(event);
  };
  const notice = (message: string): void => notify({ kind: 'notice', message });

  const givingUp = new AbortController();
  observer?.signal?.addEventListener('abort', () => givingUp.abort());
  const onRetry = (message: string): void => notify({ kind: 'retrying', message });
  const releaseSources = useSources(plan);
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
  const { store, patientStore, release } = await taken.catch(async (error: unknown) => {
    await releaseSources(notice);
    throw error;
  });
  let running = true;
  const close = async (): Promise<void> => {
    running = false;
    givingUp.abort();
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
    (await prepareStore(patientStore, plan, { reset })).forEach(notice);
    first = await patientStore.head();
    for (const { source } of plan.sources) source.open?.();
    const env = {
      store,
      clock: systemClock,
      random: Math.random,
      settings,
      notify,
      stopSignal: stopping.signal,
    };
    const data: WorkerData = {
      module: String(target),
      args,
      state,
      settings,
      workers,
      fingerprint: fingerprintOf(plan),
    };
    run = await startLocal({
      topology: buildTopology(sharingSinks(plan), env, workers),
      config: { ...config, 'topology.name': plan.name },
      threads: workers > 1 ? workers : 0,
      entry: workers > 1 ? { url: new URL('./pipeline-worker.js', import.meta.url), data } : undefined,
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
      const head = await patientStore.head();
      const { deadLetters, undelivered } = await patientStore.counts();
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
        ...(await unfinishedOf(plan, patientStore, partitions)),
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
      if (running) return getValue(patientStore, name, key);
      const saved = openState(state);
      return saved.get<never>(name, key).finally(() => saved.close());
    },
  };
}
