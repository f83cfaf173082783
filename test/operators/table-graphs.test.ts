import { expect, test } from 'vitest';
import { RUNS } from './scenario.ts';

const search = '../soak/tables/search.mjs';

test('random graphs of tables equal their queries in SQLite at every commit, under faults', async () => {
  const { searchTables } = await import(search);
  const { compared, operators, faults, limits } = await searchTables({ seed: RUNS.seed, runs: RUNS.numRuns });
  expect(Math.min(compared.commits, compared.table, compared.sink)).toBeGreaterThan(50);
  expect(Object.keys(operators)).toHaveLength(9);
  expect(Object.keys(faults).length).toBeGreaterThan(10);
  expect(Object.keys(limits)).toEqual(expect.arrayContaining(['cache', 'chunk', 'spill']));
});
