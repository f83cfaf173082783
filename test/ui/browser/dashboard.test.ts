// The page in real Chromium, and the metrics in real promtool, against the built command.
import { spawnSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { root } from '../../support/files.ts';
import { component, HOUR, lines, program, serve, shop, TOKEN } from '../support.ts';
import { launchBrowser, openPage, WAIT } from './page.ts';
import { findPromtool } from './tools.ts';

const rules = join(root, 'docs/examples/alerts.yml');
const HOSTILE = '<script>window.hit = 1</script><img src=x onerror="window.hit = 1">';

let browser: Browser;
let promtoolPath: string;

beforeAll(async () => {
  promtoolPath = findPromtool();
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

function promtool(args: string[], input?: string) {
  const { status, stdout, stderr } = spawnSync(promtoolPath, args, { input, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

const open = (url: string) => openPage(browser, url);

const orders = (count: number, time: number) =>
  lines(Array.from({ length: count }, (_, i) => ({ item: `item-${i}`, time, price: 1 })));

test('the page follows a running pipeline, and says what holds it up', async () => {
  const { w, ui } = await shop(
    {
      'in/east.jsonl': orders(120, 3 * HOUR),
      'in/west.jsonl': `${lines([{ item: HOSTILE, time: 1000, price: 5 }])}${HOSTILE}\n`,
    },
    '--conf',
    'leister.sink.backlog.bytes=0',
  );
  const { page, mishaps, text, count } = await open(ui.url);
  await expect.poll(() => count('Rows in this run'), WAIT).toBe(121);
  w.append('in/east.jsonl', orders(1000, 3 * HOUR));
  await expect.poll(() => count('Rows in this run'), WAIT).toBe(1121);
  await text('#graph .node b').toBe('orders\nread\nsold\nhourly\nreport\ncommit');
  expect(await page.locator('#charts canvas').count()).toBe(3);

  await text('#entries tr:first-child code').toBe(`${HOSTILE}\n1`);
  await text('#letters code').toBe(HOSTILE);
  const inOrder = Array.from({ length: 1000 }, (_, i) => `item-${i}`).sort();
  await text('#entries tr:last-child td:first-child').toBe(inOrder[48]);
  await page.click('#entries-pager :text("Next")');
  await text('#entries tr:first-child td:first-child').toBe(inOrder[49]);
  await page.fill('#state-search', 'item-119');
  await text('#entries code').toBe('item-119\n2');
  await page.selectOption('#state-name', 'hourly');
  await text('#entries').toMatch(/item-119\s+1970-01-01 03:00:00 \+ 1 h/);

  await text('#partitions tr.warn').toMatch(/^in\/west.jsonl holds back/);
  await text('.answer:nth-child(3)').toMatch(
    /Waiting for in\/west.jsonl.*2 h 59 min behind.*1,001 open windows/s,
  );

  const { text: metrics } = await ui.request('metrics');
  promtool(['check', 'metrics'], metrics);
  expect(metrics).toContain('leister_rows_total{pipeline="shop"} 1121\n');
  const manual = readFileSync(join(root, 'docs/reference/monitoring.md'), 'utf8');
  for (const [, name] of metrics.matchAll(/^# TYPE (\w+)/gm)) expect(manual).toContain(`\`${name}\``);

  w.write('stuck', '');
  w.append('in/west.jsonl', lines([{ item: 'tea', time: 2 * HOUR, price: 1 }]));
  await text('.answer:nth-child(2) strong').toBe('Sink report');
  await text('.answer:nth-child(1) strong').toMatch(/^Behind for/);
  expect(component(await ui.overview(), 'read').backPressure).toBeGreaterThan(0.7);
  w.write('down', HOSTILE);
  rmSync(w.path('stuck'));
  await text('#status').toBe('failing');
  await text('#problems').toContain(HOSTILE);
  await text('#graph .node.bad b').toBe('report');
  await text('.answer:nth-child(2)').toMatch(/Sink report\s+It fails/);
  await text('.answer:nth-child(3) strong').toBe('Waiting for the pipeline');
  await text('#graph').not.toContain('nothing left to read');
  // A call hangs only after a whole timeout, so test/run/pipeline/troubles.test.ts looks for that metric.
  const ruled = readFileSync(rules, 'utf8').match(/leister_(?!hung_call)\w+/g)!;
  const missing = async () => {
    const { text: troubled } = await ui.request('metrics');
    return ruled.filter((name) => !(metrics + troubled).includes(`\n${name}{`));
  };
  await expect.poll(missing, WAIT).toEqual([]);
  promtool(['check', 'metrics'], (await ui.request('metrics')).text);

  await page.setViewportSize({ width: 360, height: 700 });
  await page.emulateMedia({ colorScheme: 'dark' });
  await expect.poll(() => page.evaluate('document.documentElement.scrollWidth'), WAIT).toBe(360);
  expect(await page.locator('main script, main img').count()).toBe(0);
  expect(await page.evaluate('window.hit')).toBeUndefined();
  expect(mishaps).toEqual([]);

  ui.child.kill('SIGKILL');
  await text('#status').toBe('disconnected');
});

test("the page finds a topology's slow bolt, and then shows its saved state to who has the token", async () => {
  const { cwd } = workspace();
  const ui = await serve(cwd, ['run', program('clicks'), '--workers', '2', '--ui', '0']);
  const { mishaps, text, count, page } = await open(ui.url);
  await text('.answer:nth-child(1) strong').toBe('No, it is held back');
  await text('.answer:nth-child(2) strong').toBe('Bolt lookup');
  await text('#problems code').toBe('<b>no such visitor</b>');
  await text('#entries td:first-child').toBe([0, 1, 2, 3, 4].map((n) => `/page/${n}`).join('\n'));
  const acked = await count('Acked');
  await expect.poll(() => count('Acked'), WAIT).toBeGreaterThan(acked);
  expect(await count('Failed')).toBeGreaterThan(0);
  const overview = await ui.overview(({ edges }) => edges.every(({ rowsPerSecond }) => rowsPerSecond > 0));
  expect(overview.edges).toMatchObject([
    { from: 'clicks', to: 'lookup', detail: 'shuffle' },
    { from: 'lookup', to: 'views', detail: 'by page' },
  ]);
  const { text: metrics } = await ui.request('metrics');
  promtool(['check', 'metrics'], metrics);
  expect(metrics).toContain('leister_user_metric{pipeline="clicks",name="answer",component="clicks"} 42\n');
  expect(mishaps).toEqual([]);
  await page.close();
  ui.child.kill('SIGTERM');
  expect((await ui.exited).code).toBe(0);

  const saved = await serve(cwd, ['ui', '--host', '127.0.0.2', '--port', '0'], TOKEN);
  const locked = await open(saved.url);
  await locked.text('#status').toBe('locked');
  await locked.page.fill('#token', TOKEN);
  await locked.page.keyboard.press('Enter');
  await locked.text('#entries').toContain('/page/4');
  await locked.text('.answer:nth-child(1) strong').toBe('Not seen from outside');
  await locked.text('#counts dt').toBe('Txid');
  expect(locked.mishaps).toEqual([]);
});

test('the page does not pass off objects as ranked', async () => {
  const { cwd } = workspace({ 'sales.csv': 'shop,cents\nnorth,1\nsouth,2\n' });
  const ui = await serve(cwd, [
    'run',
    join(root, 'docs/examples/starter/sales.mts'),
    '--follow',
    '--ui',
    '0',
  ]);
  const { page, text } = await open(ui.url);
  await text('#entries td:first-child').toBe('north\nsouth');
  await page.click('#state-top');
  await text('#entries').toMatch(/^Only numbers are ranked/);
});

test('promtool accepts the alert rules, and each fires when it should', () => {
  expect(promtool(['check', 'rules', rules])).toContain('8 rules found');
  expect(promtool(['test', 'rules', join(import.meta.dirname, 'alerts.test.yml')])).toContain('SUCCESS');
});
