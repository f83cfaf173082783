// Bursts and silences on a following run with `advanceAfter`, under faults, kills and a clock that jumps. Which rows are late
// depends on the clock. Given those, the windows and the as-of pairs are fixed, and all must come without a drain.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import * as L from '../../dist/pipeline/index.js';
import { planOf } from '../../dist/pipeline/planner.js';
import { FAULT_KINDS, inject } from '../../dist/testing/simulator/faults.js';
import { Simulation } from '../../dist/testing/simulator/simulation.js';

// The simulator replaces both.
const source = L.defineSource({ partitions: () => [], read: () => ({ rows: [], position: undefined }) });
const sink = L.defineSink({ write() {} });

const SIZE = 1000;
/** Longer than a recovery from every fault, each of which may wait for a timeout. */
const SETTLE_MS_MAX = 600_000;

const row = fc.record({
  source: fc.constantFrom('x', 'y'),
  partition: fc.constantFrom('p', 'q'),
  k: fc.constantFrom('a', 'b'),
  step: fc.integer({ min: -300, max: 700 }),
});
const burst = fc.record({
  rows: fc.array(row, { minLength: 1, maxLength: 5 }),
  silenceMs: fc.nat(2000),
  jumpMs: fc.constantFrom(0, 0, -3_600_000, 3_600_000),
  isKilled: fc.constantFrom(false, false, true),
});
const fault = fc.record({
  kind: fc.constantFrom(...FAULT_KINDS),
  txid: fc.integer({ min: 1, max: 6 }),
  skip: fc.nat(20),
  variant: fc.nat(20),
});
const scenarios = fc.record({
  options: fc.record({
    lag: fc.constantFrom(0, 400),
    advanceAfter: fc.constantFrom(0, 300, 1200),
    idleAfter: fc.constantFrom(undefined, undefined, 100, 800),
  }),
  bursts: fc.array(burst, { minLength: 1, maxLength: 4 }),
  faults: fc.array(fault, { maxLength: 3 }),
  workers: fc.integer({ min: 1, max: 3 }),
  batchSize: fc.constantFrom(1, 2, 100),
  seed: fc.nat(),
});

const programOf = (options) =>
  L.pipeline('quiet', (p) => {
    const rows = p
      .source('x', source)
      .merge(p.source('y', source))
      .eventTime((r) => r.t, options);
    const byKey = (stream) => stream.groupBy((r) => r.k);
    rows.late().sink('late', sink);
    byKey(rows)
      .window(L.tumbling(SIZE))
      .aggregate(
        'sums',
        L.sum((r) => r.bit),
      )
      .sink('windows', sink);
    const [left, right] = ['x', 'y'].map((name) => byKey(rows.filter((r) => r.source === name)));
    left.joinAsOf('pairs', right).sink('paired', sink);
  });

/** Each row has a bit of its own, so that a sum says which rows are in it. */
function expectedOf(rows) {
  const windows = new Map();
  for (const { k, t, bit } of rows) {
    const start = Math.floor(t / SIZE) * SIZE;
    const value = bit + (windows.get(k + start)?.value ?? 0);
    windows.set(k + start, { key: k, start, end: start + SIZE, value });
  }
  const inOrder = rows.toSorted((a, b) => a.t - b.t || a.partition.localeCompare(b.partition));
  const paired = rows
    .filter((r) => r.source === 'x')
    .map((left) => {
      const right = inOrder.findLast((r) => r.source === 'y' && r.k === left.k && r.t <= left.t);
      return { key: left.k, left, right: right ?? null };
    });
  return { windows: [...windows.values()], paired };
}

const bag = (rows) => rows.map((one) => JSON.stringify(one)).sort();

async function play({ options, bursts, faults }, sim, report) {
  const { world, scheduler } = sim;
  const taken = (name) => world.sinks.get(name) ?? [];
  const rows = [];
  let [time, watermark, limit] = [0, -Infinity, -Infinity];

  /** The watermark may pass the latest row only by the time that has gone by since. */
  async function runFor(ms) {
    const sinceMs = scheduler.elapsedMs;
    await sim.runForMs(ms);
    limit += scheduler.elapsedMs - sinceMs;
    const now = new Map((await world.store.head()).progress.watermarks).get('sums') ?? -Infinity;
    assert(now >= watermark, `The watermark fell from ${watermark} to ${now}.`);
    assert(now <= limit, `The watermark leapt to ${now}.`);
    watermark = now;
  }

  const struck = inject(sim, faults);
  sim.start();
  for (const { rows: drafts, silenceMs, jumpMs, isKilled } of bursts) {
    for (const { source, partition, k, step } of drafts) {
      rows.push({ source, partition, k, t: time + step, bit: 2 ** rows.length });
      time += Math.max(0, step);
      world.append({ [source]: { [partition]: [rows.at(-1)] } });
    }
    limit = Math.max(limit, time - options.lag);
    await runFor(silenceMs / 2);
    sim.advanceClock(jumpMs);
    if (isKilled) {
      sim.kill();
      sim.start();
    }
    await runFor(silenceMs / 2);
  }

  const expected = () => expectedOf(rows.filter(({ bit }) => !taken('late').some((r) => r.bit === bit)));
  const isDelivered = () =>
    Object.entries(expected()).every(([name, all]) => taken(name).length >= all.length);
  for (let ms = 0; ms < SETTLE_MS_MAX && !(watermark >= time + SIZE && isDelivered()); ms += 500)
    await runFor(500);
  sim.disarm();
  await sim.stop();
  // A late row may still be in the outbox.
  sim.settings = { ...sim.settings, follow: false };
  await sim.finish();
  for (const [name, all] of Object.entries(expected())) assert.deepEqual(bag(taken(name)), bag(all), name);
  assert.equal(new Set(taken('late').map(({ bit }) => bit)).size, taken('late').length);
  assert.equal((await world.store.counts()).deadLetters, 0);
  report.windows += taken('windows').length;
  report.late += taken('late').length;
  for (const kind of struck) report.faults[kind] = (report.faults[kind] ?? 0) + 1;
}

export async function searchQuiet({ seed, runs }) {
  const report = { windows: 0, late: 0, faults: {} };
  const property = fc.asyncProperty(scenarios, async (scenario) => {
    const { options, workers, batchSize } = scenario;
    const sim = new Simulation({
      plan: () => planOf(programOf(options)),
      inputs: { x: { empty: [] } },
      ...{ seed: scenario.seed, workers, settings: { follow: true, batchSize }, nowMs: 10 ** 9 },
    });
    await play(scenario, sim, report).finally(() => sim.close());
  });
  await fc.assert(property, { seed, numRuns: runs, includeErrorInReport: true });
  return report;
}
