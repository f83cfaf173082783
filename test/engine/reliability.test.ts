import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FailedError } from '../../src/core/basic-bolt.ts';
import { TopologyBuilder } from '../../src/core/builder.ts';
import { forward, numbers, range, run, virtualClock } from './harness.ts';

/** numbers -> first -> last, where `first` is a basic bolt that forwards unless it is given. */
function chain(spout, last, first?) {
  const builder = new TopologyBuilder();
  builder.setSpout('numbers', spout.factory);
  const outputs = { default: ['n'] };
  const declarer = first
    ? builder.setBolt('first', () => ({ outputs, execute: first }))
    : builder.setBasicBolt('first', forward);
  declarer.shuffleGrouping('numbers');
  builder.setBolt('last', () => ({ execute: last })).shuffleGrouping('first');
  return builder;
}

const ack = (tuple, collector) => collector.ack(tuple);
const fail = (tuple, collector) => collector.fail(tuple);
const ignore = () => {};

// An acker follows a tree in the spout's own record if the two share a worker, and otherwise in its table.
describe.each([
  ['on one worker', undefined],
  ['with a worker for each task', () => 0],
])('%s', (_, delayOf) => {
  const start = (builder, config = {}, options = {}) => run(builder, config, { ...options, delayOf });

  test('no ack fails the tuple after the timeout', async () => {
    const spout = numbers(1);
    await start(chain(spout, ignore), { 'topology.message.timeout.secs': 2.5 }).clock.advance(10_000);
    expect(spout.log).toEqual([['fail', 0, 2500]]);
  });

  test.each([
    ['first', [ack, fail]],
    ['last', [fail]],
  ])('a fail in the %s bolt fails the tuple at once', async (_, bolts) => {
    const spout = numbers(1);
    await start(chain(spout, bolts[0], bolts[1])).clock.advance(40_000);
    expect(spout.log).toEqual([['fail', 0, 0]]);
  });

  test('a tree that stops midway, fully acked, succeeds', async () => {
    const spout = numbers(1);
    await start(chain(spout, fail, ack)).clock.advance();
    expect(spout.log).toEqual([['ack', 0, 0]]);
  });

  test('an unanchored tuple cannot fail the tree', async () => {
    const spout = numbers(1);
    const unanchored = (tuple, collector) => (collector.emit(tuple.values), collector.ack(tuple));
    await start(chain(spout, fail, unanchored)).clock.advance();
    expect(spout.log).toEqual([['ack', 0, 0]]);
  });

  test.each(['ack', 'fail'])('a tuple anchored to several settles them all with its %s', async (outcome) => {
    const spout = numbers(3);
    const clock = virtualClock();
    const held: unknown[] = [];
    const join = (tuple, collector) => {
      if (held.push(tuple) < 3) return;
      collector.emit({ n: 0 }, { anchors: [...held, tuple] });
      for (const anchor of held) collector.ack(anchor);
    };
    const last = (tuple, collector) => void clock.setTimer(70, () => collector[outcome](tuple));
    await start(chain(spout, last, join), {}, { clock }).clock.advance(100);
    expect(spout.log).toEqual(range(3).map((n) => [outcome, n, 70]));
  });

  test('resetTimeout keeps a tree alive for many timeouts', async () => {
    const spout = numbers(2);
    const clock = virtualClock();
    const slow = async (tuple, collector) => {
      if (tuple.values.n === 1) return;
      for (let i = 0; i < 8; i++) await clock.sleep(900).then(() => collector.resetTimeout(tuple));
      collector.ack(tuple);
    };
    await start(chain(spout, slow), { 'topology.message.timeout.secs': 1 }, { clock }).clock.advance(9000);
    expect(spout.log).toEqual([
      ['fail', 1, 1000],
      ['ack', 0, 7200],
    ]);
  });

  test('only the first ack or fail of a tuple counts', async () => {
    const spout = numbers(1);
    const twice = (tuple, collector) => {
      collector.emit(tuple.values, { anchors: [tuple] });
      for (const verb of ['ack', 'ack', 'fail']) collector[verb](tuple);
    };
    await start(chain(spout, ack, twice)).clock.advance();
    expect(spout.log).toEqual([['ack', 0, 0]]);
  });

  test('anchoring to an acked tuple is reported', async () => {
    const late = (tuple, collector) => (
      collector.ack(tuple),
      collector.emit(tuple.values, { anchors: [tuple] })
    );
    const { clock, reports } = start(chain(numbers(1), ack, late));
    await clock.advance();
    expect(reports.map(({ error }) => error.message)).toEqual([
      expect.stringContaining('Emit first, then ack'),
    ]);
  });
});

test('with no ackers, every emit is acked at once', async () => {
  const spout = numbers(2);
  await run(chain(spout, fail), { 'topology.acker.executors': 0 }).clock.advance();
  expect([spout.acked(), spout.failed()]).toEqual([[0, 1], []]);
});

test('with timeouts off, a tree stays open', async () => {
  const spout = numbers(1);
  const config = { 'topology.enable.message.timeouts': false, 'topology.message.timeout.secs': 1 };
  await run(chain(spout, ignore), config).clock.advance(5000);
  expect(spout.log).toEqual([]);
});

test('an emit without a message id gets no callback, and one that nobody receives is acked', async () => {
  const heard: unknown[] = [];
  const factory = () => ({
    outputs: { default: ['n'], unheard: [] },
    open(_, collector) {
      collector.emit({ n: 1 });
      collector.emit({}, { stream: 'unheard', messageId: 0 });
    },
    nextTuple: () => new Promise(() => {}),
    ack: (id) => heard.push(['ack', id]),
    fail: (id) => heard.push(['fail', id]),
  });
  await run(chain({ factory }, fail)).clock.advance(60_000);
  expect(heard).toEqual([['ack', 0]]);
});

test('max.spout.pending holds nextTuple back until a tree ends', async () => {
  const spout = numbers(10);
  const config = { 'topology.max.spout.pending': 3, 'topology.message.timeout.secs': 1 };
  const { clock } = run(chain(spout, ignore), config);
  await clock.advance(999);
  expect(spout.queue.length).toBe(7);
  await clock.advance(1);
  expect(spout.queue.length).toBe(4);
});

test.each(['sync', 'async'])(
  'a %s basic bolt fails its tuple with FailedError, and crashes on any other',
  async (kind) => {
    const spout = numbers(3);
    const builder = new TopologyBuilder();
    const judge = ({ values: { n } }) => {
      if (n > 0) throw n === 1 ? new FailedError('no good') : new TypeError('a bug');
    };
    builder.setSpout('numbers', spout.factory).setMaxSpoutPending(1);
    builder
      .setBasicBolt('judge', () => ({ execute: kind === 'sync' ? judge : async (t) => judge(t) }))
      .shuffleGrouping('numbers');
    const { clock, crashes, reports } = run(builder);
    await clock.advance();
    expect([spout.acked(), spout.failed(), crashes]).toEqual([[0], [1], [new TypeError('a bug')]]);
    expect(reports[0].error.message).toBe('FailedError: no good');
  },
);

test('over a lossy network, a spout that resends ends with every message acked, each after its whole tree', async () => {
  await fc.assert(
    fc.asyncProperty(fc.integer(), async (seed) => {
      const spout = numbers(12, { resend: true });
      const leaves = range(12).map(() => new Set());
      const builder = new TopologyBuilder();
      const early: number[] = [];
      builder.setSpout('numbers', () => {
        const inner = spout.factory();
        return {
          ...inner,
          ack(n) {
            if (leaves[n].size < 2) early.push(n);
            inner.ack.call(this, n);
          },
        };
      });
      builder.setBasicBolt('left', forward, 2).shuffleGrouping('numbers');
      builder.setBasicBolt('right', forward).shuffleGrouping('numbers');
      builder
        .setBasicBolt(
          'leaf',
          () => ({ execute: ({ values, sourceComponent }) => leaves[values.n].add(sourceComponent) }),
          2,
        )
        .shuffleGrouping('left')
        .shuffleGrouping('right');
      const config = {
        'topology.message.timeout.secs': 1,
        'topology.acker.executors': 2,
        'topology.executor.receive.buffer.size': 4,
        'topology.spout.wait.max.ms': 1000,
      };
      const delayOf = (_, random) => (random() < 0.08 ? undefined : 1 + random() * 20);
      await run(builder, config, { seed, delayOf }).clock.advance(60_000);
      expect(early).toEqual([]);
      expect(spout.acked()).toEqual(range(12));
    }),
    { seed: 1, numRuns: 40 },
  );
});
