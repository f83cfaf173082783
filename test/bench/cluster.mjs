// What a run on Storm costs against an embedded one, and what a task costs there.
// Usage, after `npm run build`: node test/storm/cluster/run.mjs node test/bench/cluster.mjs
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { openReader } from '../../dist/stores/open-store.js';
import { startPostgres } from '../integration/servers/postgres.mjs';
import * as cluster from '../storm/cluster/index.mjs';
import { fixed, median } from './harness/numbers.mjs';
import { bench, root } from './harness/places.mjs';

const [PARTS, LINES, WORDS_A_LINE, VOCABULARY] = [4, 2_000_000, 10, 10_000];
const SMALL_BATCHES = 80;
/** Storm's defaults, in place of the test cluster's longer sleeps. */
const STORM_CONF = ['spout', 'bolt'].flatMap((who) => [
  '--storm-conf',
  `topology.${who}.wait.progressive.level3.sleep.millis=1`,
]);

const folder = mkdtempSync(join(cluster.home, 'bench-'));
const job = join(bench, 'jobs', 'words.mjs');
const leister = (...args) => promisify(execFile)(process.execPath, [join(root, 'dist', 'bin.js'), ...args]);
const postgres = await startPostgres();

/** Every word comes equally often, so the right count is known. */
function generate(name, parts, lines) {
  for (let part = 0, n = 0; part < parts; part++) {
    const line = () =>
      Array.from({ length: WORDS_A_LINE }, () => `w${(n++ * 7919 + part) % VOCABULARY}`).join(' ');
    const block = Array.from({ length: Math.min(lines / parts, VOCABULARY / WORDS_A_LINE) }, line);
    writeFileSync(
      join(folder, `${name}-${part}`),
      `${block.join('\n')}\n`.repeat(lines / parts / block.length),
    );
  }
  return { args: [job, '--arg', `input=${join(folder, `${name}-*`)}`], lines };
}

/** Checks the counts, and reads the times from the commits, which leaves out every program's start. */
async function figuresOf(state, { lines }) {
  const reader = await openReader(state);
  let words = 0;
  for await (const page of reader.query('totals')) for (const { value } of page) words += Number(value);
  assert.equal(words, lines * WORDS_A_LINE);
  const commits = (await reader.checkpoints(10_000)).reverse();
  await reader.close();
  const gaps = commits.slice(1).map(({ timeMs }, i) => timeMs - commits[i].timeMs);
  const seconds = (commits.at(-1).timeMs - commits[0].timeMs) / 1000;
  return {
    firstMs: commits[0].timeMs,
    rate: ((lines - commits[0].rows) * WORDS_A_LINE) / seconds,
    batchMs: median(gaps),
  };
}

async function embedded(input, state, ...flags) {
  const startMs = Date.now();
  await leister('run', ...input.args, '--state', state, ...flags);
  const figures = await figuresOf(state, input);
  return { ...figures, startS: (figures.firstMs - startMs) / 1000 };
}

const residentMib = (pid) =>
  Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

async function onStorm(input, ...flags) {
  const state = await postgres.newState();
  const nimbus = ['--nimbus', cluster.address];
  const startMs = Date.now();
  await leister(
    'submit',
    ...input.args,
    '--state',
    state,
    '--workers',
    '2',
    '--wait',
    ...nimbus,
    ...STORM_CONF,
    ...flags,
  );
  const workers = cluster.workersOf('words');
  const tasks = workers.flatMap((worker) => worker.tasks);
  const memory = {
    taskMib: median(tasks.map(residentMib)),
    workerMib: median(workers.map(({ pid }) => residentMib(pid))),
  };
  await leister('kill', 'words', '--delay', '0', ...nimbus);
  await cluster.waitFor('the workers to end', () => cluster.workersOf('words').length === 0);
  const figures = await figuresOf(state, input);
  return { ...figures, ...memory, tasks: tasks.length, startS: (figures.firstMs - startMs) / 1000 };
}

try {
  const [large, small] = [generate('large', PARTS, LINES), generate('small', 1, SMALL_BATCHES)];
  const oneLine = ['--batch-size', '1'];
  console.log('| run | million words a second | ms for a batch of one line | s to the first commit |');
  console.log('| --- | --- | --- | --- |');
  const show = (name, { rate, startS }, { batchMs }) =>
    console.log(`| ${name} | ${fixed(rate / 1e6, 1)} | ${fixed(batchMs, 0)} | ${fixed(startS, 1)} |`);
  for (const [name, newState] of [
    ['embedded on one thread, SQLite', () => join(mkdtempSync(join(folder, 'state-')), 's.db')],
    ['embedded on one thread, PostgreSQL', () => postgres.newState()],
  ]) {
    show(name, await embedded(large, await newState()), await embedded(small, await newState(), ...oneLine));
  }
  const [backlog, few] = [await onStorm(large), await onStorm(small, ...oneLine)];
  show('Storm, 2 workers, PostgreSQL', backlog, few);

  const many = await onStorm(small, ...oneLine, '--tasks', '8');
  // Each task gets the batch and reports, and each source task sends each keyed task an end marker.
  const tuples = (tasks) => 2 * tasks + 1 + 2 * tasks + tasks * tasks;
  console.log('\n| cost | measured |\n| --- | --- |');
  for (const row of [
    `a batch of one line with \`--tasks 8\` | ${fixed(many.batchMs, 0)} ms`,
    `a further tuple in a batch (${tuples(2)} with 2 tasks, ${tuples(8)} with 8) | ${fixed((many.batchMs - few.batchMs) / (tuples(8) - tuples(2)), 2)} ms`,
    `a task's Node process, lightly loaded | ${fixed(few.taskMib, 0)} MiB`,
    `a worker's JVM, with a 256 MB heap | ${fixed(backlog.workerMib, 0)} MiB`,
  ]) {
    console.log(`| ${row} |`);
  }
} finally {
  await postgres.stop();
}
