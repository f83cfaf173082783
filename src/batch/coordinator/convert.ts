import type { Conversion } from '../../contracts/program.ts';
import type { Attempt } from './attempt.ts';

/** Runs the conversions and refills that are still to do. Those of a state that the program lacks wait for its return. */
export async function convert(attempt: Attempt): Promise<void> {
  const { wiring, stopping } = attempt.coordinator;
  const names = [...new Set(wiring.plan.steps.map(({ name }) => name))].reverse();
  while (!stopping.aborted) {
    const { conversions = [], refills = [] } = attempt.head.progress;
    const next = (of: Conversion['of']): Conversion | undefined =>
      names.flatMap((name) => conversions.filter((one) => one.name === name && one.of === of))[0];
    // Refills and timers release rows, which must find the states after them converted, and those states' own rows gone.
    const conversion = next('keys') ?? (refills.length > 0 ? undefined : next('timers'));
    if (!conversion && refills.length === 0) return;
    await attempt.runBatch(conversion ? { kind: 'convert', conversion } : { kind: 'refill' });
  }
}
