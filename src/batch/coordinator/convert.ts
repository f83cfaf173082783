import type { Conversion } from '../../contracts/program.ts';
import type { Attempt } from './attempt.ts';

/** Runs the conversions that are still to do. Those of a state that the program lacks wait for its return. */
export async function convert(attempt: Attempt): Promise<void> {
  const { wiring, stopping } = attempt.coordinator;
  const names = [...new Set(wiring.plan.steps.map(({ name }) => name))].reverse();
  while (!stopping.aborted) {
    const { conversions = [] } = attempt.head.progress;
    const next = (of: Conversion['of']): Conversion | undefined =>
      names.flatMap((name) => conversions.filter((one) => one.name === name && one.of === of))[0];
    // Timers release rows, which must find the states after them converted, and those states' own rows gone.
    const conversion = next('keys') ?? next('timers');
    if (!conversion) return;
    await attempt.runBatch({ kind: 'convert', conversion });
  }
}
