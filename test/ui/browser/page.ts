// Opens the dashboard in real Chromium, and reads it as a person would.
import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { findChromium } from './tools.ts';

export const WAIT = { timeout: 90_000, interval: 100 };

export const launchBrowser = () =>
  chromium.launch({ executablePath: findChromium(), args: ['--disable-gpu', '--disable-quic'] });

export async function openPage(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  onTestFinished(() => page.close());
  page.setDefaultTimeout(WAIT.timeout);
  const mishaps: string[] = [];
  page.on('pageerror', (error) => mishaps.push(error.message));
  page.on('request', (request) => request.url().startsWith(url) || mishaps.push(request.url()));
  page.on('console', (message) => {
    if (message.type() === 'error' && !/status of (401|503)/.test(message.text()))
      mishaps.push(message.text());
  });
  await page.goto(url);
  const read = async (selector: string) => (await page.locator(selector).allInnerTexts()).join('\n');
  return {
    page,
    mishaps,
    read,
    text: (selector: string) => expect.poll(() => read(selector), WAIT),
    count: async (label: string) =>
      Number((await page.locator(`#counts dt:text-is("${label}") + dd`).innerText()).replaceAll(',', '')),
    /** What is drawn in the colour of good news, outside the panels that are greyed as stale. */
    green: (within = 'body') =>
      page.locator(`:is(${within}).ok, :is(${within}) .ok:not([data-stale] *):visible`).allInnerTexts(),
    /** With SHOTS set to a folder, keeps a wide and a narrow picture there. */
    async shot(name: string) {
      if (!process.env.SHOTS) return;
      for (const width of [380, 1280]) {
        await page.setViewportSize({ width, height: 900 });
        await page.screenshot({ path: `${process.env.SHOTS}/${name}-${width}.png`, fullPage: true });
      }
    },
  };
}
