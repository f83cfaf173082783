import { expect, test } from 'vitest';
import { TopologyBuilder } from '../../src/core/builder.ts';
import { ReplayingSpout } from '../../src/core/replaying-spout.ts';
import { numbers, range, run, virtualClock } from '../engine/harness.ts';

function replay(inner, options, fails: (n: number, timeMs: number) => boolean) {
  const clock = virtualClock();
  const tries: { n: number; timeMs: number }[] = [];
  const builder = new TopologyBuilder();
  builder.setSpout('numbers', () => new ReplayingSpout(inner(), options)).setMaxSpoutPending(5);
  builder
    .setBolt('judge', () => ({
      execute(tuple, collector) {
        tries.push({ n: tuple.values.n, timeMs: clock.now() });
        collector[fails(tuple.values.n, clock.now()) ? 'fail' : 'ack'](tuple);
      },
    }))
    .shuffleGrouping('numbers');
  return { ...run(builder, {}, { clock }), tries };
}

test('replays with a doubling wait, then hands the message to the dead-letter hook and acks it', async () => {
  const spout = numbers(3);
  const dead: unknown[] = [];
  const options = {
    retries: 4,
    backoff: '1s',
    maxBackoff: '5s',
    onDeadLetter: (message) => dead.push(message),
  };
  const { clock, tries } = replay(spout.factory, options, (n) => n === 1);
  await clock.advance(13_000);
  const times = tries.filter(({ n }) => n === 1).map(({ timeMs }) => timeMs);
  // An idle spout is asked again within 50 ms.
  expect(times.slice(1).map((time, i) => Math.floor((time - times[i]) / 100) * 100)).toEqual([
    1000, 2000, 4000, 5000,
  ]);
  expect(dead).toEqual([{ messageId: 1, stream: 'default', values: { n: 1 }, attempts: 5 }]);
  expect([spout.acked(), spout.failed()]).toEqual([[0, 1, 2], []]);
});

test.each([
  ['there is no hook', undefined, 0],
  ['the hook throws', () => Promise.reject(new Error('disk')), 1],
])('a message out of retries is failed, never acked, when %s', async (_, onDeadLetter, crashCount) => {
  const spout = numbers(1);
  const { clock, crashes } = replay(spout.factory, { retries: 1, onDeadLetter }, () => true);
  await clock.advance(1000);
  expect([spout.acked(), spout.failed(), crashes.length]).toEqual([[], [0], crashCount]);
});

test('the breaker sends one probe a cooldown through an outage, and everything after it', async () => {
  const spout = numbers(300);
  const options = { retries: 3, breaker: { window: 10, cooldown: '1s' } };
  const { clock, tries } = replay(spout.factory, options, (_, timeMs) => timeMs < 9500);
  await clock.advance(12_000);
  const probes = tries.filter(({ timeMs }) => timeMs > 0 && timeMs < 9500);
  expect(tries.filter(({ timeMs }) => timeMs === 0).length).toBeLessThanOrEqual(10);
  expect(probes.map(({ timeMs }) => Math.floor(timeMs / 1000))).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
  expect([spout.acked(), spout.failed()]).toEqual([range(300), []]);
});

test('without the breaker, the messages waiting for a replay are still bounded', async () => {
  const spout = numbers(5000);
  const { clock, worker } = replay(spout.factory, { breaker: false, backoff: '1h' }, () => true);
  await clock.advance(1000);
  const taken = 5000 - spout.queue.length;
  expect(taken).toBeGreaterThanOrEqual(1000);
  expect(taken).toBeLessThanOrEqual(1005);
  await worker.stop();
  expect(spout.failed()).toEqual(range(taken));
});

test('replays while the inner nextTuple is pending', async () => {
  const spout = numbers(1);
  const blocking = () => {
    const inner = spout.factory();
    return {
      ...inner,
      nextTuple() {
        return (inner.nextTuple.call(this), new Promise(() => {}));
      },
    };
  };
  const { clock } = replay(blocking, {}, (_, timeMs) => timeMs < 250);
  await clock.advance(1000);
  expect(spout.acked()).toEqual([0]);
});

test('wrong options are refused', () => {
  const inner = numbers(0).factory();
  expect(() => new ReplayingSpout(inner, { retries: -1 })).toThrow(/retries is -1/);
  expect(() => new ReplayingSpout(inner, { backoff: 'soon' })).toThrow(/backoff is 'soon'/);
  expect(() => new ReplayingSpout(inner, { breaker: { failureRate: 50 } })).toThrow(/failureRate is 50/);
});
