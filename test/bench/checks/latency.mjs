// Latency from pushSource to the commit, at 10,000 rows a second, each row pushed by itself. The loop is open:
// a row's clock starts when it was due, so a stall counts against all the rows that it held up.
// Usage: node test/bench/checks/latency.mjs [SCALE] [RETAIN]
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, pushSource, start, sum } from 'leister';
import { percentile } from '../harness/numbers.mjs';
import { inWorkDir } from '../harness/places.mjs';

const ROWS_PER_MS = 10;
const USERS = 1000;
const WARM_UP_ROWS = 10_000;
const rows = WARM_UP_ROWS + Math.max(10_000, Math.round(100_000 * Number(process.argv[2] ?? 1)));

const payments = pushSource({ retain: process.argv[3] });
const totals = pipeline('latency', (p) => {
  p.source('payments', payments)
    .groupBy((payment) => payment.user)
    .persistentAggregate(
      'totals',
      sum((payment) => payment.amount),
    );
});

await inWorkDir(async (work) => {
  const job = await start(totals, { state: join(work, 'state.db'), follow: true });
  const expected = new Array(USERS).fill(0);
  const latenciesMs = new Float64Array(rows);
  const startMs = performance.now();
  const dueMs = (row) => startMs + row / ROWS_PER_MS;
  let committed = 0;
  for (let next = 0; committed < rows; await sleep(1)) {
    for (const nowMs = performance.now(); next < rows && dueMs(next) <= nowMs; next++) {
      const [row, user, amount] = [next, next % USERS, 1 + (next % 97)];
      expected[user] += amount;
      payments.push([{ user: `user-${user}`, amount }]).then(() => {
        latenciesMs[row] = performance.now() - dueMs(row);
        committed++;
      });
    }
  }
  for (const [user, total] of expected.entries())
    assert.equal(await job.get('totals', `user-${user}`), total);
  await job.stop();

  const measured = latenciesMs.subarray(WARM_UP_ROWS);
  const [p50Ms, p99Ms, maxMs] = [0.5, 0.99, 1].map((share) => percentile(measured, share));
  console.log(JSON.stringify({ rows: measured.length, p50Ms, p99Ms, maxMs }));
});
