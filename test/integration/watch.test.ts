import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { board, readSuite, WAIT } from '../inspect/read-suite.ts';
import { byId, follow, keep, opened } from '../inspect/support.ts';
import { startPostgres } from './servers/postgres.mjs';
import { startRedis } from './servers/redis.mjs';

describe.each([
  ['PostgreSQL', startPostgres],
  ['Redis', startRedis],
])('on %s', (_, startServer) => {
  let server;
  beforeAll(async () => void (server = await startServer()));
  afterAll(() => server?.stop());

  readSuite(() => server.newState(), process.env.FULL ? 10 : 1);

  test('a watch outlasts a takeover and a crash of the server, and that of the replaced job ends', async () => {
    const said = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => said.mockRestore());
    const state = await server.newState();
    const [old, next] = [board(), board()];
    const replaced = await follow(old.program, state);
    await old.set({ a: 1 });
    const [inside, outside] = [keep(replaced.watch('values')), keep(opened(state).watch('values'))];
    await expect.poll(inside.latest, WAIT).toEqual(byId({ a: 1 }));

    const job = await follow(next.program, state);
    await next.set({ a: null, b: 2 });
    await old.set({ c: 3 }).catch(() => {});
    await inside.ended;
    expect(inside.latest()).toEqual(byId({ b: 2 }));

    const own = keep(job.watch('values'));
    for (const { latest } of [own, outside]) await expect.poll(latest, WAIT).toEqual(byId({ b: 2 }));
    await server.kill();
    await expect.poll(() => said.mock.calls.join(), WAIT).toContain('A watch is retrying');
    await server.restart();
    await next.set({ d: 4 });
    for (const { latest } of [own, outside]) await expect.poll(latest, WAIT).toEqual(byId({ b: 2, d: 4 }));
  });
});
