import { expect, test } from 'vitest';

const SCHEDULES = 80;
const AS_OF_SCHEDULES = 10;
const TABLE_SCHEDULES = 25;
/** Seeds on which a long search has found a fault. */
const FOUND = [3027572, 3054628, 3228991, 5004768];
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

test('generated as-of joins agree with the model too', async () => {
  const { tryOut, explain, FIRST_AS_OF_SEED } = await import(search);
  const tally: Record<string, Record<string, number>> = {};
  for (let i = 0; i < AS_OF_SCHEDULES; i++) {
    const seed = FIRST_AS_OF_SEED + 8 * i;
    const error = await tryOut(seed, tally);
    if (error) expect.fail(await explain(seed, error));
  }
  expect(tally.operators!.asOf).toBeGreaterThan(AS_OF_SCHEDULES / 3);
});

test('generated tables agree with the model too', async () => {
  const { tryOut, explain, FIRST_TABLE_SEED } = await import(search);
  const tally: Record<string, Record<string, number>> = {};
  for (let i = 0; i < TABLE_SCHEDULES; i++) {
    const seed = FIRST_TABLE_SEED + 2 * i;
    const error = await tryOut(seed, tally);
    if (error) expect.fail(await explain(seed, error));
  }
  expect(tally.schedules!.passed).toBeGreaterThan(0.8 * TABLE_SCHEDULES);
  expect(Object.keys(tally.operators!)).toEqual(
    expect.arrayContaining(['table', 'regroup', 'tableJoin', 'changes']),
  );
  expect(Object.keys(tally.deploys!)).toContain('another table');
});

test('generated decimals, scores, deviations and sketches agree with the model too', async () => {
  const { tryOut, explain, scheduleOf, FIRST_STATISTICS_SEED } = await import(search);
  const seeds = Array.from({ length: 13 }, (_, i) => FIRST_STATISTICS_SEED + 3 * i);
  const tally: Record<string, Record<string, number>> = {};
  for (const seed of seeds) {
    const error = await tryOut(seed, tally);
    if (error) expect.fail(await explain(seed, error));
  }
  expect(tally.schedules!.passed).toBeGreaterThan(0.8 * seeds.length);
  const drawn = JSON.stringify(seeds.map(scheduleOf));
  for (const kind of [/Decimal/, /m(in|ax)By/, /quantile/, /stddev/]) expect(drawn).toMatch(kind);
});
