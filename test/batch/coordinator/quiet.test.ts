// Following runs in the simulator. Its time is virtual, so these tests can say when things happen.
import { count, pipeline, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { UnreachableError } from '../../../src/base/errors.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { exemptionsOf } from '../../../src/testing/exemptions.ts';
import { at, byKey, deploys, range, shown, sink, source, windows, type RunOptions } from '../deploys.ts';

const HOUR = 3_600_000;
const QUIET = { lag: 500, advanceAfter: 1000 };

/** Windows of two seconds, and the late rows. */
const counted =
  (options: object = {}, sources = ['in']) =>
  (from: any) => {
    const [first, ...others] = sources.map((name) => from(name));
    const rows = first.merge(...others).eventTime((row) => row.t, { ...QUIET, ...options });
    byKey(rows).window(tumbling(2000)).aggregate('counts', count()).sink('out', sink);
    rows.late().sink('late', sink);
  };

function following(
  build: (from: any) => void,
  inputs: Record<string, Record<string, unknown[]>>,
  options: RunOptions = {},
) {
  const { sim, deploy } = deploys({ stillClock: false });
  deploy(build, {}, { follow: true, ...options });
  sim.world.append(inputs);
  sim.start();
  const rowsOf = (name: string): any[] => sim.world.sinks.get(name) ?? [];
  return {
    sim,
    deploy,
    rowsOf,
    fired: () => windows(rowsOf('out')),
    watermark: async (name = 'counts') =>
      new Map((await sim.world.store.head()).progress.watermarks).get(name),
    /** Checks that the next row reaches `out` no sooner than it is due, and at most a second later. */
    async expectRowAfter(dueMs: number) {
      const before = rowsOf('out').length;
      await sim.runForMs(dueMs);
      expect(rowsOf('out')).toHaveLength(before);
      await sim.runForMs(1000);
      expect(rowsOf('out').length).toBeGreaterThan(before);
    },
  };
}

test.each([
  ['one partition', {}, { in: { p: at('a@100 a@1200') } }, 1000 + 800 + 500],
  ['the slowest of several', {}, { in: { p: at('a@1900'), q: at('a@600') } }, 1000 + 1400 + 500],
  ['one beside an empty one', {}, { in: { p: at('a@100 a@1200'), q: [] } }, 1000 + 800 + 500],
  ['one beside a source with none', {}, { in: { p: at('a@100 a@1200') }, other: {} }, 1000 + 800 + 500],
  [
    'the furthest, if all are idle',
    { idleAfter: 300 },
    { in: { p: at('a@1900'), q: at('a@0') } },
    1000 + 100 + 500,
  ],
  [
    'the furthest, once all are idle',
    { idleAfter: 1500 },
    { in: { p: at('a@1900'), q: at('a@0') } },
    1500 + 300,
  ],
])('the last window closes at the pace of the clock, from %s', async (_, options, inputs, dueMs) => {
  for (const workers of [1, 3]) {
    const job = following(counted(options, Object.keys(inputs)), inputs, { workers });
    await job.expectRowAfter(dueMs);
    expect(job.fired()).toEqual(['a[0,2000)=2']);
    job.sim.kill();
  }
});

test.each([
  ['another partition', ['in'], 'in'],
  ['a source that is merged in', ['in', 'other'], 'other'],
])('nothing moves while %s has rows', async (_, sources, busy) => {
  const { sim, watermark } = following(counted({}, sources), { in: { p: at('a@1200') } }, { workers: 2 });
  for (const i of range(8)) {
    sim.world.append({ [busy]: { q: at(`a@${5000 + i}`) } });
    await sim.runForMs(600);
  }
  expect(await watermark()).toBe(700);
});

test('a row below the moved watermark is late, even before that is committed, and rows end the move', async () => {
  const { sim, rowsOf, watermark } = following(counted(), { in: { p: at('a@500') } }, { workers: 2 });
  await sim.runForMs(2500);
  expect(await watermark()).toBeLessThan(600);
  sim.world.append({ in: { p: at('a@600 a@1900') } });
  await sim.runForMs(400);
  const moved = await watermark();
  await sim.runForMs(700);
  expect([shown(rowsOf('late')), await watermark()]).toEqual(['a@600', moved]);
});

test('a quiet run commits every five seconds, not at every poll', async () => {
  const { sim, watermark } = following(counted(), { in: { p: at('a@500') } });
  await sim.runForMs(30_000);
  // The row, the first move, the window, and five steps.
  expect(sim.world.audit.txid).toBe(8);
  expect(await watermark()).toBeGreaterThan(29_000 - 5500);
});

type Job = ReturnType<typeof following>;
const holding =
  (target: string, name: string, rows = '') =>
  async ({ sim }: Job) => {
    if (rows) sim.world.append({ other: { p: at(rows) } });
    const held = await sim.holdNext((point) => point.target === target && point.name === name);
    await sim.runForMs(20_000);
    held.release();
  };

test.each<[string, (job: Job) => Promise<void>]>([
  ['a sink that holds the run back', holding('sink', 'write', 'b@1')],
  ['a slow store', holding('store', 'head')],
  ['a slow read', holding('source', 'read')],
  ['a slow listing', holding('source', 'partitions')],
  [
    'a source that is unreachable',
    async ({ sim }) => {
      const down = (point) => point.target === 'source' && point.phase === 'before';
      for (let tries = 0; tries < 8; tries++)
        (await sim.holdNext(down)).fail(new UnreachableError('It is down.'));
      await sim.holdNext(down).then((held) => held.release());
    },
  ],
  [
    'a suspended process',
    async ({ sim }) => {
      const thaw = sim.process!.freeze();
      await sim.runForMs(20_000);
      thaw();
    },
  ],
  [
    "another source's backlog",
    async ({ sim, rowsOf }) => {
      const slow = sim.intercept(({ target }) =>
        target === 'sink'
          ? { hold: new Promise<void>((resolve) => sim.scheduler.after(100, resolve)) }
          : undefined,
      );
      sim.world.append({ other: { p: range(30) } });
      await sim.runUntil(() => rowsOf('others').length === 30).finally(slow);
    },
  ],
])('the time taken by %s is not quiet time', async (_, block) => {
  const program = (from) => {
    counted()(from);
    from('other').sink('others', sink);
  };
  const job = following(program, { in: { p: at('a@500') } }, { batchSize: 1, backlogBytes: 0 });
  await job.sim.runForMs(1500);
  await block(job);
  // Of the three seconds, half have passed, and up to two polls around the block.
  await job.expectRowAfter(1000);
  expect(job.fired()).toEqual(['a[0,2000)=1']);
});

test.each([-HOUR, HOUR])('a clock that jumps by %d ms changes nothing', async (jumpMs) => {
  const job = following(counted(), { in: { p: at('a@500') } });
  await job.sim.runForMs(1500);
  job.sim.advanceClock(jumpMs);
  await job.expectRowAfter(1500);
  expect(await job.watermark()).toBeLessThan(3000);
});

test('a restart goes on from the stored watermark, after advanceAfter and without the time between', async () => {
  // The join is held back by its left side, so only the right side's own watermark moves.
  const program = (from) => {
    const [left, right] = [
      from('left').eventTime((row) => row.t, { lag: 0 }),
      from('right').eventTime((row) => row.t, QUIET),
    ];
    byKey(left).joinAsOf('pairs', byKey(right)).sink('out', sink);
  };
  const job = following(program, { left: { p: at('a@0') }, right: { p: at('a@500') } });
  await job.sim.runForMs(7000);
  job.sim.kill();
  await job.sim.runForMs(60_000);
  job.sim.world.append({ left: { p: at('a@4000 a@7000 a@9000') } });
  job.sim.start();
  await job.sim.runForMs(200);
  expect(job.rowsOf('out').map(({ left }) => left.t)).toEqual([0, 4000]);
  await job.expectRowAfter(2200);
});

test('a source that is rewound starts without the moved watermark, and a run that does not follow moves none', async () => {
  const job = following(counted({ advanceAfter: 0 }), { in: { p: at('a@500') } });
  await job.sim.runForMs(3000);
  await job.sim.stop();
  job.deploy(counted({ advanceAfter: 0 }), {}, { reset: ['in', 'counts'] });
  await job.sim.finish();
  expect([await job.watermark(), job.rowsOf('late')]).toEqual([0, []]);
});

test('a partition that is back from idleness meets no watermark that its eventTime does not know of', async () => {
  const program = (from) => {
    const idle = from('idle').eventTime((row) => row.t, { lag: 0, idleAfter: 100 });
    const rows = from()
      .eventTime((row) => row.t, QUIET)
      .merge(idle);
    byKey(rows).window(tumbling(1000)).aggregate('counts', count()).sink('out', sink);
    byKey(rows).dedupe('once', { ttl: HOUR }).sink('once-out', sink);
  };
  const { sim, rowsOf } = following(program, { in: { p: at('a@500') }, idle: { p: [] } });
  await sim.runForMs(4000);
  sim.world.append({ idle: { p: at('b@1800') } });
  await sim.runForMs(3000);
  expect([windows(rowsOf('out')), shown(rowsOf('once-out'))]).toEqual([
    ['a[0,1000)=1', 'b[1000,2000)=1'],
    'a@500 b@1800',
  ]);
});

test.each([
  ['during the run', async () => {}],
  ['between two runs', (job: Job) => job.sim.stop()],
])('processing-time windows keep closing when the clock is set back %s', async (_, pause) => {
  const program = (from) =>
    from().processingTime().window(tumbling(2000)).aggregate('counts', count()).sink('out', sink);
  const job = following(program, { in: { p: [1] } });
  await job.expectRowAfter(1900);
  await pause(job);
  job.sim.advanceClock(-HOUR);
  job.sim.world.append({ in: { p: [2, 3] } });
  if (!job.sim.process) job.sim.start();
  await job.sim.runForMs(2500);
  expect(job.fired()).toEqual(['null[1000000,1002000)=1', 'null[1002000,1004000)=2']);
  const notices = job.sim.events.flatMap((event) => (event.kind === 'notice' ? event.message : []));
  expect(notices).toEqual([expect.stringContaining('the clock has been set back')]);
});

test("a window table's last row turns final, and is forgotten after its keep", async () => {
  const program = (from) =>
    byKey(from().eventTime((row) => row.t, QUIET))
      .window(tumbling(2000))
      .table('counts', count(), { keep: 1000 })
      .changes()
      .sink('out', sink);
  const job = following(program, { in: { p: at('a@500') } }, { workers: 2 });
  await job.sim.runForMs(500);
  await job.expectRowAfter(2500);
  await job.sim.runForMs(1000);
  expect(job.rowsOf('out').map(({ after }) => after.final)).toEqual([false, true]);
  expect(await job.sim.world.store.isEmpty('counts')).toBe(true);
});

test('the test kit takes advanceAfter to depend on the clock', () => {
  const planWith = (advanceAfter?: number) =>
    planOf(pipeline('job', (p) => counted({ advanceAfter })((name) => p.source(name, source))));
  const exempt = (plan) =>
    exemptionsOf(plan, {}, { timerSteps: new Set(), runningClock: true }).sinks.get('out');
  expect([exempt(planWith(0)), exempt(planWith())]).toEqual(['the clock', undefined]);
});
