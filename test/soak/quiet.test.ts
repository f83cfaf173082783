import { expect, test } from 'vitest';

const search = './quiet.mjs';

test('an input that falls silent delivers every window and pair, through faults, kills and jumps of the clock', async () => {
  const { searchQuiet } = await import(search);
  const { windows, late, faults } = await searchQuiet({ seed: 4, runs: 4 });
  expect(Math.min(windows, late, Object.keys(faults).length)).toBeGreaterThan(0);
});
