// Plays the schedules of some seeds, counts what they met, and shrinks one that fails.
import fc from 'fast-check';
import { helpersText } from './code.mjs';
import { Disagreement } from './compare.mjs';
import { play } from './play.mjs';
import { schedules, schedulesWithAsOf, schedulesWithStatistics, schedulesWithTables } from './schedules.mjs';

/** From here on, every third seed draws decimals, scores, deviations and sketches. */
export const FIRST_STATISTICS_SEED = 6_000_000;
/** From here on, even seeds draw tables. Tests and planted faults rely on what the lower seeds give. */
export const FIRST_TABLE_SEED = 4_000_000;
/** From here on, every eighth seed draws as-of joins. */
export const FIRST_AS_OF_SEED = 5_000_001;

export function scheduleOf(seed) {
  if (seed >= FIRST_AS_OF_SEED && (seed - FIRST_AS_OF_SEED) % 8 === 0)
    return fc.sample(schedulesWithAsOf, { seed, numRuns: 1 })[0];
  const hasTables = seed >= FIRST_TABLE_SEED && seed % 2 === 0;
  if (seed >= FIRST_STATISTICS_SEED && seed % 3 === 0)
    return fc.sample(schedulesWithStatistics(hasTables), { seed, numRuns: 1 })[0];
  return fc.sample(hasTables ? schedulesWithTables : schedules, { seed, numRuns: 1 })[0];
}

/** What went wrong, without its names and numbers, so that shrinking keeps to one failure. */
export const signOf = (error) =>
  error.message
    .split('\n')[0]
    .replace(/\d+/g, '')
    .replace(/"[^"]*"/g, '"…"');

/** Counts by group and name. */
export function addTo(tally, group, name, count = 1) {
  tally[group] ??= {};
  tally[group][name] = (tally[group][name] ?? 0) + count;
}

/** Plays one schedule. It has passed only if something was compared. Gives its error, if it has one. */
export async function tryOut(seed, tally) {
  const { error, unfixed, met, compared } = await play(scheduleOf(seed));
  addTo(tally, 'schedules', error ? 'failed' : compared > 0 ? 'passed' : 'not counted: nothing was compared');
  if (error || compared === 0) return error;
  addTo(tally, 'compared', 'entries, rows and letters', compared);
  if (unfixed) addTo(tally, 'ended early, since the manual fixes no result', unfixed);
  for (const [group, name] of met) addTo(tally, group, name);
  return undefined;
}

/** The story of the smallest schedule that fails as this seed's does. */
export async function explain(seed, error) {
  const failsAlike = async (schedule) => {
    const other = (await play(schedule)).error;
    return other !== undefined && signOf(other) === signOf(error);
  };
  const property = fc.asyncProperty(schedules, async (schedule) => !(await failsAlike(schedule)));
  const original = scheduleOf(seed);
  const options = { examples: [[original]], numRuns: 1, interruptAfterTimeLimit: 60_000 };
  const { counterexample } = await fc.check(property, options);
  const smallest = await play(counterexample?.[0] ?? original);
  const found = smallest.error ?? error;
  const sign = found instanceof Disagreement || found.code ? found.message : found.stack;
  return `${helpersText}\n${smallest.story()}\n${sign}\nTo see it again: npm run soak -- --only generated --seed ${seed} --schedules 1`;
}
