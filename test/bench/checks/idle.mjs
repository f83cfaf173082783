// What `leister run --follow` costs while its input stands still, on one worker and on two.
// Usage: node test/bench/checks/idle.mjs [SCALE]
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openState } from 'leister';
import { bench, inWorkDir, root } from '../harness/places.mjs';

/** V8 shrinks each thread's heap once, within about half a minute of falling idle. */
const SETTLE_MS = Math.max(3000, 40_000 * Math.min(1, Number(process.argv[2] ?? 1)));
const idleMs = Math.max(2000, 15_000 * Number(process.argv[2] ?? 1));

// The kernel's figures cover all threads.
const REPORT_USAGE = `data:text/javascript,import { isMainThread } from 'node:worker_threads';
  if (isMainThread) process.on('message', () => process.send(process.resourceUsage())).channel.unref();`;

async function untilCounted(state, total) {
  for (const endMs = performance.now() + 60_000; performance.now() < endMs; await sleep(100)) {
    const saved = openState(state);
    // Reading fails until the run has made its state.
    const value = await saved.get('totals', 'word').catch(() => undefined);
    await saved.close();
    if (value === total) return;
  }
  assert.fail('The run did not count its input.');
}

async function watch(workers, work) {
  const [input, state] = [join(work, 'input.txt'), join(work, 'state.db')];
  appendFileSync(input, 'word\n');
  const args = ['run', join(bench, 'jobs/words.mjs'), '--arg', `input=${input}`, '--state', state];
  const run = fork(join(root, 'dist/bin.js'), [...args, '--follow', '--workers', String(workers)], {
    execArgv: ['--import', REPORT_USAGE],
  });
  const exited = once(run, 'exit');
  async function sample() {
    run.send('usage');
    const [{ userCPUTime, systemCPUTime, fsWrite }] = await once(run, 'message');
    const files = readdirSync(work).map((name) => {
      const { size, mtimeMs } = statSync(join(work, name));
      return `${name} ${size} ${mtimeMs}`;
    });
    return { atMs: performance.now(), cpuMs: (userCPUTime + systemCPUTime) / 1000, fsWrite, files };
  }
  try {
    await untilCounted(state, 1);
    await sleep(SETTLE_MS);
    const before = await sample();
    await sleep(idleMs);
    const after = await sample();
    // A run that had stopped following would be idle too.
    appendFileSync(input, 'word\n');
    await untilCounted(state, 2);
    return {
      cpuPercent: (100 * (after.cpuMs - before.cpuMs)) / (after.atMs - before.atMs),
      // Blocks written, and files changed for systems that do not count blocks.
      writes:
        after.fsWrite - before.fsWrite + after.files.filter((file) => !before.files.includes(file)).length,
    };
  } finally {
    run.kill();
    await exited;
  }
}

const [one, two] = await Promise.all([1, 2].map((workers) => inWorkDir((work) => watch(workers, work))));
console.log(
  JSON.stringify({
    seconds: idleMs / 1000,
    cpuPercent1: one.cpuPercent,
    cpuPercent2: two.cpuPercent,
    writes: one.writes + two.writes,
  }),
);
