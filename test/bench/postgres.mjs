// What a changed key costs with the state in PostgreSQL, in CPU time, which other load disturbs less than the clock. Linux only.
// Usage, after `npm run build`: node test/bench/postgres.mjs [DIST...]
// Each DIST is the dist folder of another build, which takes turns with this one.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { startPostgres } from '../integration/servers/postgres.mjs';
import { fixed, median } from './harness/numbers.mjs';
import { root } from './harness/places.mjs';

const KEYS = 100_000;
const ROUNDS = 5;
const keysOf = (keyAt) => Array.from({ length: KEYS }, (_, i) => `"w${keyAt(i)}"`);
const scatter = (n) => Math.imul(n, 0x9e3779b1) >>> 0;

/** The keys of each round, after so many rounds that fill the state. */
const WORKLOADS = {
  'the same 100,000 keys': { filling: 1, keys: () => keysOf((i) => i) },
  'a scattered fifth of 500,000': {
    filling: 5,
    keys: (round) =>
      keysOf((i) => scatter(round < 5 ? round * KEYS + i : ((i * 7919) % KEYS) * 5 + (round % 5))),
  },
  'new keys, scattered': { filling: 1, keys: (round) => keysOf((i) => scatter(round * KEYS + i)) },
};

const postgres = await startPostgres({ shared_buffers: '128MB' });

async function serverNs() {
  const backends = await postgres.query(
    `SELECT pid FROM pg_stat_activity WHERE application_name = 'leister'`,
  );
  return backends.reduce((sum, { pid }) => sum + parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8')), 0);
}

async function open(dist) {
  const { takeStore } = await import(resolve(dist, 'stores/open-store.js'));
  const { store, release } = await takeStore(await postgres.newState());
  await store.alter({
    pipeline: 'bench',
    declare: [{ name: 'totals', kind: 'aggregate', detail: 'count' }],
    reset: [],
  });
  const { owner, attempt, progress } = await store.recover('bench', true);
  const costs = { task: [], stage: [], commit: [] };
  async function timed(step, work) {
    const before = await serverNs();
    const usage = process.cpuUsage();
    const result = await work();
    const { user, system } = process.cpuUsage(usage);
    if (step === 'stage') costs.task.push((user + system) / KEYS);
    costs[step].push(((await serverNs()) - before) / 1000 / KEYS);
    return result;
  }
  async function write(keys, txid) {
    const entries = [{ name: 'totals', keys, values: keys.map(() => txid) }];
    const handles = [await timed('stage', () => store.stage({ owner, attempt }, { entries }))];
    const batch = {
      owner,
      attempt,
      progress,
      handles,
      txid,
      sequence: txid,
      timeMs: 0,
      rows: 0,
      more: false,
      due: false,
    };
    assert.equal(await timed('commit', () => store.commit(batch)), 'committed');
    const sample = keys.filter((_, i) => i % 100 === 0);
    const stored = await store.readEntries(
      'totals',
      sample,
      sample.map(() => ''),
    );
    assert.deepEqual(new Set(stored), new Set([txid]));
  }
  return { dist, costs, write, release };
}

try {
  console.log(
    '| a batch changes | build | µs a key: task | server, staging | server, committing |\n| --- | --- | --- | --- | --- |',
  );
  for (const [name, { filling, keys }] of Object.entries(WORKLOADS)) {
    const builds = await Promise.all([join(root, 'dist'), ...process.argv.slice(2)].map(open));
    for (let round = 0; round < filling + ROUNDS; round++) {
      for (const { write } of builds) await write(keys(round), round + 1);
    }
    for (const { dist, costs, release } of builds) {
      const figures = Object.values(costs).map((us) => fixed(median(us.slice(filling)), 1));
      console.log(`| ${[name, dist, ...figures].join(' | ')} |`);
      await release();
    }
  }
} finally {
  await postgres.stop();
}
