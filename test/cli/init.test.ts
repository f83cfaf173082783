// That the starter runs and passes its test once installed is checked in test/package.
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workspace } from '../e2e/workspace.ts';

test('init makes its folder, and says what to do next', async () => {
  const w = workspace();
  const { stdout, stderr } = await w.ok('init', 'my shop/totals');
  expect(readdirSync(w.path('my shop/totals'))).toEqual(['sales.csv', 'sales.mts', 'sales.test.mjs']);
  expect(stdout).toBe('');
  expect(stderr).toMatch(
    /Next:\n {2}cd 'my shop\/totals'\n {2}npm install PATH .*\n {2}npx leister run sales.mts/,
  );
});

test('init writes nothing when one of its files is there', async () => {
  const w = workspace({ 'sales.test.mjs': 'mine' });
  await w.fails(1, /Nothing was written, because sales.test.mjs exists already/, 'init');
  expect(readdirSync(w.cwd)).toEqual(['sales.test.mjs']);
  expect(readFileSync(w.path('sales.test.mjs'), 'utf8')).toBe('mine');
});

test('init writes neither through a link nor over a file named as its folder', async () => {
  const w = workspace({ notes: 'mine' });
  symlinkSync('elsewhere', w.path('sales.csv'));
  await w.fails(1, /sales.csv exists already/, 'init');
  expect(existsSync(w.path('elsewhere'))).toBe(false);
  await w.fails(1, /notes is not a folder/, 'init', 'notes');
});
