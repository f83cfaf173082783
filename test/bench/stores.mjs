// The same jobs on SQLite and on the key-value stores, taking turns. Every run's totals are checked.
// Usage, after `npm run build`: node test/bench/stores.mjs [STORE...]
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openState, pipeline, readJsonl, start, sum } from 'leister';
import { startHBase } from '../integration/servers/hbase.mjs';
import { startZooKeeper } from '../integration/servers/zookeeper.mjs';
import { below } from './generators/random.mjs';
import { fixed, median } from './harness/numbers.mjs';
import { inWorkDir } from './harness/places.mjs';

const ROUNDS = 3;

/** Each gives `newState` and `stop`. */
const STORES = {
  sqlite: (dir, made = 0) => ({ newState: () => join(dir, `${++made}.db`), stop() {} }),
  hbase: () => startHBase({ optimizes: true }),
  zookeeper: () => startZooKeeper({ quick: false }),
};

const WORKLOADS = {
  '10,000 keys': { rows: 1_000_000, keys: 10_000 },
  '500,000 keys': { rows: 1_000_000, keys: 500_000 },
  '10,000 keys, 10 rows a commit': { rows: 5000, keys: 10_000, batchSize: 10 },
};

function writeInput(path, { rows, keys }) {
  const totals = new Map();
  const lines = Array.from({ length: rows }, () => {
    const [user, amount] = [`user-${below(keys)}`, 1 + below(1000)];
    totals.set(user, (totals.get(user) ?? 0) + amount);
    return `${JSON.stringify({ user, amount })}\n`;
  });
  writeFileSync(path, lines.join(''));
  return totals;
}

async function measure(path, state, { batchSize }, expected) {
  const program = pipeline('totals', (p) => {
    p.source('payments', readJsonl(path))
      .groupBy((payment) => payment.user)
      .persistentAggregate(
        'totals',
        sum((payment) => payment.amount),
      );
  });
  const [usage, startMs] = [process.cpuUsage(), performance.now()];
  await (
    await start(program, { state, batchSize, workers: 1, onNotice() {} })
  ).done;
  const [{ user, system }, seconds] = [process.cpuUsage(usage), (performance.now() - startMs) / 1000];
  const reader = await openState(state);
  let keys = 0;
  for await (const { key, value } of reader.entries('totals')) {
    assert.equal(value, expected.get(key));
    keys++;
  }
  assert.equal(keys, expected.size);
  await reader.close();
  return { seconds, cpuSeconds: (user + system) / 1e6 };
}

const names = ['sqlite', ...(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(STORES).slice(1))];
for (const name of names) assert(name in STORES, `The stores are ${Object.keys(STORES).join(', ')}.`);

await inWorkDir(async (dir) => {
  const stores = [];
  try {
    for (const name of names) stores.push(await STORES[name](dir));
    console.log("| sums over | store | rows a second | Leister's CPU seconds |\n| --- | --- | --- | --- |");
    for (const [title, workload] of Object.entries(WORKLOADS)) {
      const path = join(dir, 'input.jsonl');
      const expected = writeInput(path, workload);
      const runs = stores.map(() => []);
      for (let round = 0; round < ROUNDS; round++) {
        for (const [i, store] of stores.entries())
          runs[i].push(await measure(path, await store.newState(), workload, expected));
      }
      runs.forEach((own, i) => {
        const rate = Number((workload.rows / median(own.map(({ seconds }) => seconds))).toPrecision(2));
        const cpu = fixed(median(own.map(({ cpuSeconds }) => cpuSeconds)), 1);
        console.log(`| ${[title, names[i], rate.toLocaleString('en'), cpu].join(' | ')} |`);
      });
    }
  } finally {
    for (const store of stores) await store.stop();
  }
});
