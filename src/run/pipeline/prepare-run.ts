// The step between taking the store and starting the topology.
import { randomUUID } from 'node:crypto';
import { prepareStore } from '../../batch/deploy/prepare.ts';
import { unflushedSinks } from '../../batch/deploy/unflushed.ts';
import { checkInput, holdStill } from '../../batch/rebuild/rebuild.ts';
import type { TakenStore } from '../../stores/open-store.ts';
import type { RebuildProgress } from './job.ts';
import { runRebuild } from './run-rebuild.ts';
import type { Setup } from './setup.ts';

/**
 * Work that is too long for `start` to wait for. Its failure rejects `done`, and pushes wait for its end. A stop
 * aborts `signal`: it then returns early, and the topology is not started.
 */
export interface LongWork {
  readonly progress: RebuildProgress;
  run(signal: AbortSignal): Promise<void>;
}

/** Brings the store into line with the plan, or refuses the run. Gives what is left to do before the first batch. */
export async function prepareRun(setup: Setup, taken: TakenStore): Promise<LongWork | undefined> {
  const { plan, options, notice } = setup;
  const store = taken.retryingStore;
  const { notices, rebuild } = await prepareStore(store, plan, options);
  const warn = async (): Promise<void> => (await unflushedSinks(store, plan)).forEach(notice);
  notices.forEach(notice);
  if (!rebuild) return void (await warn());
  // Input that is known to be gone refuses the start itself, and disturbs no run that has the state.
  await checkInput(rebuild, notice);
  const held = await holdStill(store, plan, options, randomUUID());
  const { names, sources } = rebuild.scope;
  const progress = { names, sources, startedMs: Date.now(), rows: 0 };
  return {
    progress,
    async run(signal) {
      await runRebuild(setup, store, held, progress, signal);
      if (!signal.aborted) await warn();
    },
  };
}
