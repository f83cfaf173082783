import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workspace } from '../e2e/workspace.ts';
import { parseJsonl } from '../support/files.ts';
import { component, HOUR, lines, program, serve, shop, TOKEN } from './support.ts';

const ITEMS = ['tea', 'a/b %', '\u009b2J', '7', 7, ['eu', 1], '..', ''];

test('a pipeline on two workers explains itself, and its saved state is then served unchanged', async () => {
  const east = [...ITEMS, 'tea', 7, 7].map((item, i) => ({ item, time: 3 * HOUR + i, price: 2 }));
  const files = {
    'in/east.jsonl': `${lines(east)}not json\n`,
    'in/west.jsonl': lines([{ item: 'tea', time: 1000, price: 5 }]),
  };
  const conf = ['--conf', 'leister.retries=1000'];
  const { w, ui } = await shop(files, '--workers', '2', '--log-format', 'json', ...conf);
  const first = await ui.overview(
    ({ metrics, rows, store }) =>
      rows === 12 && metrics[0].value === 12 && store?.rows === 12 && store.deadLetters === 1,
  );
  expect(first).toMatchObject({ name: 'shop', kind: 'pipeline', status: 'ok', workers: 2 });
  expect(component(first, 'source:orders')).toMatchObject({
    rows: 12,
    tasks: 2,
    lag: { amount: 0, unit: 'bytes' },
  });
  // Each file is combined by itself, so tea counts twice. It has two windows, and one entry in `sold`.
  const keys = ITEMS.length;
  const edges = async () =>
    Object.fromEntries((await ui.overview()).edges.map(({ from, to, rows }) => [`${from} ${to}`, rows]));
  await expect.poll(edges, { timeout: 60_000, interval: 150 }).toEqual({
    'source:orders read': 12,
    'read state:sold': keys + 1,
    'read state:hourly': keys + 1,
    'state:sold committer': keys,
    'state:hourly committer': keys + 1,
    'state:hourly sink:report': 0,
  });
  const heldBy = { source: 'orders', partition: 'in/west.jsonl' };
  expect(first.store.states).toMatchObject([
    { name: 'sold', watermark: null, stalledMs: null, heldBy: null, openWindows: null },
    { name: 'hourly', watermark: 1000, heldBy, openWindows: ITEMS.length + 1 },
  ]);
  expect(first.store.partitions).toMatchObject([
    { ...heldBy, watermark: 1000, rows: 1, holds: ['hourly'] },
    { partition: 'in/east.jsonl', watermark: 3 * HOUR + 10, rows: 11, holds: [] },
  ]);
  expect(first.store.commits[0]).toMatchObject({
    txid: first.store.txid,
    retries: 0,
    tookMs: expect.any(Number),
  });

  expect(await ui.get('api/state/sold/tea')).toEqual({ key: 'tea', value: 3 });
  expect(await ui.get('api/state/sold/a%2Fb%20%25')).toEqual({ key: 'a/b %', value: 1 });
  expect(await ui.get('api/state/sold/7')).toEqual({ key: '7', value: 1 });
  expect(await ui.get('api/state/sold/7?json')).toEqual({ key: 7, value: 3 });
  expect(await ui.get('api/state/sold/["eu",1]')).toEqual({ key: ['eu', 1], value: 1 });
  expect(await ui.get('api/state/sold?key=..')).toEqual({ key: '..', value: 1 });
  expect(await ui.get('api/state/sold?key=')).toEqual({ key: '', value: 1 });
  expect((await ui.request('api/state/sold/%C2%9B2J')).text).toBe('{"key":"\\u009b2J","value":1}\n');
  expect((await ui.get('api/state/hourly/tea')).value).toEqual([
    { start: 0, end: HOUR, value: 5 },
    { start: 3 * HOUR, end: 4 * HOUR, value: 4 },
  ]);
  expect((await ui.get('api/state/sold?top=2')).entries.map(({ value }) => value)).toEqual([3, 3]);
  expect(await ui.get('api/state/sold?prefix=t')).toEqual({
    entries: [{ key: 'tea', value: 3 }],
    next: null,
  });
  expect(await ui.get('api/dead-letters')).toMatchObject({
    letters: [{ reason: 'unreadable', origin: 'in/east.jsonl:12', row: 'not json' }],
    next: null,
  });
  expect((await ui.request('metrics')).text).toContain(
    'leister_user_metric{pipeline="shop",name="orders \\"seen\\""} 12\n',
  );
  w.write('unmeasured', '');
  const unmeasured = await ui.overview(
    ({ metrics, problems }) => metrics[0].value === null && problems.length > 0,
  );
  expect(unmeasured.problems).toMatchObject([
    {
      level: 'notice',
      component: null,
      message: expect.stringMatching(/^The metric "orders "seen"" .*no gauge$/),
    },
  ]);
  expect((await ui.request('metrics')).text).not.toContain('leister_user_metric{');
  rmSync(w.path('unmeasured'));

  for (const [path, status, words] of [
    ['api/state/sold/coffee', 404, /holds nothing/],
    ['api/state/nope/tea', 404, /sold, hourly/],
    ['api/state/orders', 404, /no state/],
    ['api/state/sold/tea?json', 400, /not the JSON/],
    ['api/state/sold?limit=0', 400, /1 to 1000/],
    ['api/state/sold?prefx=t', 400, /prefix/],
    ['api/state/sold?top=1&prefix=t', 400, /no other/],
    ['page/..%2Froutes.js', 404, /nothing at/],
  ] as const) {
    expect(await ui.request(path), path).toMatchObject({
      status,
      body: { error: expect.stringMatching(words) },
    });
  }
  expect((await fetch(`${ui.url}api/state/sold/tea`, { method: 'DELETE' })).status).toBe(405);
  expect(ui.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  for (const path of ['', 'api/overview', 'metrics', 'healthz']) {
    expect((await ui.request(path, { host: 'localhost:1234' })).status).toBe(200);
    for (const host of ['example.test', 'localhost.example.test', '127.0.0.1.example.test']) {
      expect((await ui.request(path, { host })).status).toBe(403);
    }
  }

  // The west moves on, so the first window fires into a sink that is down.
  w.write('down', 'no route to https://user:hunter2@reports.test/');
  w.append('in/west.jsonl', lines([{ item: 'tea', time: 2 * HOUR, price: 1 }]));
  const ofSink = ({ component }) => component === 'sink:report';
  const behind = await ui.overview(
    ({ store, problems }) => store.undelivered.length > 0 && problems.find(ofSink)?.count >= 2,
  );
  expect(behind).toMatchObject({ status: 'ok', store: { undelivered: [{ sink: 'report', txids: 1 }] } });
  expect(behind.problems.find(ofSink).message).toContain('user:***@');
  expect((await ui.request('metrics')).text).toMatch(
    /^leister_undelivered_bytes\{pipeline="shop",sink="report"\} 1\d\d$[^]*^leister_undelivered_age_seconds\{/m,
  );
  rmSync(w.path('down'));
  await ui.overview((now) => component(now, 'sink:report').rows === 1);

  w.write('broken', '');
  w.append('in/west.jsonl', lines([{ item: 'tea', time: 2 * HOUR, price: 1 }]));
  await ui.overview(({ status, outcomes }) => status === 'failing' && outcomes.failed >= 2);
  expect(await ui.request('healthz')).toMatchObject({ status: 503, body: { status: 'failing' } });
  rmSync(w.path('broken'));
  const after = await ui.overview(({ status, store }) => status === 'ok' && store.rows === 14);
  expect(after.store.commits[0].retries).toBe(after.outcomes.failed);

  const port = new URL(ui.url).port;
  await w.fails(
    1,
    /cannot listen .* Another program/,
    'run',
    program('shop'),
    '--state',
    'other.db',
    '--ui',
    port,
  );
  expect(existsSync(w.path('other.db'))).toBe(false);

  ui.child.kill('SIGTERM');
  const { code, stderr } = await ui.exited;
  expect(code).toBe(0);
  expect(existsSync(w.path('s.db-wal'))).toBe(false);
  const log = parseJsonl(stderr);
  expect(log[0]).toMatchObject({ level: 'info', url: ui.url, time: expect.stringMatching(/^\d{4}-.*Z$/) });
  expect(log.filter(({ component }) => component?.startsWith('sink'))).toMatchObject([
    { level: 'warn', component: 'sink:report' },
  ]);
  expect(log.find(({ summary }) => summary).summary).toMatchObject({ pipeline: 'shop', rows: 14 });

  const digest = () =>
    createHash('sha256')
      .update(readFileSync(w.path('s.db')))
      .digest('hex');
  const before = digest();
  const saved = await serve(w.cwd, ['ui', '--state', 's.db', '--host', '127.0.0.2', '--port', '0'], TOKEN);
  const outside = await saved.overview(({ store }) => store?.deadLetters === 1);
  expect(outside).toMatchObject({ name: 'shop', kind: 'store', store: { rows: 14, location: 's.db' } });
  expect(outside.store.states[1]).toMatchObject({ watermark: 2 * HOUR, heldBy });
  expect(await saved.get('api/state/sold/tea')).toEqual({ key: 'tea', value: 5 });
  for (const path of [
    'api/overview',
    'api/history',
    'api/partitions',
    'api/dead-letters',
    'api/state/sold',
    'api/state/sold/tea',
    'metrics',
  ]) {
    expect((await saved.request(path)).status, path).toBe(200);
    for (const headers of [{}, { authorization: `Bearer ${TOKEN}x` }, { host: 'localhost' }]) {
      expect((await saved.request(path, headers)).status, path).toBe(401);
    }
  }
  expect((await saved.request('healthz', {})).text).toBe('{"status":"ok"}');
  expect(digest()).toBe(before);

  // The state is deleted and made anew under the dashboard.
  for (const name of ['s.db', 's.db-wal', 's.db-shm', 'in/east.jsonl']) rmSync(w.path(name), { force: true });
  await w.ok('run', program('shop'), '--state', 's.db');
  await saved.overview(({ store }) => store?.rows === 3);
  expect(await saved.get('api/state/sold')).toEqual({ entries: [{ key: 'tea', value: 3 }], next: null });
  saved.child.kill('SIGTERM');
  expect((await saved.exited).code).toBe(0);
});

test('another address is refused without a token', async () => {
  await workspace().fails(
    2,
    /needs a token.*LEISTER_UI_TOKEN/,
    'ui',
    '--state',
    's.db',
    '--host',
    '127.0.0.2',
    '--port',
    '0',
  );
});
