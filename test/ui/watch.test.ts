// Watches over HTTP, and the dashboard that an application mounts.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Watches } from '../../src/inspect/watch/watches.ts';
import { Dashboard } from '../../src/ui/dashboard.ts';
import { workspace } from '../e2e/workspace.ts';
import { board, WAIT } from '../inspect/read-suite.ts';
import { byId, follow, keep, opened } from '../inspect/support.ts';
import { tempDir } from '../support/files.ts';
import { lines, program, serve, TOKEN } from './support.ts';

/** The events of a response. One that is named is thrown. */
async function* eventsOf(response: Response) {
  expect(response.headers.get('content-type')).toMatch(/^text\/event-stream/);
  let rest = '';
  for await (const text of response.body!.pipeThrough(new TextDecoderStream()) as any) {
    const events = (rest + text).split('\n\n');
    rest = events.pop()!;
    for (const event of events.filter((one) => !one.startsWith(':'))) {
      const data = JSON.parse(event.slice(event.indexOf('data: ') + 6));
      if (event.startsWith('event: error\n')) throw data;
      yield data;
    }
  }
}

async function mounted(values: Record<string, unknown>) {
  const made = board();
  const state = join(tempDir(), 'state.db');
  const job = await follow(made.program, state);
  await made.set(values);
  const dashboard = job.dashboard({ base: '/ops/größe/' });
  const ask = (path: string, init?: RequestInit) =>
    dashboard(new Request(`http://shop.example/ops/größe${path}`, init));
  return { ...made, state, job, dashboard, ask };
}

test('a run on two workers streams its changes, and a watch from outside goes through its kill and resume', async () => {
  const orders = (...items: string[]) => lines(items.map((item) => ({ item, time: 0, price: 1 })));
  const w = workspace({ 'in/east.jsonl': orders('tea', 'toast', 'egg', 'tea') });
  const args = ['run', program('shop'), '--state', 's.db', '--follow', '--ui', '0', '--workers', '2'];
  const ui = await serve(w.cwd, args, TOKEN);
  await ui.overview(({ rows }) => rows === 4);
  const url = `${ui.url}api/watch/sold?prefix=t`;
  expect((await fetch(url)).status).toBe(401);
  const streamed = keep(eventsOf(await fetch(url, { headers: { authorization: `Bearer ${TOKEN}` } })));
  const outside = keep(opened(w.path('s.db')).watch('sold'));
  await expect.poll(streamed.latest, WAIT).toEqual(byId({ tea: 2, toast: 1 }));
  w.append('in/east.jsonl', orders('tofu', 'egg', 'tea', 'tart'));
  await expect.poll(streamed.latest, WAIT).toEqual(byId({ tea: 3, toast: 1, tofu: 1, tart: 1 }));

  ui.child.kill('SIGKILL');
  await ui.exited;
  w.append('in/east.jsonl', orders('egg'));
  await w.ok('run', program('shop'), '--state', 's.db');
  await expect.poll(outside.latest, WAIT).toEqual(byId({ tea: 3, toast: 1, tofu: 1, tart: 1, egg: 3 }));
  expect(await w.rows('query', 'sold', '--state', 's.db', '--prefix', 'to')).toEqual([
    { key: 'toast', value: 1 },
    { key: 'tofu', value: 1 },
  ]);
});

test('a mounted dashboard answers under its base, for any host, until the job ends', async () => {
  const { job, ask, dashboard } = await mounted({ a: 1 });
  expect(await (await ask('/api/state/values/a')).json()).toEqual({ key: 'a', value: 1 });
  expect(await (await ask('/healthz')).json()).toEqual({ status: 'ok' });
  const redirect = await ask('?x=1');
  expect(new URL(redirect.headers.get('location')!, 'http://shop.example/ops/größe').href).toBe(
    new URL('http://shop.example/ops/größe/?x=1').href,
  );
  expect((await ask('r/healthz')).status).toBe(404);
  expect((await ask('/api/overview', { method: 'POST', body: 'x' })).status).toBe(405);
  expect((await job.dashboard()(new Request('http://shop.example/healthz'))).status).toBe(200);
  for (const base of ['admin', 'http://shop.example/admin', '//admin', '/a?b', 1] as any[])
    expect(() => job.dashboard({ base })).toThrow('Give a path');
  await expect(dashboard({ url: '/ops' } as any)).rejects.toThrow('takes a web Request');
  await job.stop();
  expect((await ask('/healthz')).status).toBe(503);
});

test('events select as watch does, leave out the value of a deleted key, and end with the client or the job', async () => {
  const { job, ask, rows } = await mounted({ '1': 'text\n\u2028' });
  await rows.push([1, [1, 2], [10]].map((key) => ({ key, value: 5n })));
  const watching = async (query: string, init?: RequestInit) =>
    keep(eventsOf(await ask(`/api/watch/values${query}`, init)));
  const leaving = new AbortController();
  const left = await watching('', { signal: leaving.signal });
  const kept = await Promise.all(
    ['?key=1', '?key=1&json', '?prefix=[1]', '?prefix=1'].map((query) => watching(query)),
  );
  leaving.abort();
  await left.ended;
  const five = { $bigint: '5' };
  const text = { key: '1', value: 'text\n\u2028' };
  const firsts = [
    [text, { key: 1, value: five }],
    [{ key: 1, value: five }],
    [{ key: [1, 2], value: five }],
    [text],
  ];
  await expect.poll(() => kept.map(({ copies }) => copies[0]?.changes), WAIT).toMatchObject(firsts);
  await rows.push([{ key: 1, value: null }]);

  for (const [path, status] of [
    ['value', 404],
    ['values?key=a&prefix=a', 400],
    ['values?prefix=1&json', 400],
    ['values?keys=a', 400],
  ] as const)
    expect((await ask(`/api/watch/${path}`)).status, path).toBe(status);
  const { txid } = await job.stop();
  await Promise.all(kept.map(({ ended }) => ended));
  expect(kept[1].copies[1].changes).toStrictEqual([{ txid, key: 1, last: true }]);
});

test('a client that does not read is told that it is behind, and nothing is queued for it', async () => {
  const { job, ask, set } = await mounted({ a: 1 });
  const response = await ask('/api/watch/values');
  const quick = keep(job.watch('values'));
  await set({ b: 'x'.repeat(17 * 2 ** 20) });
  await expect.poll(() => Object.keys(quick.latest()).length, WAIT).toBe(2);
  const slow = keep(eventsOf(response));
  await expect(slow.ended).rejects.toMatchObject({ code: 'WATCH_BEHIND' });
  expect(slow.copies).toEqual([]);
});

test('the server ends the watch of a client that has gone, and of a HEAD request', async () => {
  const { state } = await mounted({ a: 1 });
  const server = await Dashboard.listen({ port: 0 }, () => {});
  onTestFinished(() => server.close());
  await server.watchStore(state);
  const added = vi.spyOn(Watches.prototype, 'add');
  onTestFinished(() => added.mockRestore());
  const url = `${server.url}api/watch/values`;
  await expect.poll(async () => (await fetch(`${server.url}healthz`)).status, WAIT).toBe(200);
  expect((await fetch(url, { method: 'HEAD' })).status).toBe(200);
  for await (const event of eventsOf(await fetch(url))) {
    expect(event).toMatchObject({ key: 'a', value: 1, last: true });
    break;
  }
  await expect
    .poll(() => added.mock.results.map(({ value }) => value.hasBegun), WAIT)
    .toEqual([false, false]);
});

test('the dashboard serves what happened before its first request, and keeps no process alive', () => {
  const args = [program('mounted'), join(tempDir(), 'state.db')];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    encoding: 'utf8',
    timeout: 60_000,
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(/^leister_rows_total\S* 3$/m);
  expect(stdout).toMatch(/^leister_dead_letters\S* 0$/m);
  expect(stdout).toContain('<title>Leister</title>');
});
