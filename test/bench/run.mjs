// The benchmark: `npm run bench -- --help`. Tables go to stdout, progress to stderr.
import {
  appendFileSync,
  closeSync,
  existsSync,
  fsyncSync,
  openSync,
  readdirSync,
  readFileSync,
} from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { fixed } from './harness/numbers.mjs';
import { readOptions } from './harness/options.mjs';
import { baselines, bench, cacheDir, digestOf, hasBaselines, inWorkDir } from './harness/places.mjs';
import { execute, gnuTime, measure, resultOf } from './harness/processes.mjs';
import { PROGRAMS } from './harness/programs.mjs';
import { nameOf, report } from './harness/report.mjs';

const SMOKE_MINUTES = 5;

const options = readOptions();
const stopping = new AbortController();
const { signal } = stopping;

async function findPrograms() {
  const [found, skipped] = [new Map(), []];
  if (!hasBaselines)
    return { found, skipped: [{ what: 'the workloads', why: `Their generator is not in ${baselines}.` }] };
  for (const name of options.workloads.length > 0 ? options.programs : []) {
    const program = await PROGRAMS[name].find(signal);
    if (program.missing) skipped.push({ what: name, why: program.missing });
    else found.set(name, program);
  }
  if (!gnuTime && !options.smoke) skipped.push({ what: 'CPU and peak memory', why: 'Put GNU time on PATH.' });
  return { found, skipped };
}

/** The first round holds one of everything, so that a run cut short covers as much as it can. */
function plan(names) {
  const { scale, smallScale, bytewaxScale, stormScale, workloads, checks, repeats } = options;
  const isBytewax = (name) => name.startsWith('bytewax');
  const isStorm = (name) => name.startsWith('storm');
  function scalesOf(name, workload) {
    if (isStorm(name)) return [stormScale];
    if (isBytewax(name)) return [bytewaxScale];
    if (!name.startsWith('leister')) return [scale];
    const besideStorm = workload === 'words' && names.some(isStorm) && stormScale;
    return [
      scale,
      besideStorm,
      names.some(isBytewax) && bytewaxScale,
      checks.includes('tenfold') && smallScale,
    ];
  }
  const turns = (workload, at) =>
    names
      .filter(
        (name) => (PROGRAMS[name].only ?? workload) === workload && scalesOf(name, workload).includes(at),
      )
      .map((program) => ({ workload, program, scale: at }));
  const groups = [...new Set([scale, stormScale, bytewaxScale, smallScale])].flatMap((at) =>
    workloads.map((workload) => turns(workload, at)),
  );
  // Every other round runs backwards, so that a machine whose speed drifts favours nobody.
  const [first, ...later] = Array.from({ length: repeats }, (_, round) =>
    groups.flatMap((group) => (round % 2 ? group.toReversed() : group)),
  );
  const scripts = checks.filter((check) => check !== 'tenfold').map((check) => ({ check, scale }));
  return [...first, ...scripts, ...later.flat()];
}

async function dataOf({ workload, scale }) {
  const generator = join(baselines, 'generate.mjs');
  const data = cacheDir('data', `${workload}-${scale}-${digestOf(generator)}`);
  // The generator writes this file last.
  const expected = join(data, 'expected.json');
  if (!existsSync(expected)) {
    console.error(`Generating ${workload} at scale ${scale}`);
    await execute([process.execPath, generator, workload, data, String(scale)], signal);
    // Otherwise the first program's commits would wait for this data to reach the disk.
    for (const name of readdirSync(data)) {
      const file = openSync(join(data, name), 'r+');
      fsyncSync(file);
      closeSync(file);
    }
  }
  return { data, expected: JSON.parse(readFileSync(expected, 'utf8')) };
}

async function runCheck({ check, scale }) {
  const command = [process.execPath, join(bench, 'checks', `${check}.mjs`), String(scale)];
  // A check that is cut short cannot remove its own files.
  const run = (work) => execute(command, signal, { ...process.env, LEISTER_BENCH_CACHE: work });
  return resultOf(await inWorkDir(run));
}

async function runJob(step, program) {
  const { data, expected } = await dataOf(step);
  const result = await inWorkDir(async (work) =>
    measure(await program.commands({ workload: step.workload, data, work, signal }), work, signal),
  );
  const [got, wanted] = [result, expected].map(
    (one) => `${one.entries} entries with checksum ${one.checksum}`,
  );
  if (got !== wanted) throw new Error(`It gave ${got}, not ${wanted}.`);
  return { rows: expected.rows, ...result };
}

function outcomeOf({ error, check, jobS, processS }) {
  if (error) return `FAILED. ${error}`;
  if (check) return 'done';
  return `checksum right${options.smoke ? '' : `, job ${fixed(jobS, 1)} s, process ${fixed(processS, 1)} s`}`;
}

async function run() {
  const { found, skipped } = await findPrograms();
  for (const { what, why } of skipped) console.error(`Skipped ${what}. ${why}`);
  const steps = plan([...found.keys()]);
  for (const step of steps) if (step.workload) await dataOf(step);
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
