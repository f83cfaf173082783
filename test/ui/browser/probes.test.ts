// What the running engine tells the page: failing bolts, the slow step, held threads and recoveries.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { root } from '../../support/files.ts';
import { component, lines, program, serve } from '../support.ts';
import { launchBrowser, openPage, WAIT } from './page.ts';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser?.close());

async function watch(w: ReturnType<typeof workspace>, file: string, ...more: string[]) {
  const ui = await serve(w.cwd, ['run', file, '--ui', '0', ...more]);
  return { w, ui, ...(await openPage(browser, ui.url)) };
}
const lanes = (names: string[], ...conf: string[]) =>
  watch(
    workspace(),
    program('lanes'),
    ...[`lanes=${JSON.stringify(names)}`, ...conf].flatMap((one) => ['--conf', one]),
  );
const steps = (w: ReturnType<typeof workspace>, ...more: string[]) =>
  watch(w, program('steps'), '--state', 's.db', '--follow', ...more);

let lastId = 0;
const rows = (count: number, row: object = {}) =>
  lines(Array.from({ length: count }, () => ({ id: ++lastId, ...row })));
const GEOCODE = 'Step orders > map > map (geocode)';
const BAD = '#findings li.bad strong';

async function failingBolts() {
  const { w, ui, text, read, shot, mishaps } = await lanes(
    ['bare', 'most', 'plain', 'mute', 'once'],
    'topology.message.timeout.secs=2',
  );
  await ui.overview((now) => component(now, 'once').outcomes.failed === 1);
  await text(BAD).toBe(
    'Bolt bare fails its tuples\nBolt most fails its tuples\nBolt plain fails its tuples\nBolt mute does not ack its tuples in time',
  );
  await text('#status').toBe('failing');
  expect(await read('#findings')).toMatch(
    /100% of recent tuples failed. No reason was given.*the card was declined/s,
  );
  expect(await read('#problems')).toMatch(/bare.*gave no reason/s);
  expect(await read('.answer.ok')).toBe('');
  expect(await ui.request('healthz')).toMatchObject({ status: 503, body: { status: 'failing' } });
  const metrics = (await ui.request('metrics')).text;
  expect(metrics).toContain('leister_failing{pipeline="lanes"} 1\n');
  expect(metrics).toContain('leister_component_failing{pipeline="lanes",component="mute"} 1\n');
  await shot('bolts');

  w.write('mended', '');
  await text('#findings').toMatch(/Recovered from failing tuples (just now|\d.* ago)/);
  await text('#status').toBe('running');
  expect((await ui.request('healthz')).status).toBe(200);
  expect(mishaps).toEqual([]);
}

async function crashingSpout() {
  const { w, ui, text, read, shot } = await lanes(['dying'], 'topology.worker.max.restarts=1000');
  await ui.overview(({ restarts }) => restarts >= 2);
  await text(BAD).toBe('Spout to-dying crashes its worker');
  expect(await read('#findings')).toContain('the queue is gone');
  expect((await ui.request('healthz')).status).toBe(503);
  await shot('crashes');
  w.write('mended', '');
  await text('#findings').toMatch(/Recovered from a worker's crash \d.* ago.*the queue is gone/s);
  await text('#status').toBe('running');
}

async function stuckBolt() {
  const { text } = await lanes(['stuck'], 'topology.worker.timeout.secs=600');
  await text(BAD).toMatch(/^Bolt stuck has held worker 0 for \d.*s/);
}

async function reliableWordCount() {
  const { ui, text } = await watch(workspace(), join(root, 'docs/examples/reliable-word-count.mjs'));
  await until(() => ui.output.stdout.includes('Every sentence is counted.'));
  await text('#graph .node b').toBe('sentences\nsplit\ncount');
  await text('#status').toBe('running');
  ui.child.kill('SIGINT');
  const { code, stdout, stderr } = await ui.exited;
  expect([code, stderr]).toEqual([0, expect.stringContaining('sentences: 7 emitted, 5 acked, 2 failed')]);
  expect(stdout.split('\n')).toEqual(expect.arrayContaining(['the 6', 'and 3', 'moon 2']));
}

/** Appends these rows again and again, until the check has passed. */
async function whileFed(
  w: ReturnType<typeof workspace>,
  everyMs: number,
  next: () => string,
  check: () => Promise<unknown>,
) {
  const feeding = setInterval(() => w.append('in/a.jsonl', next()), everyMs);
  await check().finally(() => clearInterval(feeding));
}

async function oneThread() {
  const w = workspace({ 'in/a.jsonl': rows(5) });
  const { ui, text, read, shot, mishaps } = await steps(w, '--log-format', 'json');
  await ui.overview(({ rows }) => rows === 5);
  await whileFed(
    w,
    100,
    () => rows(6, { slow: 'geocode' }),
    async () => {
      await text('.answer.warn strong').toContain(GEOCODE);
      await text('#findings').toContain('orders > map > map (geocode)');
      await shot('slow');
    },
  );

  // The log names the step while the page can get no answer.
  w.append('in/a.jsonl', rows(1, { holds: 'price' }));
  const line = await until(() => /^.*\(price\) has held.*\n/m.exec(ui.output.stderr)?.[0]);
  expect(JSON.parse(line)).toMatchObject({
    level: 'warn',
    message: expect.stringContaining('"orders > map > map > map" (price) has held the main thread for '),
  });
  w.write('mended', '');
  await text('#findings li.warn strong').toMatch(
    /Step orders > map > map > map \(price\) held the main thread for \d.*s/,
  );
  expect(await read('#verdict')).not.toContain('Nothing is wrong');
  await shot('was-held');
  expect(mishaps).toEqual([]);
}

async function twoWorkers() {
  const w = workspace({ 'in/a.jsonl': rows(5) });
  const { ui, text, read, green, shot } = await steps(
    w,
    '--workers',
    '2',
    '--conf',
    'topology.worker.timeout.secs=600',
  );
  const kinds = ['filter', 'flatMap', 'mapAsync', 'key', 'after'];
  const filter = 'orders > map > map > map > filter';
  const mapAsync = `${filter} > flatMap > mapAsync`;
  const slow = [filter, `${filter} > flatMap`, mapAsync, `${mapAsync} > groupBy(counts)`, 'unique > map'];
  const slowest = async () => (await read('#steps tbody td:first-child')).split('\n').slice(0, 5).sort();
  await whileFed(
    w,
    200,
    () => kinds.map((kind) => rows(1, { slow: kind })).join(''),
    () => expect.poll(slowest, WAIT).toEqual(slow.sort()),
  );
  expect(await read('#steps')).toContain("(row) => visit(row, 'key').id");
  expect((await ui.request('metrics')).text).toContain('component="state:unique",step="unique > map"} 0.');

  w.append('in/a.jsonl', rows(1, { holds: 'geocode' }));
  await text('#findings li.bad').toMatch(
    /\(geocode\) has held worker [01] for \d.*s.*figures are stale: \d.* old/s,
  );
  expect(await read('#graph')).toMatch(/stale: \d.* old/);
  expect(await read('.answer.ok')).toBe('');
  expect(await green()).not.toContain('running');
  expect((await ui.request('metrics')).text).toMatch(/^leister_worker_held_seconds\{.*worker="[01]"\} \d/m);
  await shot('worker-held');
  w.write('mended', '');
  await text('#findings').toMatch(/\(geocode\) held worker [01] for \d.*s/);

  const written = readFileSync(w.path('in/a.jsonl'), 'utf8').split('\n').length - 1;
  await ui.overview(({ store }) => store.rows === written);
  w.append('in/a.jsonl', rows(1, { exits: 'parse' }));
  await text('#findings').toMatch(
    /Recovered from a worker's crash.*exited with code 3.*went on from txid \d+/s,
  );
}

async function recoveries() {
  const w = workspace({ 'in/a.jsonl': rows(5) });
  const run = ['run', program('steps'), '--state', 's.db'];
  await w.ok(...run);
  const killed = await serve(w.cwd, [...run, '--follow', '--ui', '0']);
  w.append('in/a.jsonl', rows(5));
  expect((await killed.overview(({ store }) => store?.rows === 10)).recoveries).toEqual([]);
  killed.child.kill('SIGKILL');
  await killed.exited;
  const txid = await w.txid();

  const { ui, text, shot } = await steps(w, '--conf', 'leister.retries=1000');
  await text('#findings').toMatch(new RegExp(`Recovered from a crash .*went on from txid ${txid},`, 's'));
  await text('#verdict-headline').toBe('Nothing is wrong');

  w.append('in/a.jsonl', rows(1, { throws: 'price' }));
  await text('#status').toBe('failing');
  w.write('mended', '');
  await text('#findings').toMatch(
    new RegExp(`Recovered from failed attempts.*rates are missing.*from txid ${txid},`, 's'),
  );

  await ui.overview(({ store }) => store.rows === 11);
  rmSync(w.path('mended'));
  w.append('in/a.jsonl', rows(1, { throws: 'sink' }));
  await ui.overview(({ problems }) => problems[0].component === 'sink:out');
  w.write('mended', '');
  await text('#findings').toMatch(
    /Recovered from failed attempts[^]*sink "out".*rates are missing.*from txid \d+,/,
  );
  await shot('recovered');
}

// Each is mostly a wait for the dashboard's next readings, so they go side by side.
const together =
  (...stories: (() => Promise<void>)[]) =>
  async () =>
    void (await Promise.all(stories.map((story) => story())));

test(
  'a topology names the bolt or spout that fails or holds its thread, and is well again once that is mended',
  together(failingBolts, crashingSpout, stuckBolt, reliableWordCount),
);
test(
  'a pipeline names its slow step and the one that holds a thread, and tells of its recoveries',
  together(oneThread, twoWorkers, recoveries),
);
