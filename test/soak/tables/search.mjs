// Random changes through random graphs of tables, under faults. At every commit, each table must equal its query in
// SQLite over the rows committed, and each sink of changes must get the difference from the commit before.
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { decode } from '../../../dist/base/codec.js';
import * as L from '../../../dist/pipeline/index.js';
import { planOf } from '../../../dist/pipeline/planner.js';
import { FAULT_KINDS, FAULTS, inject } from '../../../dist/testing/simulator/faults.js';
import { borrowStore, returnStore } from '../../../dist/testing/simulator/memory-store.js';
import { Simulation } from '../../../dist/testing/simulator/simulation.js';
import { resultOf } from '../../../dist/testing/trial.js';
import { overlay } from '../../../dist/testing/watch.js';
import { netChanges, oracleOf } from './oracle.mjs';
import { programText, ROOT_KINDS, SOURCES, STEP_KINDS, tablesOf } from './queries.mjs';

// The simulator replaces both.
const source = L.defineSource({ partitions: () => [], read: () => ({ rows: [], position: undefined }) });
const sink = L.defineSink({ write() {} });

const step = (kinds) =>
  fc.record({
    kind: fc.constantFrom(...kinds),
    choices: fc.array(fc.nat(839), { minLength: 12, maxLength: 12 }),
    isWatched: fc.boolean(),
  });
const small = fc.option(fc.nat(3), { freq: 6 });
const change = fc.record({
  source: fc.constantFrom(...SOURCES),
  id: fc.nat(5),
  j: fc.nat(3),
  g: small,
  n: fc.oneof(small, fc.integer({ min: -5, max: 12 })),
  version: fc.nat(4),
  gone: fc.nat(3).map((n) => n === 3),
  // The next row of its partition is in the same transaction.
  continues: fc.nat(2).map((n) => n === 2),
});
const fault = fc
  .record({
    kind: fc.constantFrom(...FAULT_KINDS.filter((kind) => kind !== 'crash-in-drain')),
    txid: fc.integer({ min: 1, max: 4 }),
    skip: fc.noShrink(fc.nat(59)),
    variant: fc.noShrink(fc.nat(150)),
  })
  .map((drawn) => ({ ...drawn, skip: drawn.skip % FAULTS[drawn.kind].chances }));
const LIMITS = {
  batchSize: [1, 2, 3, 5],
  overlap: [true],
  cacheBytes: [1, 300, 2000],
  batchBytes: [200, 1500, 4000],
  chunkRowsMax: [1, 2],
  firesMax: [1, 2],
  rangeRows: [1, 2],
  pageRows: [1, 2, 3],
  lookahead: [1, 2],
};
const settings = fc.record(
  Object.fromEntries(Object.entries(LIMITS).map(([name, sizes]) => [name, fc.constantFrom(...sizes)])),
  { requiredKeys: [] },
);
const run = fc.record({
  changes: fc.array(change, { maxLength: 16, size: 'max' }),
  faults: fc.array(fault, { maxLength: 3 }),
  workers: fc.integer({ min: 1, max: 3 }),
  settings,
});
const schedules = fc.noBias(
  fc.record({
    roots: fc.array(step(ROOT_KINDS), { minLength: 1, maxLength: 3 }),
    steps: fc.array(step(STEP_KINDS), { maxLength: 6 }),
    runs: fc.array(run, { minLength: 1, maxLength: 3 }),
    partitions: fc.integer({ min: 1, max: 2 }),
    seed: fc.noShrink(fc.nat(2 ** 20)),
  }),
);

/** A run's rows by source and partition. Each partition ends with a whole transaction. */
function inputsOf(changes, partitions) {
  const rowsOf = (name, partition) =>
    changes
      .filter((row) => row.source === name && row.id % partitions === partition)
      .map((row, i, all) => ({ ...row, continues: row.continues && i < all.length - 1 }));
  const partitionsOf = (name) =>
    Object.fromEntries(Array.from({ length: partitions }, (_, i) => [`p${i}`, rowsOf(name, i)]));
  return Object.fromEntries(SOURCES.map((name) => [name, partitionsOf(name)]));
}

const sorted = (rows) => rows.toSorted((a, b) => (JSON.stringify(a.key) < JSON.stringify(b.key) ? -1 : 1));

/** Gives the positions and states after each commit, and what the sinks got for it. */
async function simulate(tables, { runs, partitions, seed }, count) {
  const pipeline = new Function('L', 'source', 'sink', `return ${programText(tables)};`)(L, source, sink);
  const commits = [];
  const store = borrowStore();
  async function commit(given) {
    const outcome = await store.commit(given);
    if (outcome !== 'committed') return outcome;
    const { states } = (await resultOf(sim)).result;
    commits.push({ txid: given.txid, positions: await store.partitions(), states });
    return outcome;
  }
  const sim = new Simulation({
    plan: () => planOf(pipeline),
    inputs: {},
    seed,
    store: overlay(store, { commit, close: () => returnStore(store) }),
  });
  sim.world.continues = (row) => row.continues;
  const usual = sim.settings;
  try {
    for (const { changes, faults, workers, settings } of runs) {
      sim.world.append(inputsOf(changes, partitions));
      Object.assign(sim, { workers, settings: { ...usual, ...settings } });
      const struck = inject(sim, faults);
      await sim.finish();
      for (const kind of struck) count('faults', kind);
    }
    for (const limit of Object.keys(sim.limitsMet)) count('limits', limit);
    return { commits, deliveries: sim.world.audit.save().deliveries };
  } finally {
    await sim.close();
  }
}

async function check(schedule, count) {
  const tables = tablesOf([...schedule.roots, ...schedule.steps]);
  const { commits, deliveries } = await simulate(tables, schedule, count);
  const inputs = schedule.runs.map(({ changes }) => inputsOf(changes, schedule.partitions));
  const oracle = oracleOf(tables);
  try {
    let before = oracle.over([]);
    for (const { txid, positions, states } of commits) {
      const committed = positions.flatMap(({ source, partition, rows: length }) => {
        const rows = inputs.flatMap((input) => input[source][partition]).slice(0, length);
        assert.ok(!rows.at(-1)?.continues, `Txid ${txid} splits a transaction of "${source}".`);
        return rows.map((row, offset) => ({ ...row, offset }));
      });
      const after = oracle.over(committed);
      const same = (what, found, expected) => {
        const [a, b] = [sorted(found), sorted(expected)];
        assert.deepEqual(a, b, `At txid ${txid}, ${what} has\n${shown(a)}\nbut SQLite has\n${shown(b)}`);
        count('compared', what.split(' ')[0], b.length);
      };
      for (const { name, isUnnamed, sink } of tables) {
        const entries = netChanges(new Map(), after.get(name)).map(({ key, after }) => ({
          key,
          value: after,
        }));
        if (!isUnnamed) same(`table ${name}`, states[name], entries);
        if (!sink) continue;
        const delivered = decode(deliveries.get(sink)?.get(txid) ?? '[]');
        same(`sink ${sink}`, delivered, netChanges(before.get(name), after.get(name)));
      }
      before = after;
    }
  } finally {
    oracle.close();
  }
  count('compared', 'commits', commits.length);
  for (const { kind } of tables) count('operators', kind);
}

const shown = (value) => inspect(value, { depth: null, breakLength: 160 });

/** Gives counts of what was met, by group and name. Rejects with the smallest schedule that it finds to fail. */
export async function searchTables({ seed, runs }) {
  const tally = {};
  function count(group, name, times = 1) {
    tally[group] ??= {};
    tally[group][name] = (tally[group][name] ?? 0) + times;
  }
  const property = fc.asyncProperty(schedules, (schedule) => check(schedule, count));
  const { failed, counterexample, errorInstance: cause } = await fc.check(property, { seed, numRuns: runs });
  if (!failed) return tally;
  const [{ roots, steps, ...rest }] = counterexample;
  const story = [programText(tablesOf([...roots, ...steps])), shown(rest), cause.message];
  throw new Error(`${story.join('\n')}\nTo see it again: npm run soak -- --only tables --seed ${seed}`, {
    cause,
  });
}
