import { expect, onTestFinished, test } from 'vitest';
import { workspace } from '../e2e/workspace.ts';
import { HOUR, lines, program, serve } from '../ui/support.ts';
import { startPostgres } from './servers/postgres.mjs';
import { startRedis } from './servers/redis.mjs';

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
    expect((await ui.get('api/dead-letters')).letters).toMatchObject([{ row: 'no' }]);
    seen.push(overview, await ui.request('metrics'));
  }

  for (const ui of [inside, outside]) await expectState(ui);
  await server.kill();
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
  }
  expect(JSON.stringify([seen, refused])).not.toContain(server.password);
});
