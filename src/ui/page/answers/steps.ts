// The user's own functions: which takes the time, and which holds a thread.
import type { Component, Hold, Overview, Step } from '../../shapes.ts';
import { ago, clipped, percent, wholeSeconds } from '../words.ts';
import { sentences, titleOf, type Finding } from './finding.ts';

const HOLD_WARNS_MS = 60_000;
const HOLD_SHOWN_MS = 3_600_000;

export const stepTitle = ({ name, code }: Pick<Step, 'name' | 'code'>): string =>
  `Step ${clipped(name, 200)} (${clipped(code)})`;

/** Those under way, but for a slow step that lets go after each batch and has not yet taken twice its last time. */
function stuckHolds({ holds }: Overview): Hold[] {
  const isUsual = ({ worker, step, sinceMs, forMs }: Hold): boolean =>
    holds.some(
      (last) =>
        last.isOver &&
        last.worker === worker &&
        last.step === step &&
        sinceMs - last.sinceMs < 2 * last.forMs &&
        forMs < 2 * last.forMs,
    );
  return holds.filter((hold) => !hold.isOver && !isUsual(hold));
}

export const isHeld = (overview: Overview): boolean => stuckHolds(overview).length > 0;

/** The slowest step, if it accounts for much of the time that the busiest component works. */
export function slowStep({ steps: [step] }: Overview, busiest: Component | undefined): Step | undefined {
  const enough = (busiest?.capacity ?? 0) / (step?.component === busiest?.id ? 3 : 1);
  return step && step.share >= enough ? step : undefined;
}

export function stepAdvice({ steps }: Overview, step: Step): string {
  const [next] = steps.filter((other) => other !== step && other.share >= step.share / 3);
  return sentences(
    / > mapAsync(#\d+)?$/.test(step.name)
      ? 'Make its calls faster, or raise its concurrency.'
      : 'Make it faster, or share the work among more --workers. A partition is read by one worker only.',
    next && `Next is ${clipped(next.name, 200)}, at ${percent(next.share)}.`,
  );
}

/** Those under way or, if there are none, the last. */
export function holdFindings(overview: Overview): Finding[] {
  const { holds, timeMs } = overview;
  const shown = isHeld(overview) ? stuckHolds(overview) : holds.filter(({ isOver }) => isOver).slice(0, 1);
  return shown.flatMap((hold): Finding[] => {
    const { worker, sinceMs, forMs, isOver } = hold;
    const thread = worker === null ? 'the main thread' : `worker ${worker}`;
    const { title, component } = holderOf(overview, hold);
    const advice =
      hold.step === null
        ? 'Look for a long synchronous call in a source, a sink or code that follows an await.'
        : 'Look there for an endless loop, or for synchronous calls that take long.';
    const [id, time] = [`hold ${worker}`, wholeSeconds(forMs)];
    if (!isOver) {
      const detail = `That thread's figures are stale: ${time} old. It is restarted after topology.worker.timeout.secs.`;
      return [
        { id, level: 'bad', headline: `${title} has held ${thread} for ${time}`, detail, advice, component },
      ];
    }
    const ageMs = timeMs - sinceMs - forMs;
    if (ageMs >= HOLD_SHOWN_MS) return [];
    // An application's own code, or a machine that is short of processors, holds a thread too.
    const isFault = hold.step !== null && ageMs < HOLD_WARNS_MS;
    return [
      {
        id,
        level: isFault ? 'warn' : 'note',
        headline: `${title} held ${thread} for ${time}`,
        detail: `That ended ${ago(sinceMs + forMs, timeMs)}. Nothing else ran on that thread meanwhile.`,
        ...(isFault && { advice }),
      },
    ];
  });
}

function holderOf(
  { components, steps }: Overview,
  { step, code }: Hold,
): { title: string; component?: string } {
  if (step === null) return { title: 'Something' };
  if (code !== null)
    return {
      title: stepTitle({ name: step, code }),
      component: steps.find(({ name }) => name === step)?.component,
    };
  const part = components.find(({ id }) => id === step);
  return { title: part ? titleOf(part) : clipped(step), component: part?.id };
}
