// Drains, and the end of a run, under throws, resets, deploys and timers that set themselves again.
import { count, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { at, byKey, deploys, NOW, range, shown, sink, timed, windows } from './deploys.ts';

const DAY = 86_400_000;
const tens = (rows, name: string) => rows.window(tumbling(10)).aggregate(name, count());
const chained = (from) =>
  tens(timed(from()), 'small')
    .window(tumbling(100))
    .aggregate(
      'large',
      sum((w: any) => w.value),
    );

/** Kills a drain once it has finished its first state. */
async function cutShort({ sim, deploy }: ReturnType<typeof deploys>, job, rows) {
  deploy(job, rows, { drain: true });
  sim.start();
  await sim.runUntil(() => sim.world.audit.draining);
  sim.kill();
}

test('a throw in a later state of a drain stops the run, and the mended program finishes it', async () => {
  const { run, sim } = deploys();
  const job = (report) => (from) => chained(from).map(report).sink('out', sink);
  await expect(
    run(
      job(() => JSON.parse('{')),
      at('a@1 a@2'),
      { drain: true },
    ),
  ).rejects.toThrow(/large > map failed/);
  expect(sim.events.filter(({ kind }) => kind === 'retrying')).toHaveLength(3);
  expect(windows((await run(job((w) => w))).sinks.out)).toEqual(['null[0,100)=2']);
});

test('a throw in the first batch of a drain stops the run, though wall timers fire between its tries', async () => {
  const beat = () => ({
    execute: (_, { timers, now }) => timers.set(now, { clock: 'wall' }),
    onTimer: (_, { timers, now }) => timers.set(now + 1, { clock: 'wall' }),
  });
  const job = (from) => {
    const rows = timed(from());
    tens(rows, 'tens').map(() => JSON.parse('{'));
    rows.statefulBolt('beat', beat);
  };
  await expect(deploys({ stillClock: false }).run(job, at('a@1'), { drain: true })).rejects.toThrow(
    /tens > map failed/,
  );
});

test('a reset of everything forgets an unfinished drain', async () => {
  const job = deploys();
  const program = (from) => chained(from).sink('out', sink);
  await cutShort(job, program, at('a@1 a@2 a@15'));
  const { sinks, letters } = await job.run(program, [], { reset: ['in', 'small', 'large'], drain: true });
  expect([windows(sinks.out), letters]).toEqual([['null[0,100)=3'], []]);
});

test('an unfinished drain goes on for the states that it had left, wherever they now stand, and for no new one', async () => {
  const program =
    (...names: string[]) =>
    (from) => {
      for (const name of names) tens(timed(from(name)), `${name}-tens`).sink(`${name}-out`, sink);
    };
  const job = deploys();
  await cutShort(job, program('x', 'y', 'z'), { x: at('a@1'), y: at('a@2'), z: at('a@3') });
  const { sinks, state, letters } = await job.run(
    program('y', 'z', 'x', 'new'),
    { z: at('a@4'), new: at('a@5') },
    { reset: ['z-tens'] },
  );
  expect([windows(sinks['x-out']), windows(sinks['y-out'])]).toEqual([['a[0,10)=1'], ['a[0,10)=1']]);
  expect([state('z-tens'), state('new-tens'), letters]).toEqual([{ a: 1 }, { a: 1 }, []]);
});

test('a window that is reset forgets a finished drain, though late rows have come since', async () => {
  const { run } = deploys();
  const job = (from) => tens(timed(from()), 'tens').sink('out', sink);
  await run(job, at('a@1'), { drain: true });
  await run(job, at('a@2'));
  const { state, letters } = await run(job, at('a@3'), { reset: ['tens'] });
  expect([state('tens'), letters]).toEqual([{ a: 1 }, [['late', { k: 'a', t: 2 }]]]);
});

test('a window that a timer opens after a drain, with no row read, is drained by the next', async () => {
  const twice = () => ({
    execute: (_, { timers, now }) => timers.set(now + 10, { clock: 'wall' }),
    onTimer: (time, { timers, emit }) =>
      time === NOW + 10 ? timers.set(NOW + 20, { clock: 'wall' }) : emit('ring'),
  });
  const job = (from) =>
    tens(byKey(from()).statefulBolt('twice', twice).processingTime(), 'tens').sink('out', sink);
  const { run, sim } = deploys();
  expect((await run(job, at('a@1'), { drain: true })).sinks.out).toEqual([]);
  sim.advanceClock(20);
  expect(windows((await run(job, [], { drain: true })).sinks.out)).toEqual([
    `null[${NOW + 20},${NOW + 30})=1`,
  ]);
});

test('a state that comes back after a drain is drained by the next', async () => {
  const { run } = deploys();
  const job =
    (...names: string[]) =>
    (from) => {
      const rows = timed(from());
      for (const name of names) tens(rows, name).sink(`${name}-out`, sink);
    };
  await run(job('x', 'y'), at('a@1'));
  await run(job('x'), [], { drain: true });
  expect(windows((await run(job('x', 'y'), [], { drain: true })).sinks['y-out'])).toEqual(['a[0,10)=1']);
});

test.each(['wall', 'event'])('a drain that fires a far %s timer expires no key', async (clock) => {
  const remind = () => ({
    execute: (_, { state, timers, time }) => (state.set(1), timers.set(time + DAY, { clock })),
    onTimer() {},
  });
  const job = (from) => {
    const rows = clock === 'wall' ? byKey(from()) : timed(from());
    rows.dedupe('once', { ttl: 1000 }).sink('out', sink);
    rows.persistentAggregate('counts', count(), { ttl: 1000 });
    rows.statefulBolt('remind', remind, { ttl: 1000 });
  };
  const keysIn = ({ state }) => ['once', 'counts', 'remind'].map((name) => Object.keys(state(name)).join());
  const { run, sim } = deploys();
  expect(keysIn(await run(job, at('a@1 b@2'), { drain: true, firesMax: 1 }))).toEqual(['a,b', 'a,b', 'a,b']);
  const again = await run(job, at('a@2'));
  expect([keysIn(again), shown(again.sinks.out)]).toEqual([['a,b', 'a,b', 'a,b'], 'a@1 b@2']);
  sim.advanceClock(1000);
  expect(keysIn(await run(job, clock === 'wall' ? [] : at(`c@${DAY + 100}`)))).toEqual(['', '', '']);
});

test('a ttl that is added or shortened after a drain does not go by the time that the drain reached', async () => {
  const remind = () => ({
    execute: (_, { state, timers, time }) => (state.set(1), timers.set(time + DAY)),
    onTimer() {},
  });
  const job = (options: object) => (from) => void timed(from()).statefulBolt('remind', remind, options);
  const { run } = deploys();
  await run(job({}), at('a@1'), { drain: true });
  expect((await run(job({ ttl: 100 }))).state('remind')).toEqual({ a: 1 });
  expect((await run(job({ ttl: 10 }))).state('remind')).toEqual({ a: 1 });
  expect((await run(job({ ttl: 10 }), at(`b@${DAY + 100}`))).state('remind')).toEqual({});
});

test('a run ends though its wall timers come due faster than they fire', async () => {
  const beat = () => ({
    execute: (_, { timers, now }) => timers.set(now, { clock: 'wall' }),
    onTimer: (time, { state, timers }) => (state.set(time), timers.set(time + 1, { clock: 'wall' })),
  });
  const { run } = deploys({ stillClock: false });
  const job = (from) => void byKey(from()).statefulBolt('beat', beat);
  const { state } = await run(
    job,
    range(3).map((k) => ({ k })),
    { firesMax: 2, batchSize: 1 },
  );
  // All have come equally far: to the time at which the input ended.
  expect([...new Set(Object.values(state('beat')))]).toEqual([expect.toSatisfy((time) => time > NOW)]);
});

test.each([false, true])('timers that set each other across clocks end, with drain %s', async (drain) => {
  const bounce = () => ({
    execute: (_, { timers, now }) => timers.set(now - 2, { clock: 'wall' }),
    onTimer(time, { clock, timers, emit }) {
      if (clock === 'wall') emit(time - NOW);
      timers.set(0, { clock: clock === 'wall' ? 'event' : 'wall' });
    },
  });
  const job = (from) => timed(from()).statefulBolt('bounce', bounce).sink('out', sink);
  expect((await deploys().run(job, at('a@1'), { drain })).sinks.out).toEqual(
    drain ? [-2, -1, 0, 1] : [-2, -1, 0],
  );
});

test.each([false, true])(
  'a run ends though a wall timer renews itself from long ago, with drain %s',
  async (drain) => {
    const crawl = () => ({
      execute: (_, { timers }) => timers.set(0, { clock: 'wall' }),
      onTimer: (time, { state, timers }) => (state.set(time), timers.set(0, { clock: 'wall' })),
    });
    const job = (from) => void byKey(from()).statefulBolt('crawl', crawl);
    const { run } = deploys();
    const first = await run(job, at('a@1'), { drain, firesMax: 1 });
    expect(first.said).toMatch(/WARNING: a wall timer of "crawl" sets itself again/);
    // No firing is skipped: the next run goes on where this one stopped.
    expect((await run(job, [], { firesMax: 1 })).state('crawl')).toEqual({ a: first.state('crawl').a + 50 });
  },
);
