// Plays the schedules of some seeds, counts what they met, and shrinks one that fails.
import fc from 'fast-check';
import { helpersText } from './code.mjs';
import { Disagreement } from './compare.mjs';
import { play } from './play.mjs';
import { withStatistics } from './programs.mjs';
import { schedules, Schedules } from './schedules.mjs';
import { withAsOf, withLiveWindows } from './themes.mjs';

/** The seeds that draw more than the usual: from `first` on, `every` so many. Tests and planted faults rely on the lower ones. */
export const VARIANTS = {
  live: { first: 7_000_002, every: 8, vary: withLiveWindows },
  asOf: { first: 5_000_001, every: 8, vary: withAsOf },
  statistics: { first: 6_000_000, every: 3, vary: withStatistics },
  tables: { first: 4_000_000, every: 2 },
  production: { first: 9_000_000, every: 1 },
};

export function scheduleOf(seed) {
  const has = ({ first, every }) => seed >= first && (seed - first) % every === 0;
  const variety = new Schedules(
    has(VARIANTS.tables),
    Object.values(VARIANTS).find(has)?.vary,
    has(VARIANTS.production),
  );
  return fc.sample(variety, { seed, numRuns: 1 })[0];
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
