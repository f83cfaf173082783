// The dead letters and the state browser in real Chromium, beside the API and the commands.
import fc from 'fast-check';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { dataText } from '../../../src/base/data-text.ts';
import { encodeKey } from '../../../src/base/key.ts';
import { workspace } from '../../e2e/workspace.ts';
import { anyKey } from '../keys.ts';
import { lines, program, serve } from '../support.ts';
import { launchBrowser, openPage } from './page.ts';

const HOSTILE = '<img src=x onerror="window.hit = 1">';
const times = <T>(count: number, make: (i: number) => T) => Array.from({ length: count }, (_, i) => make(i));
const lateTrip = (i: number) => `2024-03-01 09:00:00,"${i}.50",Zone ${i}`;
const HUGE = `{ "time": 1, "note": "${times(150_000, (i) => `${i}é`).join(' ')} the end" }`;

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser?.close());

async function troubled(files: Record<string, string>) {
  const w = workspace({
    'keys.txt': '',
    'stock.jsonl': '',
    'orders.jsonl': '',
    'trips.csv': 'at,fare,zone\n',
    ...files,
  });
  const ui = await serve(w.cwd, [
    'run',
    program('troubles'),
    '--state',
    's.db',
    '--follow',
    '--on-error',
    'dead-letter',
    '--ui',
    '0',
  ]);
  const open = async () => {
    const shown = await openPage(browser, ui.url, { permissions: ['clipboard-read'] });
    const { page } = shown;
    return {
      ...shown,
      focused: () => page.evaluate('document.activeElement.ariaLabel ?? document.activeElement.id'),
      selected: () => page.evaluate('String(getSelection())'),
      async copy(label: string) {
        await page.click(`#whole section[aria-label="${label}"] button:has-text("Copy")`);
        return page.evaluate<string>('navigator.clipboard.readText()');
      },
    };
  };
  return { w, ui, open };
}

test('2,000 dead letters are counted, narrowed, read whole and purged, on the page and by the command', async () => {
  const { w, ui, open } = await troubled({
    'orders.jsonl': [
      '{"time":5000,"price":1}',
      ...times(700, (i) => `{"time":5000,"price":-${i + 1}}`),
      ...times(299, (i) => `${HOSTILE} ${i}`),
      ...times(400, (i) => `{ "time": ${i}, "price": 1.50 }`),
      `${HUGE}\n`,
    ].join('\n'),
    'trips.csv': `at,fare,zone\n2024-03-01 10:00:00,1,A\n${times(600, lateTrip).join('\n')}\n`,
  });
  const letters = (...args: string[]) => w.rows('dead-letters', '--state', 's.db', ...args);
  const { page, text, read, mishaps, copy, focused, selected, shot } = await open();
  const origins = (file: string, last: number, count = 20) =>
    times(count, (i) => `${file}:${last - i}`).join('\n');
  const choose = (name: string) => page.click(`#letters-kinds [data-name="${name}"]`);

  await text('#letters-note').toBe('2,000 kept, newest first');
  await text('[aria-label=reason] button').toBe('error 700\nlate 1,001\nunreadable 299');
  await text('[aria-label=source] button').toBe('orders 1,400\ntrips 600');
  await text('[aria-label=step] button').toBe(
    'orders 299\norders > map 700\norders > map > eventTime 401\ntrips > eventTime 600',
  );
  await shot('letters');
  await choose('late');
  await text('[aria-label=source] button').toBe('orders 401\ntrips 600');
  await choose('trips');
  await text('#letters b').toBe(origins('trips.csv', 602));
  await text('#letters .item:first-child code').toBe(lateTrip(599));
  await page.fill('#letters-search', 'ZONE 59');
  await text('#letters-note').toBe('11 selected, newest first');

  const found = await ui.get('api/dead-letters?reason=late&source=trips&search=ZONE+59');
  expect(found.counts).toMatchObject({
    selected: 11,
    complete: true,
    step: [{ name: 'trips > eventTime', count: 11 }],
  });
  expect(found.letters.at(-1)).toMatchObject({
    row: { at: Date.UTC(2024, 2, 1, 9), fare: 59.5 },
    text: lateTrip(59),
  });
  const [listed, table, counts] = await Promise.all([
    letters('--reason', 'late', '--source', 'trips', '--search', 'ZONE 59'),
    w.ok('dead-letters', '--state', 's.db', '--search', 'zone 599', '--format', 'table'),
    letters('--counts', '--source', 'orders'),
    w.fails(2, /only once/, 'dead-letters', '--purge', '--search', 'a', '--search', 'b'),
    w.fails(2, /not be empty/, 'dead-letters', '--purge', '--source', ''),
    w.fails(2, /unknown option/, 'run', program('troubles'), '--retry-dead-letters', '--source', 'trips'),
  ]);
  expect(listed).toEqual(found.letters.toReversed());
  expect(table.stdout.endsWith(`  ${lateTrip(599)}\n`)).toBe(true);
  expect(counts.map(({ reason, step, count }) => [reason, step, count])).toEqual([
    ['error', 'orders > map', 700],
    ['late', 'orders > map > eventTime', 401],
    ['unreadable', 'orders', 299],
  ]);
  expect(await ui.request('api/dead-letters?reason=lat')).toMatchObject({
    status: 400,
    text: expect.stringContaining('late, future'),
  });

  // A megabyte is searched and copied whole, and only its start comes with the list.
  await page.click('#letters-clear');
  await page.fill('#letters-search', '149999é the end');
  await text('#letters code').toBe(`${HUGE.slice(0, 400)}…`);
  expect((await ui.request('api/dead-letters?search=the+end&clip=400')).text.length).toBeLessThan(2000);
  await page.click('#letters button');
  await text('#whole [aria-label=Text] code').toBe(HUGE.slice(0, 20_000));
  await page.click('#whole [aria-label=Text] :text("Previous")');
  await text('#whole [aria-label=Text] code').toBe(HUGE.slice(HUGE.length - (HUGE.length % 20_000)));
  expect((await copy('Text')) === HUGE).toBe(true);
  await shot('whole');
  w.append('orders.jsonl', '149999é the end\n');
  await text('#letters-note').toBe('2 selected, newest first');
  expect(await read('#whole [aria-label=Text] code')).toMatch(/the end" }$/);
  await page.keyboard.press('Escape');
  expect(await focused()).toMatch(/^Open dead letter/);
  expect(await page.locator('.item:has(:focus) b').innerText()).toBe('orders.jsonl:1401');

  // A selection stays on its letter, also when newer ones push that off the page.
  await page.fill('#letters-search', 'onerror');
  await text('#letters b').toBe(origins('orders.jsonl', 1000));
  await page.locator('#letters code').first().selectText();
  w.append('orders.jsonl', `${HOSTILE}\n`.repeat(25));
  await text('#letters-note').toBe('324 selected, newest first');
  expect([await selected(), await page.inputValue('#letters-search')]).toEqual([`${HOSTILE} 298`, 'onerror']);

  // On the fourth page, the second and third are purged, and then the one that is shown and all after it.
  await page.click('#letters-clear');
  await choose('trips > eventTime');
  const older = async (last: number) => {
    await page.click('#letters-pager :text("Older")');
    await text('#letters b').toBe(origins('trips.csv', last));
  };
  await text('#letters b').toBe(origins('trips.csv', 602));
  for (const last of [582, 562, 542]) await older(last);
  const purged = await Promise.all(
    times(4, (i) => letters('--purge', '--source', 'trips', '--search', `zone 5${4 + i}`)),
  );
  expect(purged.flat()).toEqual(times(4, () => ({ purged: 11 })));
  await text('#letters-note').toBe('556 selected, newest first');
  await page.click('#letters-pager :text("Newer")');
  await text('#letters b').toBe(origins('trips.csv', 602));
  await older(542);
  const upTo = (await ui.get('api/dead-letters?search=zone+585')).letters[0].id;
  expect(await letters('--purge', '--step', 'trips > eventTime', '--up-to', `${upTo}`)).toEqual([
    { purged: 542 },
  ]);
  await text('#letters b').toBe(origins('trips.csv', 602, 14));
  await text('[aria-label=step] button').toBe(
    'orders 325\norders > map 700\norders > map > eventTime 401\ntrips > eventTime 14',
  );
  expect(await page.locator('#letters-pager').isHidden()).toBe(true);
  expect((await ui.request(`api/dead-letters/${upTo}`)).status).toBe(404);
  expect([await page.evaluate('window.hit'), mishaps]).toEqual([undefined, []]);

  ui.child.kill('SIGKILL');
  await ui.exited;
  await page.click('#letters button');
  await text('#whole .fields').toBe('Leister cannot be reached.');
  await page.keyboard.press('Escape');
  await choose('late');
  await page.fill('#state-search', 'a');
  await text('#letters, #entries').toBe('Leister cannot be reached.\nLeister cannot be reached.');
});

test('among 50,000 keys, each that is printed is found first when it is pasted back', async () => {
  const LONG = `long ${'é/'.repeat(30_000)}`;
  const chosen = [
    '7',
    7,
    7n,
    'a\nb',
    'a\\nb',
    '',
    ' lead',
    '..',
    'a/../%2F',
    ['eu', 7],
    ['eu', 7n, null],
    'k-1 x',
    HOSTILE,
  ];
  const odd = [...new Set([...chosen, ...fc.sample(anyKey, { seed: 1, numRuns: 150 })].map(encodeKey))];
  const all = [...odd, encodeKey(LONG), ...times(50_000, (i) => `"k-${i}"`)];
  const stock = (from: number, to: number, note?: string) =>
    lines(times(to - from, (i) => ({ item: `i${100 + from + i}`, note })));
  const { w, ui, open } = await troubled({
    'keys.txt': `${all.join('\n')}\n`,
    'stock.jsonl': stock(0, 160, 'n') + lines([{ item: 'a', note: HUGE }]),
  });
  await ui.overview(({ store }) => store?.rows === all.length + 161);
  const { page, text, read, mishaps, copy, focused, selected, shot } = await open();
  const KEYS = '#entries td:first-child';
  const firstKey = '#entries tbody tr:first-child td:first-child';
  await page.selectOption('#state-name', 'seen');
  /** Waits for the answer to just this search. */
  async function search(typed: string) {
    const answered = page.waitForResponse((one) => new URL(one.url()).searchParams.get('search') === typed);
    await page.fill('#state-search', typed);
    await page.keyboard.press('Enter');
    const { entries } = await (await answered).json();
    await page.waitForSelector('#entries[aria-busy=false]');
    return entries.map(({ key }) => JSON.stringify(key));
  }

  const examples = odd.slice(0, chosen.length).map((key): [string] => [key]);
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...odd), async (key) => {
      const printed = dataText(JSON.parse(key));
      expect((await search(printed))[0]).toBe(key);
      expect(await page.textContent(firstKey)).toBe(printed);
    }),
    { seed: 1, numRuns: 24, examples, endOnFailure: true },
  );
  await search('k-1');
  expect((await read(KEYS)).split('\n').slice(0, 3)).toEqual(['k-1', 'k-1 x', 'k-10']);
  await shot('keys');
  expect(await search('[ "eu", ')).toEqual(['["eu",7]', '["eu",{"$bigint":"7"},null]']);

  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...odd), async (stored) => {
      const key = JSON.parse(stored);
      const path = (text: string) => `api/state/seen/${encodeURIComponent(text)}`;
      expect(await ui.get(`${path(stored)}?json`)).toEqual({ key, value: 1 });
      if (typeof key === 'string' && key.isWellFormed() && !/^\.\.?$/.test(key))
        expect(await ui.get(path(key))).toEqual({ key, value: 1 });
    }),
    { seed: 1, numRuns: 150, examples },
  );
  const asked = await Promise.all(
    ['"a\\nb"', '[ "eu", 7 ]', ''].map((typed) => w.rows('query', 'seen', typed, '--state', 's.db')),
  );
  expect(asked.flat().map(({ key }) => key)).toEqual(['a\nb', ['eu', 7], '']);

  await search('long');
  expect(await search(await read(KEYS))).toEqual([encodeKey(LONG)]);
  await page.click('#entries button');
  expect((await copy('Key')) === LONG).toBe(true);
  await page.keyboard.press('Escape');
  expect(await search(LONG)).toEqual([encodeKey(LONG)]);

  await search('');
  await page.selectOption('#state-name', 'notes');
  await text(firstKey).toBe('a');
  expect((await read('#entries')).length).toBeLessThan(3000);
  await page.click('#entries button');
  expect(JSON.parse(await copy('Value')).note === HUGE).toBe(true);
  await page.keyboard.press('Escape');

  // Keys go while the fourth page is shown: first its own and the last of the third, and then all of the second.
  for (const first of ['i149', 'i199', 'i249']) {
    await page.click('#entries-pager :text("Next")');
    await text(firstKey).toBe(first);
  }
  w.append('stock.jsonl', stock(148, 160));
  await text(firstKey).toBe('i199');
  await page.locator('#entries tbody tr:nth-child(5) button').focus();
  await page.evaluate(
    'getSelection().selectAllChildren(document.querySelector("#entries tr:nth-child(5) code"))',
  );
  w.append('stock.jsonl', stock(49, 101));
  await text(firstKey).toBe('i201');
  expect([await selected(), await focused(), await read('tr:has(:focus) td:first-child')]).toEqual([
    'i203',
    'Open this entry',
    'i203',
  ]);
  await page.click('#entries-pager :text("Previous")');
  await text(firstKey).toBe('a');
  expect([await page.evaluate('window.hit'), mishaps]).toEqual([undefined, []]);
});
