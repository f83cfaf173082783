// Has the model do what one run of the engine was told to do, and requires that both end in the same way.
import { Disagreement } from './compare.mjs';
import { isComputed } from './graph.mjs';
import { Unfixed } from './model/order.mjs';
import { Stopped } from './model/pass.mjs';
import { dependsOnCuts, perform } from './model/run.mjs';

/** Where a run that ended early got to, if that is a point that the model has. */
export function pointReached({ saved, graph }, { commits, cuts, lastRead, leftTimers, draining }) {
  if (commits === 0) return { phase: 'start' };
  if (leftTimers) return undefined;
  if (draining) return saved.drain ? undefined : { phase: 'drain', name: draining };
  if (!lastRead) return undefined;
  const isTable = (id) => graph.named(id.split(' ')[0]).bootstrap;
  if (![...cuts.at(-1).keys()].every(isTable)) return { phase: 'read' };
  // An operator over tables may be computed before a bootstrap source is read, or after it.
  return graph.nodes.some(isComputed) ? undefined : { phase: 'tables' };
}

function stops(run, orders) {
  try {
    perform(run, orders);
    return false;
  } catch (error) {
    if (error instanceof Stopped) return true;
    throw error;
  }
}

/** `seen` is how the engine's run ended, what it met and how far it got. */
export function follow(run, orders, seen) {
  const { saved, graph } = run;
  const { end, cuts, limits } = seen;
  const followsCuts = dependsOnCuts(run);
  const isFiringCut = limits.includes('firing') || limits.includes('batch bytes');
  run = { ...run, isFiringCut, isPageCut: limits.includes('page') };
  if (followsCuts && isFiringCut) throw new Unfixed('a result depends on a cut between two timers');
  // A batch that is full may not have looked at a partition that is idle.
  const mayBeFull =
    limits.includes('batch bytes') || limits.includes('lead') || graph.all('mapAsync').length > 0;
  if ((followsCuts || end !== 'finished') && mayBeFull && graph.nodes.some(({ idleAfter }) => idleAfter))
    throw new Unfixed('a result depends on when a partition is found idle');

  if (
    graph.nodes.some(({ keep }) => keep !== undefined) &&
    (end !== 'finished' || (orders.retries && saved.letters.length > 0))
  )
    throw new Unfixed('a stop or a retry meets windows that are due to be forgotten');
  if (end === 'threw') {
    const trial = { ...run, saved: structuredClone(saved), met() {} };
    if (!stops(trial, { ...orders, cuts: [...(followsCuts ? cuts : []), undefined] })) {
      if (followsCuts || isFiringCut)
        throw new Unfixed('a throw depends on the cut of a batch that was not committed');
      throw new Disagreement('The run stops on a throw, and the model has none.');
    }
  }
  const last = end === 'finished' ? undefined : pointReached(run, seen);
  if (end !== 'finished' && !last) throw new Unfixed('a throw stops the run between two timers or phases');
  const before = new Set(saved.letters);
  if (stops(run, { ...orders, last, cuts: followsCuts || last ? cuts : [undefined] }))
    throw new Disagreement('The model stops on a throw, and the run goes past it.');
  if (
    orders.retries &&
    seen.wasRestarted &&
    saved.letters.some((letter) => letter.place && !before.has(letter))
  )
    throw new Unfixed('a run that is started again retries its own letters');
}
