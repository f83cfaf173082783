import fc from 'fast-check';
import { expect, test } from 'vitest';
import { countBelow, createHistogram, record } from '../../src/engine/metrics.ts';
import { checkAddress } from '../../src/ui/access.ts';
import { Cached } from '../../src/ui/cached.ts';
import { Sampler } from '../../src/ui/sampler.ts';

test('rates, shares and percentiles cover the last five samples', async () => {
  const part = (id: string, busyMs: number[], rows: number) => ({
    id,
    name: id,
    busyMs,
    rows,
    heldMs: null,
    latency: null,
  });
  const latency = createHistogram();
  let second = 0;
  // For ten seconds there is nothing to do. Then the pipeline works for 90% of the time, mostly in its sink.
  const read = async () => {
    const worked = Math.max(0, second - 10);
    record(latency, worked > 0 ? 100 : 1);
    return {
      status: 'ok',
      rows: 500 * worked,
      restingMs: 1000 * second - 900 * worked,
      latency: structuredClone(latency),
      components: [
        part('read', [50 * worked, 200 * worked], 500 * worked),
        part('sink', [600 * worked], 20 * worked),
      ],
      edges: [{ from: 'read', to: 'sink', rows: 20 * worked }],
    };
  };
  const sampler = new Sampler({ kind: 'pipeline', name: 'p', read } as any);
  for (; second <= 15; second++) await sampler.sample(() => second * 1000);
  expect(sampler.latest!.figures).toMatchObject({
    rowsPerSecond: 500,
    load: 0.9,
    latency: { p50Ms: 100, p99Ms: 100 },
    edges: [{ rowsPerSecond: 20 }],
    components: [
      { capacity: 0.2, backPressure: 0.6 },
      { capacity: 0.6, backPressure: null },
    ],
  });
  expect(sampler.history.slice(-6).map(({ rowsPerSecond }) => rowsPerSecond)).toEqual([
    0, 100, 200, 300, 400, 500,
  ]);
});

test("Prometheus's buckets count exactly", () => {
  const times = fc.array(fc.integer({ min: 0, max: 2 ** 27 }).map((micros) => micros + 0.5));
  fc.assert(
    fc.property(times, fc.integer({ min: 3, max: 26 }), (all, power) => {
      const histogram = createHistogram();
      for (const micros of all) record(histogram, micros / 1000);
      expect(countBelow(histogram, power)).toBe(all.filter((micros) => micros < 2 ** power).length);
    }),
    { seed: 1 },
  );
});

test('requests share one read, do not wait for a slow one, and never see a password', async () => {
  const loads: ((error: Error) => void)[] = [];
  const cached = new Cached(() => new Promise((_, reject) => loads.push(reject)), 1);
  expect(await Promise.all([cached.get(), cached.get()])).toEqual([{}, {}]);
  expect(loads).toHaveLength(1);
  loads[0](new Error('postgres://me:hunter2@db.test/x is gone'));
  await new Promise(setImmediate);
  expect(await cached.get()).toEqual({ error: 'postgres://me:***@db.test/x is gone' });
});

test.each(['', 'short', 'sixteen or more but spaced'])('the token %j is refused', (token) => {
  expect(() => checkAddress({ port: 0, token })).toThrow(/16 or more/);
});
