// The entry of a pipeline's worker threads. Closures cannot cross threads, so each plans the user's module itself.
import { refuse } from '../../base/errors.ts';
import { buildTopology } from '../../batch/topology.ts';
import { WatchedNames } from '../../batch/watched.ts';
import { serveThread } from '../../hosts/local/thread.ts';
import { openScratch } from '../../io/scratch-file.ts';
import { systemClock } from '../../io/system-clock.ts';
import { planOf } from '../../pipeline/planner.ts';
import { joinStore } from '../../stores/open-store.ts';
import { closeSources, fingerprintOf, loadPipeline, type WorkerData } from './load-pipeline.ts';

serveThread(async (data, notify, spot) => {
  const { module, args, state, settings, workers, fingerprint, watched } = data as WorkerData;
  const plan = planOf(await loadPipeline(new URL(module)), { args });
  if (fingerprintOf(plan) !== fingerprint) {
    refuse(
      'BAD_PLAN',
      `A worker thread built another pipeline than the main thread did. Was the module changed during the run? ` +
        'It must build the same pipeline each time that it is imported.',
    );
  }
  const store = await joinStore(state, { onRetry: (message) => notify({ kind: 'retrying', message }) });
  // Only the coordinator hears a stop, and it is on the main thread.
  const stopSignal = new AbortController().signal;
  return {
    topology: buildTopology(
      plan,
      {
        store,
        clock: systemClock,
        random: Math.random,
        settings,
        notify,
        stopSignal,
        openScratch,
        spot,
        watched: new WatchedNames(watched),
      },
      workers,
    ),
    async close() {
      await closeSources(plan, (message) => notify({ kind: 'notice', message }));
      await store.close();
    },
  };
});
