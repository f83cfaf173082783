import { expect, test } from 'vitest';
import { TopologyBuilder } from '../../src/core/builder.ts';
import { isTick } from '../../src/core/topology.ts';
import { createHistogram, record, summarise } from '../../src/engine/metrics.ts';
import { forward, numbers, range, run, virtualClock } from './harness.ts';

function pair(spout, bolt) {
  const builder = new TopologyBuilder();
  builder.setSpout('numbers', spout);
  return Object.assign(builder, { bolt: builder.setBolt('bolt', bolt).shuffleGrouping('numbers') });
}

test('lifecycle callbacks come in order, and each async one is awaited', async () => {
  const clock = virtualClock();
  const log: string[] = [];
  const slow =
    (name, ms = 10) =>
    async () => {
      await clock.sleep(ms);
      log.push(`${name}@${clock.now()}`);
    };
  const builder = pair(
    () => ({
      outputs: { default: [] },
      open(_, collector) {
        this.collector = collector;
        return slow('open')();
      },
      activate: slow('activate'),
      nextTuple() {
        this.collector.emit({}, { messageId: 1 });
        return new Promise(() => {});
      },
      ack: slow('ack'),
      deactivate: slow('deactivate'),
      close: slow('close'),
    }),
    () => ({
      prepare: slow('prepare', 50),
      execute: (tuple, collector) => slow('execute')().then(() => collector.ack(tuple)),
      cleanup: slow('cleanup', 20),
    }),
  );
  const { worker } = run(builder, {}, { clock });
  await clock.advance(100);
  worker.setActive(false);
  await clock.advance(100);
  void worker.stop().then(() => log.push('stopped'));
  await clock.advance(100);
  expect(log.join(' ')).toBe(
    'open@10 activate@20 prepare@50 execute@60 ack@70 deactivate@110 close@210 cleanup@220 stopped',
  );
  expect(clock.timers.size).toBe(0);
});

test.each([1, 3])('an async execute runs %i at a time, and blocks no other task', async (concurrency) => {
  const clock = virtualClock();
  const started: number[][] = [];
  const other: number[] = [];
  const builder = pair(numbers(6).factory, () => ({
    execute: ({ values }) => (started.push([values.n, clock.now()]), clock.sleep(100)),
  }));
  builder.bolt.setConcurrency(concurrency);
  builder
    .setBasicBolt('other', () => ({ execute: () => other.push(clock.now()) }))
    .shuffleGrouping('numbers');
  await run(builder, {}, { clock }).clock.advance(1000);
  expect(started).toEqual(range(6).map((n) => [n, Math.floor(n / concurrency) * 100]));
  expect(other).toEqual([0, 0, 0, 0, 0, 0]);
});

test('ticks come from __system at the set rate, and do not pile up behind a slow call', async () => {
  const clock = virtualClock();
  const ticks: unknown[] = [];
  const builder = pair(numbers(0).factory, () => ({
    getComponentConfiguration: () => ({ 'topology.tick.tuple.freq.secs': 2 }),
    execute(tuple, collector) {
      collector.ack(tuple);
      ticks.push([clock.now(), isTick(tuple), tuple.sourceComponent, tuple.sourceTask, tuple.values]);
      if (ticks.length === 1) return clock.sleep(7000);
    },
  }));
  await run(builder, {}, { clock }).clock.advance(10_000);
  expect(ticks).toEqual([2000, 9000, 10_000].map((ms) => [ms, true, '__system', -1, { rate_secs: 2 }]));
});

test.each<[string, (collector: any, tuple: any) => unknown, RegExp]>([
  ['an unknown stream', (c) => c.emit({ n: 1 }, { stream: 'defualt' }), /mean "default"/],
  ['a missing field', (c) => c.emit({ m: 1 }), /lacks the declared field "n"/],
  ['values by position', (c) => c.emit([1]), /lacks the declared field "n"/],
  ['a direct stream without a task', (c) => c.emit({ n: 1 }, { stream: 'picked' }), /it is direct/],
  ['a task on a plain stream', (c) => c.emit({ n: 1 }, { task: 1 }), /it is not direct/],
  ['an anchor outside a list', (c, t) => c.emit({ n: 1 }, { anchors: t }), /as a list/],
  ["a tuple in place of emit's options", (c, t) => c.emit({ n: 1 }, t), /\{ anchors: \[tuple\] \}/],
  ['a misspelt option', (c, t) => c.emit({ n: 1 }, { anchor: t }), /Its options are anchors/],
  ['an ack of a copy', (c, t) => c.ack({ ...t }), /Pass the tuple itself/],
])('%s is refused', async (_, mistake, message) => {
  const outputs = { default: ['n'], picked: { fields: ['n'], direct: true } };
  const { clock, crashes } = run(
    pair(numbers(1).factory, () => ({ outputs, execute: (t, c) => mistake(c, t) })),
  );
  await clock.advance();
  expect(crashes).toMatchObject([{ name: 'LeisterError', message: expect.stringMatching(message) }]);
});

test('a halted worker calls nothing more, and leaves no timer', async () => {
  const spout = numbers(1);
  const { clock, worker } = run(
    pair(spout.factory, () => ({ execute() {}, cleanup: () => spout.log.push(['cleanup', 0, 0]) })),
  );
  await clock.advance(10);
  worker.halt();
  await worker.stop();
  expect([spout.log, clock.timers.size]).toEqual([[], 0]);
});

test('an idle engine sets no timers', async () => {
  const idle = () => ({
    outputs: { default: [] },
    open: (_, collector) => collector.emit({}, { messageId: 1 }),
    nextTuple: () => new Promise(() => {}),
  });
  const { clock } = run(pair(idle, () => ({ execute: (tuple, collector) => collector.ack(tuple) })));
  await clock.advance(30_000);
  expect(clock.timers.size).toBe(0);
});

test.each([
  ['on one worker', undefined],
  ['between workers', () => 1],
  ['when a tenth of the messages are lost', (_, random) => (random() < 0.1 ? undefined : 1)],
])('back-pressure reaches the spout through a cycle and keeps moving, %s', async (_, delayOf) => {
  const clock = virtualClock();
  let finished = 0;
  const builder = new TopologyBuilder();
  builder.setSpout('endless', () => ({
    outputs: { default: ['n'] },
    open(_, collector) {
      this.collector = collector;
    },
    nextTuple() {
      this.collector.emit({ n: 2 });
    },
  }));
  builder.setBasicBolt('a', forward).shuffleGrouping('endless').shuffleGrouping('slow');
  builder.setBasicBolt('b', forward).shuffleGrouping('a');
  builder
    .setBasicBolt('slow', () => ({
      outputs: { default: ['n'] },
      async execute({ values: { n } }, collector) {
        await clock.sleep(10);
        if (n > 0) collector.emit({ n: n - 1 });
        else finished++;
      },
    }))
    .shuffleGrouping('b');
  const { workers } = run(builder, { 'topology.executor.receive.buffer.size': 8 }, { clock, delayOf });
  for (let second = 0; second < 6; second++) {
    const before = finished;
    await clock.advance(2000);
    expect(finished).toBeGreaterThan(before);
    // Each tuple passes three times.
    for (const { backlog } of workers.flatMap((worker) => worker.stats()))
      expect(backlog).toBeLessThanOrEqual(3 * 8);
  }
});

test('latency and capacity follow the time spent', async () => {
  const clock = virtualClock();
  const builder = pair(numbers(4).factory, () => ({
    execute: (tuple, collector) => clock.sleep(50).then(() => collector.ack(tuple)),
  }));
  const { worker } = run(builder, {}, { clock });
  await clock.advance(1000);
  const [spout, bolt] = worker.stats();
  expect(summarise([spout.latency])).toMatchObject({ meanMs: (50 + 100 + 150 + 200) / 4, maxMs: 200 });
  expect(summarise([bolt.latency])).toMatchObject({ meanMs: 50, p99Ms: 50 });
  expect(bolt.capacity).toBe(200 / 1000);
});

test('percentiles are at most an eighth above the true ones', () => {
  const histograms = [createHistogram(), createHistogram()];
  const values = range(10_000).map((n) => 0.01 * 1.0013 ** n);
  values.forEach((ms, n) => record(histograms[n % 2], ms));
  const { p50Ms, p95Ms, p99Ms } = summarise(histograms);
  for (const ratio of [p50Ms / values[4999], p95Ms / values[9499], p99Ms / values[9899]]) {
    expect(ratio).toBeGreaterThanOrEqual(1);
    expect(ratio).toBeLessThanOrEqual(1.125);
  }
});

test("a stateful bolt's acks wait for the commit of their changes, and a failed commit acks nothing", async () => {
  const clock = virtualClock();
  const spout = numbers(2);
  const commits: unknown[] = [];
  const checkpoints = {
    load: async () => ({ lease: 1, entries: [['"sum"', '10']] }),
    async commit(_task, _lease, changes) {
      await clock.sleep(300);
      if (commits.push(changes) > 1) throw new Error('disk full');
    },
  };
  const builder = new TopologyBuilder();
  builder.setSpout('numbers', spout.factory);
  builder
    .setStatefulBolt('sum', () => ({
      initState(state) {
        this.state = state;
      },
      async execute(tuple, collector) {
        // The first checkpoint falls between the second tuple's ack and its change.
        collector.ack(tuple);
        await clock.sleep(tuple.values.n * 1100);
        this.state.set('sum', this.state.get('sum') + 1);
      },
    }))
    .shuffleGrouping('numbers');
  const { crashes } = run(builder, {}, { clock, checkpoints });
  await clock.advance(5000);
  expect(commits).toEqual([[['"sum"', '11']], [['"sum"', '12']]]);
  expect([spout.log, crashes]).toEqual([[['ack', 0, 1300]], [new Error('disk full')]]);
});
