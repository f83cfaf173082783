// An application's event-loop delay while its job reads a backlog of 5 million rows with a million keys, and the job's
// time beside that of `leister run`. Each run is a new process. The kinds are those of ../jobs/embedded.mjs.
// Usage: node test/bench/checks/loop.mjs [SCALE] [KIND... | all]
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { openState, start } from 'leister';
import { percentile } from '../harness/numbers.mjs';
import { inWorkDir, root } from '../harness/places.mjs';
import { gnuTime } from '../harness/processes.mjs';

const JOB = new URL('../jobs/embedded.mjs', import.meta.url);
/** Each kind's share of the rows, so that none takes minutes. */
const SHARES = {
  ...{ keys: 1, csv: 1, gzip: 1, workers: 1, sink: 1, windows: 0.2, bolt: 0.2, join: 0.2 },
  ...{ ties: 0.1, sessions: 0.1, table: 0.1, slow: 0.005, async: 0.005 },
};
const LINES_HELD = 10_000;

const amountOf = (id) => 1 + (id % 97);

function inputFor(kind, rows, work) {
  const path = join(work, `${rows}.${{ csv: 'csv', gzip: 'jsonl.gz' }[kind] ?? 'jsonl'}`);
  if (existsSync(path)) return path;
  const lines = kind === 'csv' ? ['id,ts,user,amount\n'] : [];
  for (let id = 0; id < rows; id++) {
    // 10,000 rows a second, with the users in a scattered order.
    const user = `user-${(id * 611_953) % Math.ceil(rows / 5)}`;
    const row = { id, ts: Date.UTC(2024, 0, 1) + Math.floor(id / 10), user, amount: amountOf(id) };
    lines.push(`${kind === 'csv' ? Object.values(row).join() : JSON.stringify(row)}\n`);
    if (lines.length < LINES_HELD && id < rows - 1) continue;
    const text = lines.splice(0).join('');
    appendFileSync(path, kind === 'gzip' ? gzipSync(text, { level: 1 }) : text, { flush: id === rows - 1 });
  }
  return path;
}

/** The processor time between two turns, which other programs on the machine inflate less than they do the delay. */
function sampleHolds() {
  const holdsMs = [];
  let [lastMs, lastUsage] = [performance.now(), process.cpuUsage()];
  setInterval(() => {
    const { user, system } = process.cpuUsage(lastUsage);
    holdsMs.push(Math.min(performance.now() - lastMs, (user + system) / 1000));
    [lastMs, lastUsage] = [performance.now(), process.cpuUsage()];
  }, 1).unref();
  return holdsMs;
}

async function application(options) {
  const delay = monitorEventLoopDelay({ resolution: 1 });
  const startMs = performance.now();
  const job = await start(JOB, options);
  delay.enable();
  const holdsMs = sampleHolds();
  await job.done;
  const elapsedMs = performance.now() - startMs;
  // The last stall is recorded in the turn after it.
  await sleep(20);
  const [p50Ms, p99Ms, maxMs] = [delay.percentile(50), delay.percentile(99), delay.max].map((ns) => ns / 1e6);
  const [cpuP99Ms, cpuMaxMs] = [0.99, 1].map((share) => Math.round(percentile(holdsMs, share)));
  console.log(JSON.stringify({ elapsedMs, p50Ms, p99Ms, maxMs, cpuP99Ms, cpuMaxMs }));
}

async function measure(kind, rows, work) {
  const folder = join(work, 'run');
  const state = join(folder, 'state.db');
  const workers = kind === 'workers' ? 2 : 1;
  const args = {
    kind,
    input: inputFor(kind, rows, work),
    ...(kind === 'sink' && { output: `${state}.jsonl` }),
  };
  let expected = 0;
  for (let id = 0; id < rows; id++) expected += amountOf(id);

  async function run(...command) {
    const usage = join(work, 'usage');
    const [program, ...given] = [...(gnuTime ? [gnuTime, '-f', '%U %S', '-o', usage] : []), process.execPath];
    const result = JSON.parse(execFileSync(program, [...given, ...command], { encoding: 'utf8' }));
    const [user, system] = gnuTime ? readFileSync(usage, 'utf8').split(' ').map(Number) : [];
    const saved = openState(state);
    let total = 0;
    for await (const { value } of saved.entries('totals')) total += value;
    await saved.close();
    assert.equal(total, expected, `The totals of ${kind} are wrong.`);
    rmSync(folder, { recursive: true });
    return { ...result, cpuS: Math.round(10 * (user + system)) / 10 };
  }
  const options = JSON.stringify({ state, workers, args, drain: true });
  const {
    elapsedMs,
    cpuS: embeddedCpuS,
    ...delays
  } = await run(import.meta.filename, '--application', options);
  const alone = await run(
    ...[join(root, 'dist/bin.js'), 'run', fileURLToPath(JOB), '--drain', '--format', 'jsonl'],
    ...['--state', state, '--workers', String(workers)],
    ...Object.entries(args).flatMap(([name, value]) => ['--arg', `${name}=${value}`]),
  );
  const [embeddedPerS, runPerS] = [elapsedMs, alone.elapsedMs].map((ms) => Math.round((1000 * rows) / ms));
  console.log(
    JSON.stringify({ kind, rows, ...delays, embeddedPerS, runPerS, embeddedCpuS, runCpuS: alone.cpuS }),
  );
}

const [first = '1', ...rest] = process.argv.slice(2);
if (first === '--application') await application(JSON.parse(rest[0]));
else {
  const kinds = rest[0] === 'all' ? Object.keys(SHARES) : rest.length > 0 ? rest : ['keys'];
  for (const kind of kinds) assert(kind in SHARES, `The kinds are ${Object.keys(SHARES).join(', ')}.`);
  await inWorkDir(async (work) => {
    for (const kind of kinds) await measure(kind, Math.ceil(5e6 * Number(first) * SHARES[kind]), work);
  });
}
