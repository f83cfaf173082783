import fc from 'fast-check';
import { count, pipeline, sum, tumbling } from 'leister';
import { openTest, type OpenOptions } from 'leister/testing';
import { expect, onTestFinished, test } from 'vitest';
import { sink, source } from '../operators/scenario.ts';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

async function opened(program, options: OpenOptions = {}) {
  const run = await openTest(program, { now: 0, ...options });
  onTestFinished(() => run.close());
  return { ...run, run, out: async () => (await run.results()).sinks.out };
}

/** A stream whose rows reach the sink with the time of day at which they passed. */
const stamped = (stream) =>
  stream
    .groupBy(() => 0)
    .statefulBolt('stamp', () => ({ execute: (row, { emit, now }) => emit({ row, now }) }))
    .sink('out', sink);

const alarms = pipeline('alarms', (p) => {
  p.source('in', source)
    .groupBy((row) => row.key)
    .statefulBolt('alarm', () => ({
      execute: (row, { timers, now }) => timers.set(now + row.value!, { clock: 'wall' }),
      onTimer: (_, { emit, key, now }) => emit([now, key]),
    }))
    .sink('out', sink);
});

test('each wall timer fires at its own time, whatever the steps, restarts and workers', async () => {
  const step = fc.oneof(
    fc.record({ send: fc.integer({ min: 1, max: 3 * DAY }) }),
    fc.record({ advance: fc.nat(2 * DAY) }),
    fc.record({ restart: fc.constant(true) }),
  );
  const property = fc.asyncProperty(fc.array(step), fc.nat(2), fc.nat(), async (steps: any[], more, seed) => {
    const { run, out } = await opened(alarms, { workers: 1 + more, seed });
    const set: number[][] = [];
    let now = 0;
    for (const [key, { send, advance, restart }] of [...steps, { advance: 30 * DAY }].entries()) {
      if (send) set.push([now + send, key]);
      now += advance ?? 0;
      await (restart ? run.restart() : send ? run.send('in', [{ key, value: send }]) : run.advance(advance));
      expect(run.now).toBe(now);
      expect((await out()).map(String).sort()).toEqual(
        set
          .filter(([at]) => at <= now)
          .map(String)
          .sort(),
      );
    }
    await run.close();
  });
  await fc.assert(property, { numRuns: 8, seed: 1 });
});

test('a timer that renews itself from the clock fires once a period in one long advance', async () => {
  const daily = pipeline('daily', (p) => {
    const arm = ({ timers, now }) => timers.set(now + DAY, { clock: 'wall' });
    p.source('in', source)
      .groupBy((row) => row.key)
      .statefulBolt('tick', () => ({
        execute: (_, call) => arm(call),
        onTimer: (_, call) => (call.emit(call.now), arm(call)),
      }))
      .sink('out', sink);
  });
  const { send, advance, out } = await opened(daily);
  await send('in', [{ key: 'a' }]);
  await advance('30d');
  expect(await out()).toEqual(Array.from({ length: 30 }, (_, day) => (day + 1) * DAY));
});

test('a ttl expires by the clock', async () => {
  const program = pipeline('p', (p) => {
    p.source('in', source)
      .groupBy((row) => row.key)
      .persistentAggregate('counts', count(), { ttl: '1h' });
  });
  const { send, advance, results } = await opened(program);
  await send('in', [{ key: 'a' }]);
  await advance('40m');
  await send('in', [{ key: 'b' }]);
  expect((await results()).states.counts.map(({ key }) => key)).toEqual(['a', 'b']);
  await advance('40m');
  expect((await results()).states.counts).toEqual([{ key: 'b', value: 1 }]);
});

test('a window of processingTime closes at its end, and results does not drain it', async () => {
  const program = pipeline('p', (p) =>
    stamped(p.source('in', source).processingTime().window(tumbling('1h')).aggregate('hours', count())),
  );
  const { send, advance, results, out } = await opened(program);
  await advance('90m');
  await send('in', [{}, {}]);
  const window = { key: null, start: HOUR, end: 2 * HOUR, value: 2 };
  expect(await results()).toMatchObject({ states: { hours: [window] }, sinks: { out: [] } });
  await advance('30d');
  expect(await out()).toEqual([{ row: window, now: 2 * HOUR }]);
});

const minutes = (options: object) =>
  pipeline('p', (p) =>
    stamped(
      p
        .source('in', source)
        .eventTime((row) => row.time, { lag: 0, ...options })
        .window(tumbling('1m'))
        .aggregate('minutes', count())
        .map(({ end }) => end),
    ),
  );

test('a partition stops holding time back at the moment of idleAfter', async () => {
  const { send, advance, out } = await opened(minutes({ idleAfter: '5m' }));
  await send('in', { slow: [{ time: 1 }], fast: [{ time: 2 }] });
  await advance('1m');
  await send('in', { fast: [{ time: 90_000 }] });
  await advance('30d');
  expect(await out()).toEqual([{ row: MINUTE, now: 5 * MINUTE }]);
});

test('advanceAfter moves the watermark at the pace of the clock, in long steps or short', async () => {
  for (const steps of [['30d'], ['599999ms', '1ms', '3s', '1s', '2m', '1h']]) {
    const { send, advance, out } = await opened(minutes({ lag: '2m', advanceAfter: '10m' }));
    await send('in', [{ time: 10_000 }, { time: 130_000 }]);
    for (const step of steps) await advance(step);
    // The watermark stands at 10 s when it starts to move.
    expect(await out()).toEqual(
      [MINUTE, 3 * MINUTE].map((end) => ({ row: end, now: 10 * MINUTE + end - 10_000 })),
    );
  }
});

const totals = (aggregator, fn = (row) => row) =>
  pipeline('totals', (p) => {
    p.source('in', source)
      .map(fn)
      .groupBy((row) => row.key)
      .persistentAggregate('totals', aggregator);
  });
const byValue = sum((row: any) => row.value);
const row = (value: number) => ({ key: 'a', value });

test('a throw rejects its call and the next, until a mended program takes the row', async () => {
  const picky = totals(byValue, (row) => {
    if (row.value < 0) throw new Error('no refunds');
    return row;
  });
  const { send, advance, restart, results } = await opened(picky);
  await send('in', [row(5)]);
  await expect(send('in', [row(-2)])).rejects.toThrow(/in:2.*no refunds/s);
  await expect(advance('1m')).rejects.toThrow('no refunds');
  expect((await results()).states.totals).toEqual([row(5)]);
  await restart(totals(byValue));
  expect((await results()).states.totals).toEqual([row(3)]);
});

test('a refused deploy rejects and leaves the former program, and a reset lets it through', async () => {
  const { send, restart, results } = await opened(totals(byValue), { inputs: { in: [row(5)] } });
  await expect(restart(totals(count()))).rejects.toThrow(/"totals".*sum.*count/s);
  await send('in', [row(2)]);
  expect((await results()).states.totals).toEqual([row(7)]);
  await restart(totals(count()), { reset: ['totals'] });
  await send('in', [row(9)]);
  await restart();
  expect((await results()).states.totals).toEqual([row(1)]);
});

test('a restart renames, rebuilds and migrates, and takes back the names of one that is refused', async () => {
  const program = ([input, state, output], aggregator, factor = 1) =>
    pipeline('p', (p) => {
      const rows = p.source(input, source).groupBy((row) => row.key);
      rows.persistentAggregate(state, aggregator);
      const bolt = () => ({
        execute(row, { state, emit }) {
          state.set((state.get() ?? 0) + factor * row.value);
          emit(state.get());
        },
      });
      const options = factor > 1 ? { version: 2, migrate: (total: any) => factor * total } : {};
      rows.statefulBolt('running', bolt, options).sink(output, sink);
    });
  const names = ['sales', 'sums', 'report'];
  const rename = { in: 'sales', totals: 'sums', out: 'report' };
  const { send, restart, results } = await opened(program(['in', 'totals', 'out'], byValue));
  await send('in', [row(5)]);
  await expect(restart(program(names, count()), { rename })).rejects.toThrow('Cannot resume');
  await send('in', [row(2)]);
  expect((await results()).sinks).toEqual({ out: [5, 7] });
  await restart(program(names, byValue, 100), { rename });
  await send('sales', [row(1)]);
  await restart(program(names, count(), 100), { rebuild: ['sums'] });
  const states = { sums: [row(3)], running: [row(800)] };
  expect(await results()).toEqual({ states, sinks: { report: [5, 7, 800] }, deadLetters: [] });
  await expect(send('sales', [{ key: () => {} }])).rejects.toThrow('from in:4');
});

test('calls that are not awaited take their turns, with the rows as they were sent', async () => {
  const { send, advance, out } = await opened(alarms);
  const sent = { key: 'a', value: 10 };
  void send('in', [sent]);
  void advance(5);
  sent.key = 'b';
  void send('in', [sent]);
  void advance(10);
  expect(await out()).toEqual([
    [10, 'a'],
    [15, 'b'],
  ]);
});

test('misuse is named, and an open test holds nothing on the event loop', async () => {
  await expect(openTest(alarms, { drain: true } as any)).rejects.toThrow('openTest has no option "drain"');
  const timers = () =>
    process.getActiveResourcesInfo().filter((kind) => /Timeout|Immediate/.test(kind)).length;
  const before = timers();
  const { send, advance, restart, close } = await opened(alarms);
  await send('in', [row(DAY)]);
  expect(timers()).toBeLessThanOrEqual(before);
  await expect(send('inn', [])).rejects.toThrow('"inn" is not a source of "alarms"');
  await expect(send('in', row(1) as any)).rejects.toThrow('Give an array of rows');
  await expect(advance(-1)).rejects.toThrow('not a duration');
  await expect(restart({ reset: ['alarm'] } as any)).rejects.toThrow(/pipeline/);
  await expect(restart(alarms, { reset: 'alarm' } as any)).rejects.toThrow('must be a list of names');
  await close();
  await expect(send('in', [])).rejects.toThrow('after close');
});
