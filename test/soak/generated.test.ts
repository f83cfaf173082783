import { expect, test } from 'vitest';

const SCHEDULES = 80;
/** Seeds on which a long search has found a fault. */
const FOUND = [3027572, 3054628, 3228991];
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
