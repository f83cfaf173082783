// Runs of one program, one after another, on a file of payments that grows before each.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../../dist/testing/simulator/random.js';

const bin = join(import.meta.dirname, '..', '..', 'dist', 'bin.js');
const ACCOUNTS = 300;
const ROWS_PER_RUN = 1000;

/** `args` are the program's, beside `input`. Without a `state` it has a file. Call `close` at the end. */
export function fedRuns(program, { seed, args, state, waitMs, pollMs }) {
  const random = seededRandom(seed);
  const below = (limit) => Math.floor(random() * limit);
  const dir = mkdtempSync(join(tmpdir(), 'leister-kills-'));
  const input = join(dir, 'in.jsonl');
  const command = [bin, 'run', program, '--state', state ?? join(dir, 'state.db')];
  command.push(...Object.entries({ input, ...args }).flatMap((arg) => ['--arg', arg.join('=')]));
  const rows = [];
  let child;

  function feed() {
    const more = Array.from({ length: ROWS_PER_RUN }, (_, i) => ({
      ...{ id: rows.length + i, account: `a${below(ACCOUNTS)}` },
      ...{ cents: below(1000), closes: below(8) === 0 },
    }));
    rows.push(...more);
    appendFileSync(input, more.map((row) => `${JSON.stringify(row)}\n`).join(''));
  }

  function launch(...flags) {
    feed();
    const all = [...command, '--workers', String(1 + below(2)), ...flags];
    child = spawn(process.execPath, all, { stdio: ['ignore', 'ignore', 'pipe'] });
    const run = { child, stderr: '', closed: once(child, 'close') };
    child.stderr.on('data', (text) => (run.stderr += text));
    return run;
  }

  /** Fails if the run ends first. */
  async function until(run, check) {
    for (const deadline = Date.now() + waitMs; !(await check()); await sleep(pollMs))
      assert.ok(run.child.exitCode === null && Date.now() < deadline, `seed ${seed}: ${run.stderr}`);
  }

  function close() {
    child?.kill('SIGKILL');
    rmSync(dir, { recursive: true });
  }

  return { rows, below, feed, launch, until, close };
}
