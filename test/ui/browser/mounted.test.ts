// The web example in real Chromium: its live page, and the dashboard under a base and behind a login.
import { chromium, type Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { serveExample } from '../../e2e/web-example.ts';
import { tempDir } from '../../support/files.ts';
import { findChromium } from './tools.ts';

const WAIT = { timeout: 90_000, interval: 100 };

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: findChromium(),
    args: ['--disable-gpu', '--disable-quic'],
  });
});
afterAll(() => browser?.close());

test('the live page follows the pushes, and the dashboard works under its base with and without the slash', async () => {
  const app = await serveExample(tempDir());
  const page = await browser.newPage({ httpCredentials: { username: 'admin', password: app.password } });
  onTestFinished(() => page.close());
  const mishaps: string[] = [];
  page.on('pageerror', (error) => mishaps.push(error.message));
  page.on('response', (response) => response.status() === 404 && mishaps.push(response.url()));
  const text = (selector: string) => expect.poll(() => page.locator(selector).innerText(), WAIT);

  await expect.poll(() => app.post(0), WAIT).toBe(204);
  await page.goto(`${app.url}/`);
  await text('pre').toBe('p0 1');
  for (const id of [1, 3]) await app.post(id);
  await text('pre').toBe('p0 2\np1 1');

  for (const path of ['/admin', '/admin/']) {
    await page.goto(app.url + path);
    expect(page.url()).toBe(`${app.url}/admin/`);
    await text('#name').toBe('view-counts');
    await page.selectOption('#state-name', 'counts');
    await text('#entries').toMatch(/p0\s+2\s+Open\s+p1\s+1/);
  }
  const event = await page.evaluate(
    `new Promise((resolve) => (new EventSource('api/watch/counts?key=p0').onmessage = ({ data }) => resolve(data)))`,
  );
  expect(JSON.parse(event as string)).toMatchObject({ key: 'p0', value: 2, last: true });
  expect(mishaps).toEqual([]);
});
