import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { LocalCluster } from '../../../dist/core.js';
import { range } from '../../engine/harness.ts';
import { rowsOf, until } from '../../support/cli.ts';
import { parseJsonl, tempDir } from '../../support/files.ts';

const fixture = (name) => new URL(`topologies/${name}.mjs`, import.meta.url);

async function submit(name, config, options?) {
  const notices: string[] = [];
  const cluster = new LocalCluster({ onNotice: (message) => notices.push(message) });
  const key = randomUUID();
  const records = (globalThis[key] = {} as any);
  onTestFinished(() => cluster.shutdown().finally(() => delete globalThis[key]));
  const { done } = await cluster.submitTopology(name, { ...config, records: key }, fixture(name), options);
  const info = () => cluster.getTopologyInfo(name);
  const acked = (count) => until(async () => (await info()).components.numbers.acked >= count);
  return { cluster, notices, records, done, info, acked };
}

async function tally(limit, config = {}, faults = 0, state = join(tempDir(), 'tally.db')) {
  const shared = new Int32Array(new SharedArrayBuffer(4 * (3 + limit)));
  shared.set([limit, faults]);
  const base = {
    shared,
    'topology.state.checkpoint.interval.ms': 5,
    'topology.worker.restart.backoff.ms': 1,
  };
  return { ...(await submit('tally', { ...base, ...config }, { state })), shared, state };
}

test('each grouping keeps its property across threads', async () => {
  const count = 600;
  const { records, acked } = await submit('groupings', { count, 'topology.workers': 2 });
  await acked(2 * count);
  const tasksOf = (rows) => [...new Set(rows.map(({ task }) => task))].sort();
  const loads = (rows) => range(4).map((task) => rows.filter((row) => row.task === task).length);
  const pairs = (rows) => rows.map(({ n, task }) => [n, task]).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const byKey = (rows) =>
    [...new Set(rows.map(({ key }) => key.id))].map((id) => rows.filter(({ key }) => key.id === id));

  const threads = new Set(records.all.map(({ on }) => on));
  expect([threads.size, threads.has(0)]).toEqual([2, false]);
  for (const id of ['shuffle', 'fields', 'partialKey', 'global', 'none', 'direct', 'local', 'noneLocal']) {
    expect(
      pairs(records[id]).map(([n]) => n),
      id,
    ).toEqual(range(count));
  }
  expect(loads(records.shuffle)).toEqual([150, 150, 150, 150]);
  expect(byKey(records.fields).map((rows) => tasksOf(rows).length)).toEqual(range(26).map(() => 1));
  expect(tasksOf(records.fields)).toEqual([0, 1, 2, 3]);
  expect(Math.max(...byKey(records.partialKey).map((rows) => tasksOf(rows).length))).toBe(2);
  expect(Math.max(...loads(records.partialKey))).toBeLessThan(count / 2);
  expect(pairs(records.all)).toEqual(range(count).flatMap((n) => range(4).map((task) => [n, task])));
  expect(tasksOf(records.global)).toEqual([0]);
  expect(tasksOf(records.none)).toEqual([0, 1, 2, 3]);
  expect(pairs(records.direct)).toEqual(range(count).map((n) => [n, n % 3]));
  expect(records.local.filter(({ on, thread }) => on !== thread)).toEqual([]);
  expect(loads(records.local).sort()).toEqual([0, 0, 300, 300]);
  expect(loads(records.noneLocal)).toEqual([150, 150, 150, 150]);
  expect(pairs(records.custom)).toEqual(range(count).flatMap((n) => range(n % 3).map((task) => [n, task])));
});

test.each([
  ['tracked', false],
  ['untracked', true],
])('a rebalance under load loses no %s message, and keeps state', async (_, untracked) => {
  const { cluster, shared, state, info, notices } = await tally(20_000_000, { untracked });
  const underLoad = (from = shared[2]) => until(() => shared[2] > from + 2000);
  const workersOf = async (id) => (await info()).components[id].tasks.map(({ worker }) => worker);
  await underLoad();
  expect(await workersOf('tally')).toEqual([0, 0, 0, 0]);
  await cluster.rebalance('tally', { workers: 2, executors: { relay: 3, tally: 2 } });
  expect([await workersOf('relay'), await workersOf('tally')]).toEqual([
    [0, 1, 0],
    [1, 0, 1, 0],
  ]);
  await underLoad();
  await cluster.rebalance('tally', { executors: { tally: 1 } });
  expect(await workersOf('tally')).toEqual([1, 1, 1, 1]);
  await underLoad();
  const { components } = await cluster.killTopology('tally');

  const sent = shared[2];
  expect(sent).toBeLessThan(shared[0]);
  expect(notices).toEqual([]);
  expect(new Set(shared.subarray(3, 3 + sent))).toEqual(new Set([1]));
  expect(components.numbers).toMatchObject({ emitted: sent, acked: untracked ? 0 : sent, failed: 0 });
  expect(components.tally.executed).toBe(sent);
  const expected = range(10).map((key) => ({ key, value: Math.ceil((sent - key) / 10) }));
  expect(await rowsOf(['query', 'tally', '--state', state])).toEqual(expected);
});

test.each([
  ['throw', /"relay" \(task \d\) threw: TypeError: a bug in the relay, at .*tally.mjs:\d+/],
  ['timer', /a bug in the relay/],
  ['exit', /exited with code 3/],
  ['loop', /no heartbeat for 1s/],
])(
  'after a fault (%s) the worker is replaced, its tuples replay and its state is back',
  async (fault, why) => {
    const config = {
      fault,
      'topology.message.timeout.secs': 0.4,
      'topology.max.spout.pending': 2,
      'topology.worker.timeout.secs': fault === 'loop' ? 1 : 30,
    };
    const { cluster, shared, state, notices, acked } = await tally(10, config, 1);
    await acked(10);
    const { restarts, components } = await cluster.killTopology('tally');
    expect(restarts).toBeGreaterThanOrEqual(1);
    expect(components.numbers.timedOut).toBeGreaterThanOrEqual(1);
    expect(notices.join('\n')).toMatch(why);
    expect([...shared.subarray(3)].map(Boolean)).toEqual(range(10).map(() => true));
    const saved = await rowsOf(['query', 'tally', '--state', state]);
    expect(saved.map(({ key }) => key)).toEqual(range(10));
  },
);

test('a rebalance that cannot drain in time says what it drops', async () => {
  const { cluster, notices, info } = await submit('stalled', {});
  await until(async () => (await info()).components.stalled?.pending === 5);
  await cluster.rebalance('stalled', { workers: 2, waitSecs: 0.05 });
  expect(notices).toEqual([
    expect.stringMatching(/wait of 50ms ended with 5 tuples at "stalled".*untracked ones are lost/),
  ]);
});

test('repeated failure stops the topology with the cause', async () => {
  const config = { fault: 'throw', 'topology.message.timeout.secs': 0.2, 'topology.worker.max.restarts': 1 };
  const { done, info } = await tally(10, config, 1000);
  await expect(done).rejects.toMatchObject({
    code: 'WORKER_FAILED',
    message: expect.stringMatching(/2 times in a row.*"relay".*a bug in the relay/),
  });
  expect(await info()).toMatchObject({ status: 'failed', restarts: 1 });
});

test('a registered class crosses threads at any depth, and another is refused by name', async () => {
  const { records } = await submit('money', {});
  const { prices, at, bytes, error } = await until(() => records.value);
  expect(error).toBeInstanceOf(Error);
  expect([error.name, error.message, error.code]).toEqual(['PriceError', 'too dear', 7]);
  expect([prices.get('tea')[0].format(), at, bytes.toString()]).toEqual(['250 cents', new Date(5), 'hi']);
  const { done } = await submit('money', { stranger: true, 'topology.worker.max.restarts': 0 });
  await expect(done).rejects.toThrow(/registerSerializer\(Stranger/);
});

test.each([
  ['fails to load', 'if (!isMainThread) throw new Error("no such table");', 'BAD_MODULE', /no such table/],
  ['builds another topology', 'if (!isMainThread) name = "other";', 'BAD_TOPOLOGY', /different topology/],
])('a module that %s in a worker rejects the submit', async (_, line, code, message) => {
  const path = join(tempDir(), 'topology.mjs');
  const source = `import { isMainThread } from 'node:worker_threads';
    import { TopologyBuilder } from 'leister/core';
    let name = 'spout';
    ${line}
    const builder = new TopologyBuilder();
    builder.setSpout(name, () => ({ nextTuple() {} }));
    export default builder.createTopology();`;
  writeFileSync(path, source);
  const submitted = new LocalCluster().submitTopology('t', {}, pathToFileURL(path));
  await expect(submitted).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
});

test('with a slow bolt and an endless spout, memory stays flat', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--expose-gc',
    fileURLToPath(fixture('flood')),
  ]);
  const samples = parseJsonl(stdout);
  expect(samples.length).toBeGreaterThanOrEqual(5);
  // What is not in the bolt's heap is between the two threads, so the lead bounds that too.
  for (const { ahead } of samples) expect(ahead).toBeLessThanOrEqual(2 * 1024);
  // A full inbox holds 4 to 12 MB of these tuples, and all that were sent would take over 48.
  const heaps = samples.map(({ heap }) => heap);
  expect(Math.max(...heaps) - Math.min(...heaps)).toBeLessThan(16e6);
});
