// From the last row of an input that stops to the delivery of its window, on real runs with --follow.
// Usage, after `npm run build`: node test/bench/quiet.mjs
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { bench, inWorkDir, root } from './harness/places.mjs';

const SIZE_MS = 10_000;
const ALLOWED_MS = 1000;
const TRIALS = [
  { workers: 1, advanceAfterMs: 1000, leftMs: 1000, lagMs: 500 },
  { workers: 2, advanceAfterMs: 2000, leftMs: 2500, lagMs: 1000 },
  { workers: 1, advanceAfterMs: 3000, leftMs: 9000, lagMs: 2000 },
];

async function measure({ workers, advanceAfterMs, leftMs, lagMs }, dir) {
  const output = join(dir, 'out.jsonl');
  const write = (file, time) => appendFileSync(join(dir, file), `${JSON.stringify({ time })}\n`);
  const windows = () => (existsSync(output) ? readFileSync(output, 'utf8').split('\n').slice(0, -1) : []);
  const given = {
    input: 'in-*',
    output,
    size: `${SIZE_MS}ms`,
    lag: `${lagMs}ms`,
    advanceAfter: `${advanceAfterMs}ms`,
  };
  const args = Object.entries(given).flatMap(([name, value]) => ['--arg', `${name}=${value}`]);
  const files = ['in-a', 'in-b'];
  // The first window closes by these rows, which shows that the run is up.
  for (const file of files) for (const time of [0, SIZE_MS + lagMs]) write(file, time);
  const child = spawn(
    process.execPath,
    [
      join(root, 'dist/bin.js'),
      'run',
      join(bench, 'jobs/quiet.mjs'),
      '--follow',
      '--workers',
      workers,
      ...args,
    ],
    { cwd: dir, stdio: 'ignore' },
  );
  const closed = once(child, 'close');
  async function delivered(count) {
    for (const untilMs = performance.now() + 30_000; windows().length < count; await sleep(2))
      assert(child.exitCode === null && performance.now() < untilMs, `Window ${count} was not delivered.`);
  }
  try {
    await delivered(1);
    await sleep(advanceAfterMs / 2);
    for (const file of files) write(file, 3 * SIZE_MS - leftMs);
    const sinceMs = performance.now();
    await delivered(3);
    const tookMs = performance.now() - sinceMs;
    assert.deepEqual(JSON.parse(windows()[2]), { key: null, start: 2 * SIZE_MS, end: 3 * SIZE_MS, value: 2 });
    return Math.round(tookMs);
  } finally {
    child.kill('SIGKILL');
    await closed;
  }
}

const results = [];
for (const trial of TRIALS) {
  const dueMs = trial.advanceAfterMs + trial.leftMs + trial.lagMs;
  const tookMs = await inWorkDir((dir) => measure(trial, dir));
  results.push({ ...trial, dueMs, tookMs, overMs: tookMs - dueMs });
}
console.table(results);
const isMet = results.every(({ overMs }) => overMs >= 0 && overMs <= ALLOWED_MS);
console.log(`${isMet ? 'Each' : 'NOT each'} came when it was due, or at most ${ALLOWED_MS} ms later.`);
process.exitCode = isMet ? 0 : 1;
