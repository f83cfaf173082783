// The step between taking the store and starting the topology.
import { prepareStore } from '../../batch/deploy/prepare.ts';
import { unflushedSinks } from '../../batch/deploy/unflushed.ts';
import type { TakenStore } from '../../stores/open-store.ts';
import type { Setup } from './setup.ts';

/**
 * Work that is too long for `start` to wait for. Its failure rejects `done`, and pushes wait for its end. A stop
 * aborts `signal`: it then returns early, and the topology is not started.
 */
export type LongWork = (signal: AbortSignal) => Promise<void>;

/** Brings the store into line with the plan, or refuses the run. Gives what is left to do before the first batch. */
export async function prepareRun(setup: Setup, taken: TakenStore): Promise<LongWork | undefined> {
  const { plan, options, notice } = setup;
  const { reset = [] } = options;
  (await prepareStore(taken.retryingStore, plan, { reset })).forEach(notice);
  (await unflushedSinks(taken.retryingStore, plan)).forEach(notice);
  return undefined;
}
