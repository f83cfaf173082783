// What the page says of inputs that hold results back, and of tables, rebuilds and standbys.
import { rmSync } from 'node:fs';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { HOUR, lines, program, serve, shop } from '../support.ts';
import { launchBrowser, openPage } from './page.ts';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser?.close());

const sale = (time: number) => lines([{ item: 'tea', time, price: 1 }]);
const samples = async (ui: Awaited<ReturnType<typeof serve>>, name: string) =>
  (await ui.request('metrics')).text.split('\n').filter((line) => line.startsWith(`leister_${name}{`));

test('a partition is blamed while it holds a result back, and one that has vanished is named', async () => {
  const { w, ui } = await shop({
    'in/a.jsonl': sale(0),
    'in/b.jsonl': sale(0),
    'in/c.jsonl': sale(5 * HOUR + 600_000),
  });
  const { text, read, shot } = await openPage(browser, ui.url);
  await text('#partitions tr.warn td:first-child').toMatch(
    /^in\/a.jsonl holds back.*in\/b.jsonl holds back/s,
  );
  await text('#findings li:first-child strong').toBe('Results are waiting for in/a.jsonl and 1 other');
  expect(await samples(ui, 'watermark_holder')).toHaveLength(2);

  let time = 0;
  const trickle = setInterval(() => w.append('in/b.jsonl', sale((time += 1))), 100);
  onTestFinished(() => clearInterval(trickle));
  w.append('in/a.jsonl', sale(5 * HOUR + 600_000));
  await text('#findings').toMatch(
    /^Results are waiting for in\/b.jsonl\s*Details.*5 h (9|10) min behind the furthest.*producer lags/s,
  );
  expect(await read('#verdict')).not.toContain('idleAfter');
  expect(await read('#verdict h2')).toBe('Something needs a look');
  await shot('trickle');
  clearInterval(trickle);

  // It is still the lowest by ten minutes, but within the open hour.
  w.append('in/b.jsonl', sale(5 * HOUR));
  await text('#verdict h2').toBe('Nothing is wrong');
  expect(await read('#partitions')).not.toContain('holds back');
  const { store } = await ui.overview();
  expect(store.states[1]).toMatchObject({ heldBy: null, behindMs: 600_000 });
  expect(store.partitions.flatMap(({ holds }) => holds)).toEqual([]);
  expect(await samples(ui, 'watermark_holder')).toEqual([]);

  const holdersAt = async (times: Record<string, number>, lowest: number, behindMs: number) => {
    for (const [name, time] of Object.entries(times)) w.append(`in/${name}.jsonl`, sale(time));
    const { store } = await ui.overview(
      ({ store }) => store.states[1].watermark === lowest && store.states[1].behindMs === behindMs,
    );
    return store.partitions.flatMap(({ partition, holds }) => holds.map(() => partition));
  };
  // A second behind is enough where an hour ends between them, and of three that are level none is blamed.
  const end = 6 * HOUR;
  expect(await holdersAt({ a: end, b: end - 1000, c: end }, end - 1000, 1000)).toEqual(['in/b.jsonl']);
  expect(await holdersAt({ b: end }, end, 0)).toEqual([]);

  rmSync(w.path('in/b.jsonl'));
  await text('#findings li:first-child strong').toBe('in/b.jsonl has vanished from source “orders”');
  expect(await samples(ui, 'source_vanished_partitions')).toEqual([
    'leister_source_vanished_partitions{pipeline="shop",source="orders"} 1',
  ]);
});

async function expectBlamed(prices: string) {
  const w = workspace({ 'orders/a.jsonl': lines([{ id: 1, item: 'tea', time: HOUR, price: 1 }]) });
  const run = [
    'run',
    program('ledger'),
    '--arg',
    `prices=${prices}`,
    '--state',
    's.db',
    '--follow',
    '--ui',
    '0',
  ];
  const ui = await serve(w.cwd, run);
  const { text, read, shot } = await openPage(browser, ui.url);
  await text('#findings').toMatch(
    /^Results are waiting for source “prices”.*no file.*1 waiting row, and its right side is behind.*Check its path/s,
  );
  expect(await read('#verdict, #answers, #partitions')).not.toMatch(/idleAfter|holds back/);
  expect(await read('#verdict, #answers')).not.toContain('a.jsonl');
  expect(await read('#graph .node.warn b')).toContain('prices');
  expect(await samples(ui, 'watermark_holder')).toEqual([
    'leister_watermark_holder{pipeline="ledger",state="priced",source="prices",partition=""} 1',
  ]);
  await shot('join');

  const file = prices.replace('*', 'a');
  w.write(file, lines([{ item: 'tea', time: HOUR }]));
  await text('#verdict h2').toBe('Nothing is wrong');
  rmSync(w.path(file));
  await text('#findings').toContain(`${file} has vanished from source “prices”`);
}

test('the side of a join that has no file is blamed, and not the other', async () => {
  await Promise.all(['prices/*.jsonl', 'prices.jsonl'].map(expectBlamed));
});

test('the page shows tables, a rebuild with its progress, and for whom a standby waits', async () => {
  const orders = Array.from({ length: 40 }, (_, id) => ({ id, item: `item-${id % 3}`, price: 2 }));
  const w = workspace({ 'orders/a.jsonl': lines(orders) });
  const run = ['run', program('ledger'), '--state', 's.db'];
  await w.ok(...run);
  w.write('gate', '30');
  const live = [...run, '--follow', '--ui', '0'];
  const ui = await serve(w.cwd, [
    ...live,
    '--rebuild',
    'orders',
    '--rebuild',
    'revenue',
    '--batch-size',
    '1',
  ]);
  const { page, text, read, count, shot } = await openPage(browser, ui.url);
  await text('#findings').toMatch(/^Rebuilding “orders”, “revenue”: 75%.*read 30 of 40 rows/s);
  expect(await read('#status')).toBe('rebuilding');
  expect(await page.locator('#status.ok, #verdict.ok').count()).toBe(0);
  expect(await samples(ui, 'rebuilding')).toEqual(['leister_rebuilding{pipeline="ledger"} 1']);
  await shot('rebuild');

  rmSync(w.path('gate'));
  const second = await serve(w.cwd, [...live, '--standby']);
  await text('#verdict h2').toBe('Nothing is wrong');
  expect([await count('Rows in all runs'), await count('Rows in this run')]).toEqual([40, 0]);
  expect(await read('#graph .title')).toMatch(/orders\s+table\s+revenue\s+table/);
  expect(await read('#graph, #components, #states')).not.toContain('~');
  await page.click('#states summary');
  await text('#states tr:has(summary)').toMatch(/^revenue table\s+1 inner state\s+revenue~rows/);

  const standby = await openPage(browser, second.url);
  await standby
    .text('#findings li:first-child strong')
    .toBe(`Standing by for process ${ui.child.pid} on this machine`);
  expect(await standby.read('#status')).toBe('standby');
  await standby.shot('standby');
  ui.child.kill('SIGTERM');
  await standby.text('#verdict h2').toBe('Nothing is wrong');
});
