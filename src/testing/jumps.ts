// How far the clock must jump for something to happen in a pipeline.
import { allNodes } from '../contracts/plan.ts';
import { followsClock } from './exemptions.ts';
import { runTrial, type Schedule, type Subject } from './trial.ts';
import { watchOperators } from './watch.ts';

/** For a bolt that only reads `now`. */
const USUAL_SPANS_MS = [1000, 3_600_000];
/** A timer that renews itself fires once for each period of a jump. */
const RENEWALS_MAX = 20;

/** Lengths short of, at and beyond each wait that a run of the schedule shows. None if the clock cannot matter. */
export async function jumpsOf(subject: Subject, schedule: Schedule): Promise<number[]> {
  const plan = subject.plan();
  if (!followsClock(plan)) return [];
  const nodes = [...plan.sources, ...plan.steps].flatMap((stage) => allNodes(stage.nodes));
  const hasProcessingTime = nodes.some(({ kind }) => kind === 'processingTime');
  const spans = new Set(
    nodes.flatMap((node) =>
      node.kind === 'eventTime' ? [node.idleAfterMs ?? [], node.advanceAfterMs ?? []].flat() : [],
    ),
  );
  let jumpMaxMs = Infinity;
  const watched = (): typeof plan =>
    watchOperators(subject.plan(), (_, __, keyed, call, argument) =>
      call({
        setTimer(timer, rearmed, follows) {
          keyed.setTimer(timer, rearmed, follows);
          if (timer.clock !== 'wall' && !hasProcessingTime) return;
          // A drain fires timers ahead of the clock, so a period shows only against the timer before.
          const periodMs = timer.time - (argument as { time: number }).time;
          if (rearmed) jumpMaxMs = Math.min(jumpMaxMs, RENEWALS_MAX * Math.max(1, periodMs));
          if (timer.time > keyed.nowMs) spans.add(timer.time - keyed.nowMs);
        },
      }),
    );
  await runTrial({ ...subject, plan: watched, drain: true, runningClock: false }, schedule);
  return [...(spans.size > 0 ? spans : USUAL_SPANS_MS)]
    .sort((a, b) => a - b)
    .flatMap((spanMs) => [spanMs + 1, Math.ceil(spanMs / 2), spanMs, 2 * spanMs])
    .map((ms) => Math.min(ms, jumpMaxMs));
}
