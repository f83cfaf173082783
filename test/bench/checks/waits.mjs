// What users wait for, in this checkout and, by turns, in another that is built: a push, a resume, `job.get`,
// `query --top` and a lookup through the SQL view, the last four on a state of a million keys at any scale.
// Usage: node test/bench/checks/waits.mjs [SCALE [OTHER_CHECKOUT]]
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join, resolve } from 'node:path';
import Database from 'better-sqlite3';
import { median } from '../harness/numbers.mjs';
import { inWorkDir, root } from '../harness/places.mjs';

const KEYS = 1e6;
const LOOKUPS = 20_000;
const ROUNDS = 5;

const keyOf = (index) => `user-${(index * 611_953) % KEYS}`;
const amountOf = (index) => 1 + ((index * 7919) % 100_003);
const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' });

async function timed(action) {
  const startMs = performance.now();
  await action();
  return performance.now() - startMs;
}

/** In a process of its own, so that each resume is a cold one. */
async function inCheckout(checkout, state) {
  const { defineSource, pipeline, pushSource, start, sum } = await import(join(checkout, 'dist/index.js'));
  const pushed = pushSource();
  const rowAt = (i) => ({ user: keyOf(i), amount: amountOf(i) });
  const all = defineSource({
    partitions: () => ['all'],
    read(_, position = 0, limit) {
      const rows = Array.from({ length: Math.min(limit, KEYS - position) }, (_, i) => rowAt(position + i));
      return { rows, position: position + rows.length };
    },
  });
  const program = pipeline('against', (p) => {
    p.source('all', all)
      .merge(p.source('pushed', pushed))
      .groupBy(({ user }) => user)
      .persistentAggregate(
        'totals',
        sum(({ amount }) => amount),
      );
  });
  if (process.argv[5] === 'fill') return void (await (await start(program, { state })).done);
  let job;
  const resumeMs = await timed(async () => {
    job = await start(program, { state, follow: true });
    await pushed.push(Array.from({ length: 100 }, (_, i) => ({ user: keyOf(i), amount: 0 })));
  });
  const getMs = await timed(async () => {
    for (let i = 0; i < LOOKUPS; i++) assert.equal(await job.get('totals', keyOf(i)), amountOf(i));
  });
  await job.stop();
  console.log(JSON.stringify({ resumeMs, getMs }));
}

async function measureOnce(checkout, state) {
  const { resumeMs, getMs } = JSON.parse(node(import.meta.filename, '--in', checkout, state));
  const query = [join(checkout, 'dist/bin.js'), 'query', 'totals', '--top', '10', '--state', state];
  const topMs = await timed(() => assert.equal(JSON.parse(node(...query).split('\n')[0]).value, 100_003));
  const db = new Database(state, { readonly: true });
  const lookup = db.prepare(`SELECT value FROM state WHERE name = 'totals' AND key = json_quote(?)`).pluck();
  const viewMs = await timed(() => {
    for (let i = 0; i < LOOKUPS; i++) assert.equal(lookup.get(keyOf(i)), amountOf(i));
  });
  db.close();
  return {
    'push to commit at 10,000 rows/s, p99 ms': JSON.parse(
      node(join(checkout, 'test/bench/checks/latency.mjs'), '0.5'),
    ).p99Ms,
    'resume to the first commit, ms': resumeMs,
    '`job.get`, µs': (1000 * getMs) / LOOKUPS,
    '`query --top 10`, ms': topMs,
    'a lookup through the view, µs': (1000 * viewMs) / LOOKUPS,
  };
}

async function compare(checkouts, work) {
  const sides = checkouts.map((checkout, i) => ({
    checkout,
    state: join(work, `${i}.db`),
    rounds: [],
  }));
  for (const { checkout, state } of sides) node(import.meta.filename, '--in', checkout, state, 'fill');
  for (let round = 0; round < ROUNDS; round++) {
    for (const { checkout, state, rounds } of round % 2 ? sides.toReversed() : sides)
      rounds.push(await measureOnce(checkout, state));
  }
  const medians = (what) => sides.map(({ rounds }) => median(rounds.map((figures) => figures[what])));
  const waits = Object.keys(sides[0].rounds[0]).map((what) => [what, ...medians(what)]);
  console.log(JSON.stringify({ waits }));
}

const [first, checkout, state] = process.argv.slice(2);
if (first === '--in') await inCheckout(checkout, state);
else await inWorkDir((work) => compare(checkout ? [root, resolve(checkout)] : [root], work));
