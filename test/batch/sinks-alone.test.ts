// Two sinks of one stream, of which `away` is in trouble. The simulator's time is virtual, so these tests can say when.
import { expect, test } from 'vitest';
import { UnreachableError } from '../../src/base/errors.ts';
import { readTroubles } from '../../src/inspect/troubles.ts';
import type { Effect } from '../../src/testing/simulator/boundary.ts';
import { inject, type FaultKind } from '../../src/testing/simulator/faults.ts';
import { deploys, range, sink, type RunOptions } from './deploys.ts';

/** Of a txid with one row of four digits: `[1000]`, and what each txid counts. */
const TXID_BYTES = 106;

function twoSinks(options: RunOptions = {}, seed = 1) {
  const { sim, deploy } = deploys({ stillClock: false, seed });
  deploy((from) => ((rows) => [rows.sink('away', sink), rows.sink('well', sink)])(from()), [], {
    follow: true,
    ...options,
  });
  const sent: number[] = [];
  const job = {
    sim,
    sent,
    /** What becomes of each write to `away`, and how many there have been. */
    effect: undefined as (() => Effect) | undefined,
    writes: 0,
    down: () => void (job.effect = () => ({ error: new UnreachableError('It is down.') })),
    slow: (ms: number) =>
      void (job.effect = () => ({ hold: new Promise((resolve) => sim.scheduler.after(ms, resolve)) })),
    rowsOf: (name: string) => sim.world.sinks.get(name) ?? [],
    add(count = 1) {
      const rows = range(count).map((i) => 1000 + sent.length + i);
      sent.push(...rows);
      sim.world.append({ in: { in: rows } });
    },
    /** Adds a row, and says how long it took to reach `well`. */
    async latencyMs() {
      const startMs = sim.nowMs;
      job.add();
      await job.untilAll('well');
      return sim.nowMs - startMs;
    },
    untilAll: (name: string) => sim.runUntil(() => job.rowsOf(name).length >= sent.length),
    said: () => sim.events.flatMap((event) => (event.kind === 'notice' ? event.message : [])),
    attempts: () => sim.events.filter(({ kind }) => kind === 'recovered').length,
    troubles: async () => readTroubles(sim.world.store, await sim.world.store.counts(), sim.nowMs),
  };
  sim.intercept(({ target, subject, phase }) => {
    if (target !== 'sink' || subject !== 'away' || phase !== 'before') return undefined;
    job.writes++;
    return job.effect?.();
  });
  sim.start();
  return job;
}

test('a sink that is down delays no other, is named once in each outage, and then gets every row', async () => {
  const job = twoSinks();
  for (const firstTxid of [1, 21]) {
    job.down();
    // A run that has been idle polls seldom.
    await job.latencyMs();
    const startMs = job.sim.nowMs;
    for (let n = 0; n < 19; n++) {
      await job.sim.runForMs(500);
      // A poll, and a batch of some twenty calls of 8 ms at most.
      expect(await job.latencyMs()).toBeLessThan(500);
    }
    await job.sim.runForMs(100);
    const [away, ...others] = (await job.troubles()).undelivered;
    expect([away, others]).toMatchObject([
      { sink: 'away', txids: 20, bytes: 20 * TXID_BYTES, cause: expect.stringContaining('It is down.') },
      [],
    ]);
    expect(away!.ageMs! - (job.sim.nowMs - startMs)).toSatisfy((ms: number) => ms >= 0 && ms < 200);
    job.effect = undefined;
    await job.untilAll('away');
    await job.sim.runForMs(100);
    expect(job.said().slice(-2)).toEqual([
      expect.stringMatching(`"away" is behind. Its rows from txid ${firstTxid} on .* It is down`),
      `The sink "away" has caught up, at txid ${firstTxid + 19}.`,
    ]);
  }
  expect([job.rowsOf('away'), job.said().length, job.attempts()]).toEqual([job.sent, 4, 1]);
  expect(await job.sim.world.store.notes()).toEqual(new Map());
});

test('a full backlog holds the run back, through timeouts and restarts, and a stop does not wait for it', async () => {
  const job = twoSinks({ batchSize: 1, backlogBytes: 5 * TXID_BYTES });
  const { sim } = job;
  job.down();
  job.add(20);
  await sim.runForMs(400_000);
  expect([job.rowsOf('well').length, job.attempts()]).toEqual([6, 1]);
  expect(job.said()).toEqual([
    expect.stringContaining('"away" is behind'),
    expect.stringContaining('"away" holds the run back at txid 6'),
  ]);
  for (const end of [() => sim.kill(), () => sim.stop()]) {
    const startMs = sim.nowMs;
    await end();
    expect(sim.nowMs - startMs).toBeLessThan(500);
    sim.start();
    await sim.runForMs(10_000);
    expect(sim.world.audit.txid).toBe(6);
  }
  job.effect = undefined;
  await job.untilAll('away');
  await job.untilAll('well');
  expect([job.rowsOf('away'), job.rowsOf('well')]).toEqual([job.sent, job.sent]);
});

test('a run that is held back with two batches in flight takes neither for a timeout', async () => {
  const job = twoSinks({ batchSize: 1, backlogBytes: 5 * TXID_BYTES, overlap: true, workers: 2 });
  job.down();
  job.add(20);
  await job.sim.runForMs(100_000);
  expect(job.sim.world.audit.txid).toBeLessThanOrEqual(7);
  job.effect = undefined;
  await job.untilAll('away');
  expect([job.rowsOf('away'), job.attempts()]).toEqual([job.sent, 1]);
});

test('a write that hangs holds the run up once, is named, and is not called again beside itself', async () => {
  const job = twoSinks();
  job.slow(100_000);
  await job.latencyMs();
  expect(await job.latencyMs()).toBeLessThan(1500);
  for (let n = 0; n < 10; n++) {
    expect(await job.latencyMs()).toBeLessThan(500);
    await job.sim.runForMs(6000);
  }
  expect([job.writes, job.attempts()]).toEqual([1, 1]);
  expect(job.said()).toEqual([
    expect.stringMatching(/"away" is behind.* Its write of txid 1 \(1 row\) has not returned/),
    expect.stringContaining('The write of txid 1 (1 row) of the sink "away" has not returned after 30s'),
  ]);
  job.effect = undefined;
  await job.untilAll('away');
  expect(job.rowsOf('away')).toEqual(job.sent);
  expect(job.sim.events.findLast(({ kind }) => kind === 'note')).toMatchObject({ text: undefined });
});

test('a stop does not wait for a write that hangs', async () => {
  const job = twoSinks();
  job.slow(1e6);
  await job.latencyMs();
  const startMs = job.sim.nowMs;
  await job.sim.stop();
  expect(job.sim.nowMs - startMs).toBeLessThan(7000);
});

test.for([300, 3000])(
  'a sink that takes %d ms a write catches up under load, and then sets the pace',
  async (ms) => {
    const job = twoSinks();
    job.down();
    for (let n = 0; n < 10; n++) await job.latencyMs();
    job.slow(ms);
    const waiting: number[] = [];
    for (let n = 0; n < 150; n++) {
      job.add();
      await job.sim.runForMs(ms / 3);
      waiting.push((await job.sim.world.store.backlog('away'))?.txids ?? 0);
    }
    expect(Math.max(...waiting.slice(-20))).toBe(1);
  },
);

test('a run that does not follow reads to its end, and ends only when the sink has its rows', async () => {
  const job = twoSinks({ follow: false, batchSize: 2 });
  job.down();
  job.add(10);
  await job.sim.runForMs(100_000);
  expect([job.rowsOf('well'), job.sim.process !== undefined]).toEqual([job.sent, true]);
  job.effect = undefined;
  await job.sim.finish();
  expect([job.rowsOf('away'), job.attempts()]).toEqual([job.sent, 1]);
});

test('a sink that comes back with another error is retried, and then stops the run', async () => {
  const job = twoSinks({ retries: 2 });
  job.down();
  for (let n = 0; n < 3; n++) await job.latencyMs();
  job.effect = () => ({ error: new Error('No such column') });
  job.writes = 0;
  await expect(job.sim.runForMs(60_000)).rejects.toThrow(/"away" failed: No such column/);
  expect([job.writes, (await job.sim.world.store.backlog('away'))?.txids]).toEqual([3, 3]);
});

test("a sink's task that restarts in a quiet run still delivers its backlog", async () => {
  const job = twoSinks();
  job.down();
  await job.latencyMs();
  await job.sim.runForMs(1000);
  job.sim.process!.restart(job.sim.process!.actors.find(({ component }) => component === 'sink:away')!);
  job.effect = undefined;
  await job.sim.runForMs(35_000);
  expect(job.rowsOf('away')).toEqual(job.sent);
});

test('a run that was taken over while its sink was down writes nothing when that is back', async () => {
  const job = twoSinks({ backlogBytes: 0 });
  job.down();
  await job.latencyMs();
  await job.sim.runForMs(20_000);
  await job.sim.world.store.recover('another run', true);
  job.effect = undefined;
  await expect(job.sim.runForMs(6000)).rejects.toThrow(/taken over/);
  expect(job.rowsOf('away')).toEqual([]);
});

const FAULTS: FaultKind[] = [
  ...([
    'crash',
    'crash-after-commit',
    'crash-after-sink-write',
    'crash-in-recovery',
    'task-restart',
  ] as const),
  ...(['zombie-task', 'zombie-process', 'store-error', 'lost-message', 'sink-error-after-write'] as const),
];

test.for(range(4))('outages among other faults lose no row, and keep the limit (seed %d)', async (seed) => {
  const job = twoSinks({ follow: false, batchSize: 1, backlogBytes: 8 * TXID_BYTES }, seed + 1);
  const { sim } = job;
  job.add(30);
  inject(
    sim,
    range(4).map((i) => ({ kind: FAULTS[(4 * seed + i) % FAULTS.length]!, txid: 2 + 6 * i, skip: seed % 3 })),
  );
  for (let n = 0; n < 2; n++) {
    job.down();
    await sim.runForMs(50_000);
    expect((await sim.world.store.backlog('away'))!.txids).toBeLessThanOrEqual(10);
    job.effect = undefined;
    const taken = job.rowsOf('away').length;
    await sim.runUntil(() => job.rowsOf('away').length >= taken + 10);
  }
  await sim.finish();
  expect([job.rowsOf('away'), job.rowsOf('well')]).toEqual([job.sent, job.sent]);
  expect(sim.history.some(({ kind }) => kind === 'fault')).toBe(true);
});
