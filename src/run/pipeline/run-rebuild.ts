// Runs a rebuild on the calling thread.
import { setImmediate } from 'node:timers/promises';
import { fromPortable } from '../../base/errors.ts';
import { rebuild, type Held, type RebuildHost } from '../../batch/rebuild/rebuild.ts';
import { buildTopology } from '../../batch/topology.ts';
import type { RunEvent } from '../../contracts/events.ts';
import type { Store } from '../../contracts/store.ts';
import { LocalRun } from '../../hosts/local/host.ts';
import { openScratch } from '../../io/scratch-file.ts';
import { systemClock } from '../../io/system-clock.ts';
import { openScratchStore } from '../../stores/sqlite/scratch-store.ts';
import type { RebuildProgress } from './job.ts';
import type { Setup } from './setup.ts';

const PROGRESS_MS = 10_000;

export function runRebuild(
  setup: Setup,
  store: Store,
  held: Held,
  progress: RebuildProgress,
  signal: AbortSignal,
): Promise<void> {
  const { settings, notice } = setup;
  const host: RebuildHost = {
    ...{ settings, signal, notice, now: systemClock.now },
    pause: () => setImmediate(),
    openScratch: () => openScratchStore(setup.slicer),
    run: (...given) => runInScratch(setup, progress, signal, ...given),
  };
  return rebuild(store, held, host);
}

async function runInScratch(
  { config, notice, onRetry, slicer }: Setup,
  progress: RebuildProgress,
  stopSignal: AbortSignal,
  ...[plan, store, settings, bounds]: Parameters<RebuildHost['run']>
): Promise<void> {
  let end!: { resolve(): void; reject(error: unknown): void };
  const ended = new Promise<void>((resolve, reject) => (end = { resolve, reject }));
  let toldMs = performance.now();
  const notify = (event: RunEvent): void => {
    if (event.kind === 'notice') notice(event.message);
    if (event.kind === 'retrying') onRetry(event.message);
    if (event.kind === 'finished') end.resolve();
    if (event.kind === 'fatal') end.reject(fromPortable(event.error));
    if (event.kind !== 'commit') return;
    progress.rows += event.rows;
    if (performance.now() - toldMs < PROGRESS_MS) return;
    toldMs = performance.now();
    notice(`The rebuild has read ${progress.rows.toLocaleString('en')} rows.`);
  };
  const env = {
    store,
    clock: systemClock,
    random: Math.random,
    settings,
    bounds,
    notify,
    stopSignal,
    openScratch,
    slicer,
  };
  const run = await LocalRun.start({
    topology: buildTopology(plan, env, 1),
    config: { ...config, 'topology.name': plan.name },
    threads: 0,
    failTreesOnRestart: true,
    onEvent: (event) => notify(event as RunEvent),
    onRestart: onRetry,
  });
  // Nothing of it is kept after a stop, so no batch is waited for.
  stopSignal.addEventListener('abort', end.resolve);
  try {
    await Promise.race([ended, run.done]);
  } finally {
    stopSignal.removeEventListener('abort', end.resolve);
    await run.stop();
  }
}
