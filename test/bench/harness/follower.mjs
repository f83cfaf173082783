// Watches what a `leister run --follow` uses while its input stands still.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openState } from 'leister';
import { root } from './places.mjs';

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

/** The job counts the `lines` that are there under the key `word`. One more is then added to `input`. */
export async function idleUse(args, { work, input, lines, scale }) {
  // V8 shrinks each thread's heap once, within about half a minute of falling idle.
  const settleMs = Math.max(3000, 40_000 * Math.min(1, scale));
  const idleMs = Math.max(2000, 15_000 * scale);
  const state = join(work, 'state.db');
  const run = fork(join(root, 'dist/bin.js'), ['run', ...args, '--state', state, '--follow'], {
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
    await untilCounted(state, lines);
    await sleep(settleMs);
    const before = await sample();
    await sleep(idleMs);
    const after = await sample();
    // A run that had stopped following would be idle too.
    appendFileSync(input, 'word\n');
    await untilCounted(state, lines + 1);
    return {
      seconds: idleMs / 1000,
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
