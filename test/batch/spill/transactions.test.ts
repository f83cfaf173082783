// A source's transactions, through every kind of stream operator, in batches that spill.
import fc from 'fast-check';
import { count, countDistinct, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { FAULT_KINDS } from '../../../src/testing/simulator/faults.ts';
import { deploys, passes, sink } from '../deploys.ts';

const TINY = { batchBytes: 2000, cacheBytes: 500, chunkRowsMax: 3, rangeRows: 2, pageRows: 2 };

const job = (from) => {
  const byKey = (rows) => rows.groupBy((row) => row.k);
  const rows = from();
  const timed = rows.eventTime((row) => row.id, { lag: 0 });
  const totals = byKey(rows).persistentAggregate('totals', {
    n: count(),
    kinds: countDistinct((row: any) => row.v),
  });
  totals.newValues().sink('values', sink);
  byKey(rows)
    .statefulBolt('relay', passes)
    .map((row) => row.id)
    .sink('in-order', sink);
  byKey(timed)
    .window(tumbling(10))
    .aggregate(
      'tens',
      sum((row: any) => row.v),
    )
    .sink('windows', sink);
  byKey(timed)
    .dedupe('firsts', { ttl: '1d' })
    .map((row) => row.id)
    .sink('first', sink);
  byKey(timed)
    .join('pairs', byKey(timed), { within: 3 })
    .map(({ left, right }) => `${left.id}-${right.id}`)
    .sink('paired', sink);
  rows.map((row) => (row.v === 0 ? row.no.such : row)).persistentAggregate('sound', count());
};

const drafts = fc.array(fc.record({ k: fc.nat(12), v: fc.nat(5), ends: fc.nat(25) }), {
  minLength: 40,
  maxLength: 90,
});
const fault = fc.record({
  kind: fc.constantFrom(...FAULT_KINDS),
  txid: fc.integer({ min: 1, max: 3 }),
  skip: fc.nat(20),
  variant: fc.nat(20),
});
const ways = fc.record({
  workers: fc.integer({ min: 1, max: 3 }),
  overlap: fc.boolean(),
  faults: fc.array(fault, { maxLength: 2 }),
});

test('no commit splits a transaction, and every result is that of a plain loop', async () => {
  let spills = 0;
  await fc.assert(
    fc.asyncProperty(drafts, ways, fc.nat(), async (given, way, seed) => {
      const rows = given.map(({ k, v, ends }, id) => ({
        id,
        k,
        v,
        ends: ends === 0 || id === given.length - 1,
      }));
      const { run, sim } = deploys({ seed });
      sim.world.continues = (row: any) => !row.ends;
      const options = { ...TINY, ...way, batchSize: 4, drain: true, onError: 'dead-letter' } as const;
      const { state, sinks, letters } = await run(job, rows, options);
      spills += sim.limitsMet.spill ?? 0;

      let read = 0;
      for (const commit of (await sim.world.store.checkpoints(1000)).reverse())
        expect(rows[(read += commit.rows) - 1].ends).toBe(true);
      const keys = [...new Set(rows.map(({ k }) => k))];
      const of = (key) => rows.filter(({ k }) => k === key);
      const totals = Object.fromEntries(
        keys.map((k) => [k, { n: of(k).length, kinds: new Set(of(k).map(({ v }) => v)).size }]),
      );
      expect(state('totals')).toEqual(totals);
      expect(Object.fromEntries(sinks.values.map(({ key, value }) => [key, value]))).toEqual(totals);
      expect(sinks['in-order']).toEqual(rows.map(({ id }) => id));
      const windows = new Map();
      for (const { id, k, v } of rows)
        windows.set(`${k} ${id - (id % 10)}`, (windows.get(`${k} ${id - (id % 10)}`) ?? 0) + v);
      expect(sinks.windows.map(({ key, start, value }) => [`${key} ${start}`, value]).sort()).toEqual(
        [...windows].sort(),
      );
      expect(sinks.first.toSorted()).toEqual(keys.map((k) => of(k)[0].id).sort());
      const pairs = rows.flatMap((a) =>
        of(a.k).flatMap((b) => (Math.abs(a.id - b.id) <= 3 ? `${a.id}-${b.id}` : [])),
      );
      expect(sinks.paired.toSorted()).toEqual(pairs.sort());
      const bad = rows.filter(({ v }) => v === 0);
      expect(letters).toEqual(bad.map((row) => ['error', row]));
      expect(state('sound')).toEqual({ null: rows.length - bad.length });
    }),
    { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 8) },
  );
  expect(spills).toBeGreaterThan(50);
});
