import { storedName, type Conversion } from '../../contracts/program.ts';
import type { Attempt } from './attempt.ts';
import { bootstrap } from './reading.ts';

/** Runs the conversions, migrations and refills that are still to do. Those of a state that the program lacks wait for its return. */
export async function convert(attempt: Attempt): Promise<void> {
  const { wiring, stopping } = attempt.coordinator;
  const names = [...new Set(wiring.plan.steps.map(({ name }) => name))].reverse();
  while (!stopping.aborted) {
    const { conversions = [], refills = [], migrations = [] } = attempt.head.progress;
    const next = (of: Conversion['of']): Conversion | undefined =>
      names.flatMap((name) => conversions.filter((one) => one.name === name && one.of === of))[0];
    if (migrations.length > 0 && !next('keys')) {
      await attempt.runBatch({ kind: 'migrate' });
      continue;
    }
    // Refills and timers release rows, which must find the states after them converted, and those states' own rows gone.
    const conversion = next('keys') ?? (refills.length > 0 ? undefined : next('timers'));
    if (!conversion && refills.length === 0) return;
    if (!conversion && !next('timers')) await bootstrapLookups(attempt, refills);
    if (stopping.aborted) return;
    await attempt.runBatch(conversion ? { kind: 'convert', conversion } : { kind: 'refill' });
  }
}

/** What a refill sends may be looked up. So bootstrap sources come first, but for those that feed what is refilled. */
async function bootstrapLookups(attempt: Attempt, refills: readonly string[]): Promise<void> {
  const { plan, outline } = attempt.coordinator.wiring;
  const { program, drain } = attempt.head.progress;
  const isRefilled = (name: string): boolean => refills.includes(storedName(program, name));
  const sources = plan.sources.filter(
    (source) => source.bootstrap && !outline.namesBelow(source.nodes).some(isRefilled),
  );
  if (sources.length > 0 && !drain)
    await bootstrap(
      attempt,
      sources.map(({ name }) => name),
    );
}
