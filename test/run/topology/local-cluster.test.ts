import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isTick, LocalCluster, ReplayingSpout, TopologyBuilder } from '../../../src/core.ts';
import { forward, numbers, range } from '../../engine/harness.ts';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';

function makeCluster(options = {}) {
  const notices: string[] = [];
  const cluster = new LocalCluster({ onNotice: (message) => notices.push(message), ...options });
  onTestFinished(() => cluster.shutdown());
  return { cluster, notices };
}

function pair(spout, bolt, kind = 'setBasicBolt', tasks = 1) {
  const builder = new TopologyBuilder();
  builder.setSpout('numbers', spout);
  builder[kind]('bolt', bolt, tasks).fieldsGrouping('numbers', ['n']);
  return builder.createTopology();
}

test('a throw restarts the worker, and the tuple is replayed', async () => {
  const { cluster, notices } = makeCluster();
  const spout = numbers(20, { resend: true });
  const log: string[] = [];
  const bolt = () => ({
    prepare: () => log.push('prepare'),
    execute({ values }) {
      if (values.n === 7 && log.length === 1) throw new Error('first life');
    },
    cleanup: () => log.push('cleanup'),
  });
  await cluster.submitTopology('t', {}, pair(spout.factory, bolt));
  await until(() => spout.acked().length === 20);
  expect([spout.acked(), spout.failed()[0], log]).toEqual([range(20), 7, ['prepare', 'cleanup', 'prepare']]);
  const { restarts, components } = await cluster.getTopologyInfo('t');
  expect([restarts, components.numbers.acked, components.bolt.errors[0].message]).toEqual([
    1,
    20,
    'first life',
  ]);
  expect(notices).toEqual([
    expect.stringMatching(/^t: Restarting a worker in 100ms. "bolt" \(task 2\) threw: first life/),
  ]);
});

test('restarts back off, and then the topology stops with the cause', async () => {
  const { cluster, notices } = makeCluster();
  const cause = new Error('no database');
  const config = { 'topology.worker.max.restarts': 3, 'topology.worker.restart.backoff.ms': 2 };
  const bolt = () => ({ prepare: () => Promise.reject(cause), execute() {} });
  const { done } = await cluster.submitTopology('t', config, pair(numbers(0).factory, bolt));
  await expect(done).rejects.toMatchObject({ code: 'WORKER_FAILED', cause });
  expect(notices.map((notice) => /in (\d+)ms|4 times/.exec(notice)![0])).toEqual([
    'in 2ms',
    'in 4ms',
    'in 8ms',
    '4 times',
  ]);
  await expect(cluster.activate('t')).rejects.toThrow(/no database/);
});

test('a spout that resends on fail ends with every message acked', async () => {
  const { cluster } = makeCluster();
  const spout = numbers(100, { resend: true });
  let calls = 0;
  const flaky = () => ({
    execute(tuple, collector) {
      // Some are failed, some are dropped, and the rest are acked.
      if (++calls % 3 === 0) collector.fail(tuple);
      else if (calls % 11 !== 0) collector.ack(tuple);
    },
  });
  await cluster.submitTopology(
    't',
    { 'topology.message.timeout.secs': 0.05 },
    pair(spout.factory, flaky, 'setBolt'),
  );
  await until(() => spout.acked().length === 100);
  const { components } = await cluster.killTopology('t');
  expect(spout.acked()).toEqual(range(100));
  expect(components.numbers).toMatchObject({ acked: 100, failed: spout.failed().length, pending: 0 });
  expect(components.numbers.timedOut).toBeGreaterThan(0);
});

test('deactivate stops nextTuple while acks go on, and kill waits for what is in flight', async () => {
  const { cluster } = makeCluster();
  const spout = numbers(1);
  const held: (() => void)[] = [];
  let ticks = 0;
  const bolt = () => ({
    execute: (tuple, collector) => (isTick(tuple) ? ticks++ : held.push(() => collector.ack(tuple))),
  });
  const { done } = await cluster.submitTopology(
    't',
    { 'topology.tick.tuple.freq.secs': 0.02 },
    pair(spout.factory, bolt, 'setBolt'),
  );
  const someTime = (from = ticks) => until(() => ticks > from + 4);
  await until(() => held.length === 1);
  await cluster.deactivate('t');
  spout.queue.push(1);
  held[0]();
  await someTime();
  expect([spout.acked(), spout.queue, (await cluster.getTopologyInfo('t')).status]).toEqual([
    [0],
    [1],
    'inactive',
  ]);
  await cluster.activate('t');
  await until(() => held.length === 2);
  const killed = cluster.killTopology('t');
  await someTime();
  held[1]();
  expect([(await killed).status, await done, spout.acked()]).toEqual(['killed', undefined, [0, 1]]);
  await cluster.submitTopology('t', {}, pair(spout.factory, bolt, 'setBolt'));
});

test('settings follow the order: file, topology, submit, component, addConfiguration', async () => {
  const layer = (from, name) =>
    Object.fromEntries(
      range(5)
        .slice(from)
        .map((n) => [`key${n}`, name]),
    );
  const configFile = join(tempDir(), 'storm.yaml');
  writeFileSync(
    configFile,
    `topology.max.spout.pending: 7\n${range(5)
      .map((n) => `key${n}: file\n`)
      .join('')}`,
  );
  let config;
  const builder = new TopologyBuilder();
  builder
    .setSpout('spout', () => ({
      getComponentConfiguration: () => layer(3, 'component'),
      open: (context) => (config = context.config),
      nextTuple() {},
    }))
    .addConfiguration('key4', 'added');
  await makeCluster({ configFile }).cluster.submitTopology(
    't',
    layer(2, 'submit'),
    builder.createTopology(layer(1, 'topology')),
  );
  await until(() => config);
  expect(range(5).map((n) => config[`key${n}`])).toEqual([
    'file',
    'topology',
    'submit',
    'component',
    'added',
  ]);
  expect(config).toMatchObject({ 'topology.max.spout.pending': 7, 'topology.message.timeout.secs': 30 });
});

test.each([
  ['topology.wokers: 2', /storm.yaml.*mean "topology.workers"/],
  ['a: [1', /Cannot read the settings in .*storm.yaml.*line 1/],
  ['- a list', /expected keys with values/],
])('a storm.yaml with %j is refused', async (text, message) => {
  const configFile = join(tempDir(), 'storm.yaml');
  writeFileSync(configFile, text);
  const submitted = makeCluster({ configFile }).cluster.submitTopology(
    't',
    {},
    pair(numbers(0).factory, forward),
  );
  await expect(submitted).rejects.toThrow(message);
});

test('misuse of the cluster is named', async () => {
  const { cluster } = makeCluster();
  const topology = pair(numbers(0).factory, forward);
  await cluster.submitTopology('words', {}, topology);
  await expect(cluster.submitTopology('words', {}, topology)).rejects.toThrow(/already/);
  await expect(cluster.submitTopology('a/b', {}, topology)).rejects.toThrow(/cannot name/);
  await expect(cluster.submitTopology('b', {}, new TopologyBuilder())).rejects.toThrow(/createTopology/);
  await expect(cluster.deactivate('word')).rejects.toThrow(/mean "words"/);
  await expect(cluster.rebalance('words', { workers: 2 })).rejects.toThrow(/module's URL/);
  await expect(cluster.rebalance('words', { executors: { blot: 1 } })).rejects.toThrow(/mean "bolt"/);
  await expect(cluster.rebalance('words', { executors: { bolt: 2 } })).rejects.toThrow(/setNumTasks/);
  await cluster.shutdown();
  await expect(cluster.submitTopology('c', {}, topology)).rejects.toThrow(/shut down/);
});

test('a cleanup that throws rejects the kill, after the others have run', async () => {
  const { cluster } = makeCluster();
  let cleaned = 0;
  const bolt = () => ({
    execute() {},
    cleanup: () => cleaned++ || Promise.reject(new Error('flush failed')),
  });
  await cluster.submitTopology('t', {}, pair(numbers(0).factory, bolt, 'setBolt', 3));
  await expect(cluster.killTopology('t')).rejects.toThrow('flush failed');
  expect(cleaned).toBe(3);
});

test('counts, own metrics, the last ten errors and debug lines can be read', async () => {
  const { cluster, notices } = makeCluster();
  const spout = numbers(12);
  const bolt = () => ({
    sum: 0,
    prepare(context) {
      context.registerMetric('sum', () => this.sum);
    },
    execute({ values: { n } }, collector) {
      this.sum += n;
      collector.reportError(new Error(`error ${n}`));
    },
  });
  await cluster.submitTopology('t', { 'topology.debug': true }, pair(spout.factory, bolt));
  await until(() => spout.acked().length === 12);
  const { components } = await cluster.getTopologyInfo('t');
  expect(components.bolt).toMatchObject({
    executed: 12,
    acked: 12,
    failed: 0,
    emitted: 0,
    metrics: { sum: 66 },
  });
  expect(components.bolt.errors.map(({ message }) => message)).toEqual(
    range(10).map((n) => `error ${11 - n}`),
  );
  expect(components.numbers.completeLatency.p99Ms).toBeGreaterThan(0);
  expect(notices).toEqual(
    expect.arrayContaining([
      't: numbers:1 emit { n: 3 } on default to [2]',
      't: bolt:2 ack { n: 3 } from numbers on default',
      't: numbers:1 acked message 3',
    ]),
  );
});

test('a trace follows a message into another topology, and names the bolt that never acked', async () => {
  const { cluster } = makeCluster();
  let bridge;
  const second = new TopologyBuilder();
  second.setSpout('bridge', () => ({
    outputs: { default: ['n'] },
    open: (_, collector) => (bridge = collector),
    nextTuple() {},
  }));
  second.setBasicBolt('fine', forward).shuffleGrouping('bridge');
  second.setBolt('forgetful', () => ({ execute() {} })).shuffleGrouping('fine');
  await cluster.submitTopology('second', { 'topology.message.timeout.secs': 0.3 }, second.createTopology());
  await until(() => bridge);
  const handOver = () => ({
    execute: ({ values, traceId }) => values.n === 1 && bridge.emit(values, { messageId: 'm', traceId }),
  });
  await cluster.submitTopology(
    'first',
    { 'topology.trace.sample.rate': 1 },
    pair(numbers(3).factory, handOver),
  );

  const errors = () =>
    cluster.getTopologyInfo('second').then(({ components }) => components.bridge.errors[0]);
  expect((await until(errors)).message).toBe(
    'Message m of trace 1 timed out: "forgetful" (task 3) never acked its tuple.',
  );
  const steps = ({ events }) => events.map(({ componentId, event }) => `${componentId} ${event}`).join(', ');
  expect((await cluster.getTraces('first', 1)).map(steps)).toEqual([
    'numbers start, numbers emit, bolt execute, bolt ack, numbers acked',
  ]);
  const [trace] = await cluster.getTraces('second', '1');
  expect(steps(trace)).toBe(
    'bridge start, bridge emit, fine execute, fine emit, fine ack, forgetful execute, bridge timeout',
  );
  expect(trace).toMatchObject({
    outcome: 'timeout',
    unacked: [{ componentId: 'forgetful', executed: true }],
  });
  expect(trace.events[3].anchors).toEqual([trace.events[1].tupleId]);
});

test("a stateful bolt's map survives a new submit, and a changed task count is refused until a reset", async () => {
  const state = join(tempDir(), 'state.db');
  const { cluster } = makeCluster();
  const life = async (count, tasks, options = {}) => {
    const found: unknown[] = [];
    const spout = numbers(count);
    const bolt = () => ({
      initState(map) {
        this.map = map;
        found.push(...map);
      },
      execute(tuple, collector) {
        const { n } = tuple.values;
        if (this.map.has(n) && n === 0) this.map.delete(n);
        else this.map.put(n, { times: this.map.get(n, { times: 0n }).times + 1n });
        collector.ack(tuple);
      },
    });
    const topology = pair(spout.factory, bolt, 'setStatefulBolt', tasks);
    await cluster.submitTopology('t', { 'topology.state.checkpoint.interval.ms': 1 }, topology, {
      state,
      ...options,
    });
    await until(() => spout.acked().length === count);
    await expect(makeCluster().cluster.submitTopology('t', {}, topology, { state })).rejects.toMatchObject({
      code: 'STATE_LOCKED',
    });
    await cluster.killTopology('t');
    return found.sort();
  };
  expect(await life(4, 2)).toEqual([]);
  expect(await life(2, 2)).toEqual(range(4).map((n) => [n, { times: 1n }]));
  await expect(life(1, 3)).rejects.toThrow(/saved by 2 tasks by n, but the topology now has 3 tasks/);
  expect(await life(1, 2)).toEqual([
    [1, { times: 2n }],
    [2, { times: 1n }],
    [3, { times: 1n }],
  ]);
  expect(await life(1, 3, { reset: ['bolt'] })).toEqual([]);
});

test('a misspelt option or setting is refused with the right name', async () => {
  const { cluster } = makeCluster();
  const { factory } = numbers(0);
  const topology = pair(factory, () => ({ execute() {} }));
  const wrong = (options): any => options;
  await cluster.submitTopology('t', {}, topology);
  await expect(cluster.rebalance('t', wrong({ numWorkers: 2 }))).rejects.toThrow('mean "workers"');
  await expect(cluster.rebalance('t', wrong(2))).rejects.toThrow('takes an object { workers');
  await expect(cluster.rebalance('t', wrong({ executors: 2 }))).rejects.toThrow('for each component');
  await expect(cluster.killTopology('t', wrong({ wait: 2 }))).rejects.toThrow('mean "waitSecs"');
  await expect(cluster.submitTopology('u', {}, topology, wrong({ statePath: 'x' }))).rejects.toThrow(
    '"state"',
  );
  for (const key of ['topolgy.workers', 'TOPOLOGY_WORKERS']) {
    await expect(cluster.submitTopology('u', { [key]: 2 }, topology)).rejects.toThrow('is not a setting');
  }
  await cluster.submitTopology('u', { 'orders.workers': 2 }, topology);
  expect(() => new LocalCluster(wrong({ config: 'x' }))).toThrow('mean "configFile"');
  expect(() => new ReplayingSpout(factory(), wrong({ onDeadletter() {} }))).toThrow('mean "onDeadLetter"');
});

test('a stateful bolt is refused when it gets no state, or would hold its acks past the timeout', async () => {
  const bolt = () => ({ initState() {}, execute() {} });
  expect(() => pair(numbers(0).factory, bolt, 'setBolt')).toThrow('Add it with setStatefulBolt');
  const submitted = makeCluster().cluster.submitTopology(
    't',
    { 'topology.message.timeout.secs': 1 },
    pair(numbers(0).factory, bolt, 'setStatefulBolt'),
    { state: join(tempDir(), 't.db') },
  );
  await expect(submitted).rejects.toThrow(/"bolt" holds its acks for 1s, but messages time out after 1s/);
});

test('a bolt without input, ignored workers and a kill that cannot drain each get a notice', async () => {
  const { cluster, notices } = makeCluster();
  const builder = new TopologyBuilder();
  const idle = () => ({ execute() {} });
  builder.setSpout('numbers', numbers(3).factory);
  builder.setBolt('silent', idle).shuffleGrouping('numbers');
  builder.setBolt('forgotten', idle);
  builder.setBolt('ticking', idle).addConfiguration('topology.tick.tuple.freq.secs', 60);
  await cluster.submitTopology('t', { 'topology.workers': 2 }, builder.createTopology());
  await until(async () => (await cluster.getTopologyInfo('t')).components.silent.executed === 3);
  await cluster.killTopology('t', { waitSecs: 0.01 });
  expect(notices).toEqual([
    expect.stringContaining("To give it 2 workers, submit its module's URL"),
    expect.stringContaining('"forgotten" subscribes to nothing'),
    expect.stringContaining('ended with 3 open trees at "numbers"'),
  ]);
});
