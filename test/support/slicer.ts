import { onTestFinished } from 'vitest';
import { Slicer } from '../../src/base/slicer.ts';
import { systemClock } from '../../src/io/system-clock.ts';

/** A slicer on a clock that moves by a millisecond at each look, so that work stops at the same places in every run. */
export function hurriedSlicer(sliceMs: number): Slicer {
  let nowMs = 0;
  return new Slicer({ ...systemClock, steadyMs: () => nowMs++ }, sliceMs, () => nowMs);
}

/** Stands for an application: calls back in every turn of the event loop, until the test ends or it is stopped. */
export function onEveryTurn(callback: () => void): () => void {
  const turn = () => ((next = setImmediate(turn)), callback());
  let next = setImmediate(turn);
  const stop = () => clearImmediate(next);
  onTestFinished(stop);
  return stop;
}
