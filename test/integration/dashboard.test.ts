import { hostname } from 'node:os';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { workspace } from '../e2e/workspace.ts';
import { launchBrowser, openPage } from '../ui/browser/page.ts';
import { HOUR, lines, program, serve } from '../ui/support.ts';
import { startPostgres } from './servers/postgres.mjs';
import { startRedis } from './servers/redis.mjs';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser?.close());

test.each([
  ['PostgreSQL', startPostgres],
  ['Redis', startRedis],
])('the dashboard reads state on %s, outlasts its crash, and hides its password', async (_, startServer) => {
  const server = await startServer();
  onTestFinished(() => server.stop());
  const state = await server.newState();
  const { cwd } = workspace({
    'in/east.jsonl': `${lines(['tea', 'toast', 'tofu', 'egg'].map((item) => ({ item, time: HOUR, price: 1 })))}no\n`,
    'in/west.jsonl': lines([{ item: 'tea', time: 0, price: 1 }]),
  });
  const inside = await serve(cwd, ['run', program('shop'), '--state', state, '--follow', '--ui', '0']);
  await inside.overview(({ rows }) => rows === 5);
  const outside = await serve(cwd, ['ui', '--state', state, '--port', '0']);
  const seen: unknown[] = [];

  async function expectState(ui: typeof inside) {
    const overview = await ui.overview(
      ({ store, storeError }) => !storeError && store?.deadLetters === 1 && store.rows === 5,
    );
    expect(overview.store.states[1]).toMatchObject({
      openWindows: 5,
      heldBy: { partition: 'in/west.jsonl' },
    });
    expect(await ui.get('api/state/sold/tea')).toEqual({ key: 'tea', value: 2 });
    const page = await ui.get('api/state/sold?prefix=t&limit=2');
    const rest = await ui.get(`api/state/sold?prefix=t&after=${encodeURIComponent(page.next)}`);
    expect([page, rest].map(({ entries }) => entries.map(({ key }) => key))).toEqual([
      ['tea', 'toast'],
      ['tofu'],
    ]);
    expect(await ui.get('api/dead-letters?source=orders&search=EAST')).toMatchObject({
      letters: [{ row: 'no' }],
      counts: { selected: 1 },
    });
    seen.push(overview, await ui.request('metrics'));
  }

  const pages = await Promise.all([inside, outside].map(({ url }) => openPage(browser, url)));
  for (const ui of [inside, outside]) await expectState(ui);
  for (const { text } of pages) {
    await text('#findings').toMatch(/Results are waiting for in\/west.jsonl.*1 h behind.*1 dead letter/s);
    await text('#entries').toMatch(/tea\s+2/);
  }
  const saved = pages[1]!;
  await saved
    .text('#findings')
    .toContain(`A run has this state: process ${inside.child.pid} on ${hostname()}`);
  await server.kill();
  for (const { page, text, read, green } of pages) {
    await text('#findings li:first-child').toMatch(
      /^The store cannot be read.*stale: \d+ s old.*What to do/s,
    );
    expect(await page.getAttribute('#progress', 'data-stale')).toMatch(/^stale: \d+ s old$/);
    expect(await green('header, #verdict, #answers')).toEqual([]);
    seen.push(await read('body'));
  }
  await saved.shot('store-away');
  for (const ui of [inside, outside]) seen.push(await ui.overview(({ storeError }) => storeError));
  seen.push(await outside.overview(({ status }) => status === 'failing'));
  const refused = await outside.request('api/state/sold/tea');
  expect(refused.status).toBe(503);
  await server.restart();
  for (const ui of [inside, outside]) {
    await expectState(ui);
    ui.child.kill('SIGTERM');
    const { code, stderr } = await ui.exited;
    expect(code, stderr).toBe(0);
    seen.push(stderr);
    if (ui === inside) await saved.text('#findings').toContain('No run has this state');
  }
  expect(JSON.stringify([seen, refused])).not.toContain(server.password);
});
