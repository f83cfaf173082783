// The benchmark: `npm run bench -- --help`. Tables go to stdout, progress to stderr.
import { appendFileSync, readFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { duckdbShell } from '../support/duckdb-shell.mjs';
import { dataOf } from './harness/data.mjs';
import { fixed } from './harness/numbers.mjs';
import { readOptions } from './harness/options.mjs';
import { bench, cacheDir, inWorkDir } from './harness/places.mjs';
import { plan } from './harness/plan.mjs';
import { execute, gnuTime, measure, resultOf } from './harness/processes.mjs';
import { PROGRAMS } from './harness/programs.mjs';
import { nameOf, report } from './harness/report.mjs';
import { inputBytes, QUERIES } from './harness/workloads.mjs';

const SMOKE_MINUTES = 5;

const options = readOptions();
const stopping = new AbortController();
const { signal } = stopping;

async function findPrograms() {
  const [found, skipped] = [new Map(), []];
  for (const name of options.workloads.length > 0 ? options.programs : []) {
    const program = await PROGRAMS[name].find(signal, options);
    if (program.missing) skipped.push({ what: name, why: program.missing });
    else found.set(name, program);
  }
  if (!gnuTime && !options.smoke) skipped.push({ what: 'CPU and peak memory', why: 'Put GNU time on PATH.' });
  return { found, skipped };
}

/** Without DuckDB the queries have no right answers. A smoke run is there to check them, so it fails instead. */
function workloadsThatCanBeChecked(skipped) {
  try {
    if (options.workloads.some((name) => QUERIES.includes(name))) duckdbShell();
    return options.workloads;
  } catch (error) {
    if (options.smoke) throw error;
    skipped.push({ what: 'Nexmark', why: error.message });
    return options.workloads.filter((name) => !QUERIES.includes(name));
  }
}

async function runCheck({ check, scale }) {
  const command = [process.execPath, join(bench, 'checks', `${check}.mjs`), String(scale)];
  if (check === 'waits' && options.against) command.push(options.against);
  // A check that is cut short cannot remove its own files.
  const run = (work) => execute(command, signal, { ...process.env, LEISTER_BENCH_CACHE: work });
  return resultOf(await inWorkDir(run));
}

async function runJob(step, program) {
  const { data, rows, expected } = await dataOf(step, signal);
  const result = await inWorkDir(async (work) =>
    measure(await program.commands({ workload: step.workload, data, work, signal }), work, signal),
  );
  const [got, wanted] = [result, expected].map(
    (one) => `${one.entries} entries with checksum ${one.checksum}`,
  );
  if (got !== wanted) throw new Error(`It gave ${got}, not ${wanted}.`);
  return { rows, inputBytes: inputBytes(step.workload, data), ...result };
}

function outcomeOf({ error, check, jobS, processS }) {
  if (error) return `FAILED. ${error}`;
  if (check) return 'done';
  return `checksum right${options.smoke ? '' : `, job ${fixed(jobS, 1)} s, process ${fixed(processS, 1)} s`}`;
}

async function run() {
  const { found, skipped } = await findPrograms();
  const workloads = workloadsThatCanBeChecked(skipped);
  for (const { what, why } of skipped) console.error(`Skipped ${what}. ${why}`);
  const steps = plan([...found.keys()], { ...options, workloads });
  for (const step of steps) if (step.workload) await dataOf(step, signal);
  if (options.prepare) return [];

  const stamp = new Date().toISOString().replaceAll(':', '-');
  const out = options.out ?? (options.smoke ? undefined : join(cacheDir('results'), `${stamp}.jsonl`));
  const records = [];
  function keep(record) {
    records.push(record);
    if (out) appendFileSync(out, `${JSON.stringify(record)}\n`);
  }
  keep({
    options,
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${fixed(totalmem() / 2 ** 30, 0)} GiB`,
    versions: [
      ...new Set([
        `Node ${process.versions.node}`,
        ...[...found.values()].flatMap(({ version }) => version ?? []),
      ]),
    ],
    skipped,
    planned: steps.length,
  });
  if (out) console.error(`Measurements go to ${out}`);

  for (const [i, step] of steps.entries()) {
    const running = step.check ? runCheck(step) : runJob(step, found.get(step.program));
    const result = await running.catch((error) => ({ error: error.message }));
    if (signal.aborted) break;
    keep({ ...step, ...result });
    console.error(`[${i + 1}/${steps.length}] ${nameOf(step)}: ${outcomeOf(records.at(-1))}`);
  }
  if (options.smoke) signal.throwIfAborted();
  else console.log(report(records));
  return records;
}

function reportSaved(file) {
  // What follows the last line break is a record that was cut off.
  const lines = readFileSync(file, 'utf8').split('\n').slice(0, -1);
  const first = lines.findLastIndex((line) => line.startsWith('{"options":'));
  if (first < 0) throw new Error(`${file} holds no run. Give a file that --out wrote.`);
  const records = lines.slice(first).map((line) => JSON.parse(line));
  console.log(report(records));
  return records;
}

for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'])
  process.on(name, () => stopping.abort(new Error('Stopped.')));
const minutes = options.minutes ?? (options.smoke && SMOKE_MINUTES);
if (minutes) setTimeout(() => stopping.abort(new Error('The time is up.')), minutes * 60_000).unref();

try {
  const records = options.report ? reportSaved(options.report) : await run();
  if (records.some(({ error }) => error)) process.exitCode = 1;
} catch (error) {
  console.error((signal.reason ?? error).message);
  process.exitCode = 1;
}
