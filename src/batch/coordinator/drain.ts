import type { Step } from '../../contracts/plan.ts';
import type { Horizon, Store } from '../../contracts/store.ts';
import { laterHorizon, NO_HORIZON } from '../commit/progress.ts';
import { latestEventTime } from '../event-times.ts';
import { dueAt } from '../keyed/state/timer-queue.ts';
import { NO_TIME } from '../protocol.ts';
import type { Attempt } from './attempt.ts';
import { convert } from './convert.ts';
import { forget } from './forget.ts';

async function horizonOver(store: Store, steps: readonly Step[], horizon: Horizon): Promise<Horizon> {
  for (const { name, operator } of steps) {
    for (const clock of operator.clocks ?? []) {
      const timer = await store.lastTimer(name, clock);
      if (timer) horizon = laterHorizon(horizon, { [clock]: dueAt(timer) });
    }
  }
  return horizon;
}

/** Starts or resumes a drain: each state in turn fires all that is due up to the horizon. */
export async function drain(attempt: Attempt): Promise<void> {
  const { wiring, env, stopping } = attempt.coordinator;
  const { progress } = attempt.head;
  // An attempt may have ended between the drain and its forgetting.
  if (progress.drained) return forget(attempt);
  const steps = wiring.plan.steps.filter(
    ({ name }, index) => wiring.keepsWatermark(index) && (progress.drain?.left!.includes(name) ?? true),
  );
  let drain = progress.drain ?? {
    name: '',
    horizon: await horizonOver(env.store, steps, NO_HORIZON),
    left: steps.map(({ name }) => name),
  };
  if (!progress.drain && drain.horizon.event === null && drain.horizon.wall === null) return;

  const partitions = await env.store.partitions();
  for (const step of steps) {
    const { name } = step;
    // Asked once for each state: later, timers that set themselves again would push it on for ever.
    if (name !== drain.name)
      drain = { ...drain, name, horizon: await horizonOver(env.store, [step], drain.horizon) };
    const expireTo = latestEventTime(wiring, name, progress, partitions) + 1;
    while (drain.left!.includes(name)) {
      if (stopping.aborted) return;
      await attempt.runBatch({ kind: 'drain', drain, expireTo });
      drain = attempt.head.progress.drain!;
    }
  }
  await attempt.runBatch({ kind: 'drain', drain: null, expireTo: NO_TIME });
  await convert(attempt);
  await forget(attempt);
}
