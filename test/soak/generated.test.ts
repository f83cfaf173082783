import { expect, test } from 'vitest';

const SCHEDULES = 80;
/** Seeds on which a long search has found a fault. */
const FOUND = [3027572, 3054628, 3228991, 5004768, 9000921, 9001545, 9002382, 9003937, 9101290];
const search = './generated/search.mjs';

test('generated programs agree with the model through deploys, resets, retries, drains and faults', async () => {
  const { tryOut, explain } = await import(search);
  const tally: Record<string, Record<string, number>> = {};
  for (const seed of [...Array.from({ length: SCHEDULES }, (_, i) => i + 1), ...FOUND]) {
    const error = await tryOut(seed, tally);
    if (error) expect.fail(await explain(seed, error));
  }
  expect(tally.schedules!.passed).toBeGreaterThan(0.9 * SCHEDULES);
  for (const group of ['actions', 'deploys', 'refusals', 'letters', 'faults', 'limits']) {
    expect(Object.keys(tally[group] ?? {}), group).not.toEqual([]);
  }
});

test.each([
  ['tables', 25, [/"table"/, /regroup/, /tableJoin/, /changes/, /another table/]],
  ['asOf', 10, [/asOf/]],
  ['statistics', 13, [/Decimal/, /m(in|ax)By/, /quantile/, /stddev/]],
  ['production', 40, [/"flaw":"missing"/, /keyed wrongly/, /"renames":\[\d/, /"migrates":true/]],
  ['live', 10, [/"keep":0/, /"op":"session"[^}]*isLive/]],
])('so do those of the variant "%s"', async (name, length, kinds) => {
  const { tryOut, explain, scheduleOf, VARIANTS } = await import(search);
  const seeds = Array.from({ length }, (_, i) => VARIANTS[name].first + VARIANTS[name].every * i);
  const tally: Record<string, Record<string, number>> = {};
  for (const seed of seeds) {
    const error = await tryOut(seed, tally);
    if (error) expect.fail(await explain(seed, error));
  }
  expect(tally.schedules!.passed).toBeGreaterThan(0.8 * length);
  const drawn = JSON.stringify(seeds.map(scheduleOf));
  for (const kind of kinds) expect(drawn).toMatch(kind);
});
