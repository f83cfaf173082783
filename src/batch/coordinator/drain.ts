import type { Step } from '../../contracts/plan.ts';
import type { Horizon, Store } from '../../contracts/store.ts';
import { laterHorizon } from '../committer.ts';
import { dueAt } from '../state/timer-queue.ts';
import type { Attempt } from './attempt.ts';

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
  const { wiring, env, stopping } = attempt.run;
  const { drain: resumed, drained } = attempt.head.progress;
  if (drained) return;
  const steps = wiring.plan.steps.filter((_, index) => wiring.keepsWatermark(index));
  let horizon = resumed?.horizon ?? (await horizonOver(env.store, steps, { event: null, wall: null }));
  if (!resumed && horizon.event === null && horizon.wall === null) return;

  const first = steps.findIndex(({ name }) => name === resumed?.name);
  for (const step of steps.slice(Math.max(0, first))) {
    // Asked once for each state: later, timers that set themselves again would push it on for ever.
    if (step !== steps[first]) horizon = await horizonOver(env.store, [step], horizon);
    for (let due = true; due;) {
      if (stopping.aborted) return;
      ({ due } = await attempt.runBatch({ kind: 'drain', drain: { name: step.name, horizon } }));
      horizon = attempt.head.progress.drain!.horizon;
    }
  }
  await attempt.runBatch({ kind: 'drain', drain: null });
}
