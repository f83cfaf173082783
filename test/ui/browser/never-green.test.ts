// What the top of the page says of a run that is held, gone, or has rows that a sink has not taken.
import { rmSync } from 'node:fs';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { HOUR, lines, program, serve, shop } from '../support.ts';
import { launchBrowser, openPage, WAIT } from './page.ts';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser?.close());

const order = (id: number) => lines([{ id, item: 'tea', price: 1 }]);

test('figures are marked as stale while the thread is held, and when the run is gone', async () => {
  const w = workspace({ 'orders/a.jsonl': order(1) });
  const ui = await serve(w.cwd, ['run', program('ledger'), '--state', 's.db', '--follow', '--ui', '0']);
  const { page, text, read, green, shot, mishaps } = await openPage(browser, ui.url);
  await text('#commits tbody td:first-child').toBe('1');
  await text('#verdict h2').toBe('Nothing is wrong');
  expect(await green()).toContain('running');

  // A new txid pushes the selected row down, and the focus is in a panel that is drawn again.
  await page.focus('#states summary');
  await page.evaluate("getSelection().selectAllChildren(document.querySelector('#commits tbody td'))");
  w.append('orders/a.jsonl', order(2));
  await text('#commits tbody td:first-child').toBe('2\n1');
  expect(await page.evaluate('[String(getSelection()), document.activeElement.tagName]')).toEqual([
    '1',
    'SUMMARY',
  ]);
  await shot('green');

  w.write('held', '');
  w.append('orders/a.jsonl', order(3));
  await text('#findings li:first-child').toMatch(/stale: \d+ s old.*holds its main thread.*What to do/s);
  expect(await green()).toEqual([]);
  expect(await read('.answer strong')).toBe(Array(4).fill('Not known now').join('\n'));
  expect(await read('#status')).toBe('stale');
  expect(await page.getAttribute('#counts', 'data-stale')).toMatch(/^stale: \d+ s old$/);
  // The age ticks in the very sentence whose first words are selected.
  await page.evaluate(`{
    const { firstChild } = document.querySelector('#findings p');
    getSelection().setBaseAndExtent(firstChild, 4, firstChild, 17);
  }`);
  const age = async () => Number(/stale: (\d+) s/.exec(await read('#findings'))![1]);
  await expect.poll(age, WAIT).toBeGreaterThan(await age());
  expect(await page.evaluate('String(getSelection())')).toBe('figures below');
  await shot('held');

  rmSync(w.path('held'));
  await text('#status').toBe('running');
  expect(await page.locator('[data-stale]').count()).toBe(0);
  expect(mishaps).toEqual([]);

  ui.child.kill('SIGKILL');
  await text('#findings li:first-child').toMatch(
    /^Leister cannot be reached.*stale: \d+ s old.*start it again/s,
  );
  expect(await green()).toEqual([]);
  await page.fill('#state-search', 'x');
  await text('#entries').toContain('Leister cannot be reached.');
  expect(await read('body')).not.toMatch(/fetch/i);
});

test('a backlog and a hung call show live and from the store, as does whether a run has it', async () => {
  const sale = (time: number) => lines([{ item: 'tea', time, price: 1 }]);
  const { w, ui } = await shop(
    { 'in/a.jsonl': sale(0) + sale(HOUR), stuck: '' },
    ...['--conf', 'topology.message.timeout.secs=2', '--conf', 'leister.sink.backlog.bytes=5000'],
  );
  await ui.overview(({ rows }) => rows === 2);
  const saved = await serve(w.cwd, ['ui', '--state', 's.db', '--port', '0']);
  const [inside, outside] = await Promise.all([openPage(browser, ui.url), openPage(browser, saved.url)]);
  for (const { text } of [inside, outside]) {
    await text('#findings').toMatch(/A call hangs in sink:report.*write.*has not returned for \d+ s/s);
    await text('#findings').toMatch(
      /Sink report has not taken its rows.*1 txid \(\d+ B\) waits in the state, the oldest for \d+ s\. Input is still read until that reaches 5 kB.*Cause: /s,
    );
    await text('#verdict h2').toBe('Something is wrong');
    await text('#backlogs tbody').toMatch(/^report\s+1\s+\d+ B\s+limit 5 kB\s+\d+ s\s+\S/);
    await text('#hung-calls tbody').toMatch(/^sink:report\s+\d+ s/);
  }
  await outside.text('#findings').toContain(`A run has this state: process ${ui.child.pid} on this machine`);
  expect((await saved.request('metrics')).text).toContain('leister_state_in_use{pipeline="shop"} 1\n');
  await inside.shot('backlog');

  ui.child.kill('SIGKILL');
  await outside
    .text('#findings')
    .toMatch(/^The run .* seems to have died.*has not taken its rows.*run the pipeline/s);
  expect((await saved.request('metrics')).text).toContain('leister_state_in_use{pipeline="shop"} 0\n');
  await outside.shot('died');

  rmSync(w.path('stuck'));
  await w.ok('run', program('shop'), '--state', 's.db');
  await outside.text('#findings').toContain('No run has this state');
  await outside.text('#findings').not.toContain('has not taken');
  expect(outside.mishaps).toEqual([]);
});
