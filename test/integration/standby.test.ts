// Standbys on the stores that need a heartbeat. `npm run soak -- --only standby` is the long form of the kills.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { joinStore, openHeartbeat } from '../../src/stores/open-store.ts';
import { replica, STANDBY, standbySuite } from '../run/standby/suite.ts';
import { launchReplica, strikeReplicas } from '../soak/standby/replicas.mjs';
import { until } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';
import { startPostgres } from './servers/postgres.mjs';
import { startRedis } from './servers/redis.mjs';

const TIMEOUT_MS = 1000;
const conf = { 'leister.heartbeat.timeout.ms': TIMEOUT_MS };
const servers: Record<string, any> = {};
beforeAll(
  async () => void ([servers.postgres, servers.redis] = await Promise.all([startPostgres(), startRedis()])),
);
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

function heartbeatOf(state: string) {
  const opened = openHeartbeat(state);
  onTestFinished(async () => (await opened).close());
  return async () => (await opened).read();
}

describe.for(['postgres', 'redis'])('on %s', (name) => {
  const newState = () => servers[name].newState();
  standbySuite(newState);

  test('a run without the option takes over, and the owner stands by until that one ends', async () => {
    const state = await newState();
    const first = await replica(state);
    await first.push(1);
    const second = await replica(state, { standby: false });
    await expect(first.push(2)).rejects.toMatchObject({ code: expect.stringMatching(/STOPPED|STANDBY/) });
    await first.says(/stands by again/);
    await expect(first.push(3)).rejects.toMatchObject(STANDBY);
    await second.push(4, 5);
    expect([first.job.active, await first.job.get('rows', null)]).toEqual([false, 3]);
    await second.job.stop();
    await until(() => first.job.active);
    await first.push(6);
    expect([await first.job.get('rows', null), (await first.job.stop()).rows]).toEqual([4, 2]);
  });

  test('an owner that writes no heartbeat is waited for, until a run without the option has had the state', async () => {
    const state = await newState();
    const short = { conf: { 'leister.heartbeat.timeout.ms': 200 } };
    const waiting = await replica(state, short);
    await waiting.push(1);
    // All that an older release or a submission to Storm does to take a state.
    const store = await joinStore(state);
    onTestFinished(() => store.close());
    await store.recover('older', true);
    await expect(waiting.push(2)).rejects.toThrow();
    await waiting.says(/writes no heartbeat.* run once without standby: true/);
    const read = heartbeatOf(state);
    await until(async () => (await read()).ageMs > 600);
    expect([(await read()).owner, waiting.job.active]).toEqual(['older', false]);
    await (
      await replica(state, { standby: false, follow: false })
    ).job.done;
    await until(() => waiting.job.active);
  });

  test('an owner whose event loop is blocked keeps the state', async () => {
    const state = await newState();
    const owner = launchReplica({ state, conf });
    onTestFinished(() => void owner.child.kill('SIGKILL'));
    await until(async () => !(await owner.ask('push', [{ push: 0, account: 0, cents: 1 }])).code);
    const read = heartbeatOf(state);
    const before = await read();
    // Until its second thread has shown that it can beat.
    const blocked = owner.ask('block', 3_600_000);
    await until(async () => (await read()).count >= before.count + 4);
    const waiting = launchReplica({ state, conf });
    onTestFinished(() => void waiting.child.kill('SIGKILL'));
    await until(() => waiting.notices.some((text) => text.startsWith('Standing by')));
    const { count } = await read();
    await until(async () => (await read()).count >= count + 6);
    expect(await read()).toMatchObject({
      holder: before.holder,
      owner: expect.stringContaining(before.holder),
    });
    expect(await waiting.ask('push', [])).toEqual(STANDBY);
    owner.child.kill('SIGKILL');
    await blocked;
  });

  test('kills and a pause under load lose no acknowledged push, and count none twice', async () => {
    const { pushes, takeoverSeconds } = await strikeReplicas(await newState(), {
      seed: 1,
      kills: 1,
      pauses: 1,
      conf,
    });
    expect(pushes.acknowledged).toBeGreaterThan(0);
    expect(takeoverSeconds).toEqual({ kill: [expect.any(Number)], pause: [expect.any(Number)] });
  });
});

test('kills under load lose no acknowledged push on a SQLite file', async () => {
  const { pushes } = await strikeReplicas(join(tempDir(), 'state.db'), { seed: 1, kills: 2, conf });
  expect(pushes.acknowledged).toBeGreaterThan(0);
});

test('a standby of a server that does not answer refuses pushes, and takes nothing from the owner afterwards', async () => {
  const state = await servers.postgres.newState();
  const [owner, read] = [await replica(state, { conf }), heartbeatOf(state)];
  await owner.push(1);
  const [waiting, stopped] = [await replica(state, { conf }), await replica(state, { conf })];
  await Promise.all([waiting.says(/Standing by/), stopped.says(/Standing by/)]);
  const { holder } = await read();
  servers.postgres.pause();
  try {
    await expect(waiting.push(2)).rejects.toMatchObject(STANDBY);
    // Its last look at the state takes longer than the timeout.
    expect(await stopped.job.stop()).toMatchObject({ stopped: true });
  } finally {
    servers.postgres.resume();
  }
  await owner.push(3);
  const { count } = await read();
  await until(async () => (await read()).count > count + 1);
  expect([(await read()).holder, waiting.job.active]).toEqual([holder, false]);
});

test('a user who may not make the table runs without a heartbeat, and cannot stand by', async () => {
  const { postgres } = servers;
  const state = await postgres.newState();
  const schema = new URL(state).searchParams.get('namespace');
  await (await joinStore(state)).close();
  await postgres.query(
    `CREATE ROLE narrow LOGIN PASSWORD 'narrow'; GRANT USAGE ON SCHEMA ${schema} TO narrow;
     GRANT ALL ON ALL TABLES IN SCHEMA ${schema} TO narrow`,
  );
  const narrow = state.replace(/\/\/.*@/, '//narrow:narrow@');
  const plain = await replica(narrow, { standby: false });
  await plain.push(1);
  expect(plain.notices).toEqual([expect.stringMatching(/writes no heartbeat.*permission denied/)]);
  await expect((await replica(narrow)).job.done).rejects.toThrow(/permission denied.*Grant/);
  await (await replica(state)).says(/It writes no heartbeat/);
});
