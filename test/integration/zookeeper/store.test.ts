// State on a real ZooKeeper. `npm run soak -- --only kv` is the long form, with more kills and an ensemble.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { count, pipeline, readLines, start } from 'leister';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { openReader } from '../../../src/stores/open-store.ts';
import { ZooKeeperBackend } from '../../../src/stores/zookeeper/backend.ts';
import { expectSame, tally, workspace } from '../../e2e/workspace.ts';
import { readSuite } from '../../inspect/read-suite.ts';
import { standbySuite } from '../../run/standby/suite.ts';
import { strikeReplicas } from '../../soak/standby/replicas.mjs';
import { storeConformance } from '../../stores/conformance.ts';
import { kvContract } from '../../stores/kv-contract.ts';
import { until } from '../../support/cli.ts';
import { startZooKeeper } from '../servers/zookeeper.mjs';
import { storeSuite, watch } from '../store-suite.ts';

vi.hoisted(() => (process.env.KILLS ??= '2'));
const IS_SOAK = process.env.KV_SOAK !== undefined;

let server: Awaited<ReturnType<typeof startZooKeeper>>;
beforeAll(async () => void (server = await startZooKeeper()));
afterAll(() => server?.stop());
const newState = () => server.newState();

const newOpenState = async () => (await newState()).replace(/\/\/.*@/, '//');

describe('the contract', () => kvContract((url) => new ZooKeeperBackend(url), newState));
describe('the store, without a login', () => storeConformance(newOpenState));
describe('the command', () => {
  // The slowest are left to the soak. The conformance suite has their pieces, renames and backlogs.
  const slow = /^(tables take changes|a release with renames|a sink that is down)/;
  beforeEach(({ task, skip }) => skip(!IS_SOAK && slow.test(task.name)));
  storeSuite(() => server);
});
describe('standbys', () => standbySuite(newState));
describe.runIf(IS_SOAK)('watches', () => readSuite(newState, 3));

test.runIf(IS_SOAK)(
  'kills and pauses of replicas lose no acknowledged push, and count none twice',
  async () => {
    const conf = { 'leister.heartbeat.timeout.ms': 2000 };
    const { pushes } = await strikeReplicas(await newState(), { seed: 1, kills: 4, pauses: 2, conf });
    expect(pushes.acknowledged).toBeGreaterThan(0);
  },
);

test('state beyond the limit is refused, stays whole, and goes on in another store', async () => {
  const lines = Array.from({ length: 3000 }, (_, i) => `${i % 2000}`.padEnd(1000, 'x'));
  const w = workspace({ 'in.txt': `${lines.join('\n')}\n` });
  const program = pipeline('lines', (p) => {
    p.source('in', readLines(w.path('in.txt')))
      .groupBy((line) => line)
      .persistentAggregate('counts', count());
  });
  const run = async (state: string, from?: string) =>
    (await start(program, { state, from, batchSize: 200, onNotice() {} })).done;
  const state = `${await newState()}?limitMb=1`;
  const full = {
    code: 'STATE_FULL',
    message: expect.stringMatching(/the 1 MB .*nothing is lost.*savepoint/),
  };
  for (let twice = 0; twice < 2; twice++) await expect(run(state)).rejects.toMatchObject(full);
  const reader = await watch(state).open();
  const { rows } = await reader.head();
  expect(rows).toSatisfy((rows: number) => rows > 800 && rows < 1048);
  expectSame(await watch(state).values(), tally(lines.slice(0, rows)));

  await reader.savepoint(w.path('small.db'));
  for (const [next, from] of [[w.path('state.db'), w.path('small.db')], [state.replace('Mb=1', 'Mb=4')]]) {
    await run(next!, from);
    expectSame(await watch(next!).values(), tally(lines));
  }
  await reader.savepoint(w.path('large.db'));
  const other = `${await newState()}?limitMb=1`;
  await expect(run(other, w.path('large.db'))).rejects.toMatchObject(full);
  await expect(openReader(other)).rejects.toMatchObject({ code: 'NO_STATE' });
  expect((await w.ok('check', '--state', state)).stderr).toContain('every checksum holds');
});

test('a state that was made with a password is closed to a URL without one', async () => {
  const state = await newState();
  const own = new ZooKeeperBackend(state);
  onTestFinished(() => own.close());
  await own.prepare();
  await own.swap('head', undefined, Buffer.from('other'));
  await expect(openReader(state.replace(/\/\/.*@/, '//'))).rejects.toThrow(
    /denies access. Give a user and password/,
  );
  await expect(openReader(state)).rejects.toMatchObject({ code: 'STATE_FOREIGN' });
});

test('a server that hangs up, or speaks another protocol, is passed over for the next', async () => {
  const others = ['', '\0\0\0\x01x'].map((answer) =>
    createServer((socket) => socket.on('error', () => {}).end(answer)).listen(0, '127.0.0.1'),
  );
  onTestFinished(() => others.forEach((other) => other.close()));
  await Promise.all(others.map((other) => once(other, 'listening')));
  const hosts = others.map((other) => `127.0.0.1:${(other.address() as { port: number }).port}`);
  for (const host of hosts)
    await expect(openReader(`zookeeper://${host}/a`, { limitMs: 0 })).rejects.toMatchObject({
      code: 'UNREACHABLE',
    });
  for (let tries = 0; tries < 6; tries++) {
    const state = (await newState()).replace('@', `@${hosts.join(',')},`);
    await expect(openReader(state, { limitMs: 0 })).rejects.toMatchObject({ code: 'NO_STATE' });
  }
});

describe.runIf(IS_SOAK)('an ensemble of three', () => {
  let ensemble: typeof server;
  beforeAll(async () => void (ensemble = await startZooKeeper({ count: 3 })));
  afterAll(() => ensemble?.stop());

  kvContract(
    (url) => new ZooKeeperBackend(url),
    () => ensemble.newState(),
  );

  test('every member reads what another has just confirmed', async () => {
    const state = await ensemble.newState();
    const all = ensemble.members.map(
      ({ address }) => new ZooKeeperBackend(state.replace(/@[^/]*/, `@${address}`)),
    );
    onTestFinished(() => all.forEach((kv) => kv.close()));
    await all[0]!.prepare();
    for (let i = 0, version; i < 300; i++) {
      const value = Buffer.alloc(20_000, i);
      expect(await all[i % 3]!.swap('head', version, value)).toBe(true);
      const found = await Promise.all(all.map((kv) => kv.read('head')));
      expect(found.map((record) => record?.value[0])).toEqual(Array(3).fill(i % 256));
      version = found[0]!.version;
    }
  });

  test('counts are exact through kills of the leader', async () => {
    const lines = Array.from({ length: 6000 }, (_, i) => `w${(i * i) % 997}`);
    const w = workspace({ 'in.txt': `${lines.join('\n')}\n` });
    const program = pipeline('lines', (p) => {
      p.source('in', readLines(w.path('in.txt')))
        .groupBy((line) => line)
        .persistentAggregate('counts', count());
    });
    const state = await ensemble.newState();
    const saved = watch(state);
    const job = await start(program, { state, batchSize: 10, onNotice() {} });
    for (const txid of [20, 200]) {
      await until(async () => (await saved.txid()) >= txid, 200_000);
      const modes = await Promise.all(ensemble.members.map((member) => member.mode()));
      await ensemble.members[modes.indexOf('leader')]!.kill();
      expect(await saved.txid()).toBeLessThan(600);
      await ensemble.restart();
    }
    await job.done;
    expectSame(await saved.values(), tally(lines));
  });
});
