// Runs one workload with `leister run`. As the peers do, it then takes the checksum and prints it with the job's time.
// Usage: node leister.mjs WORKLOAD DATA_DIR NEW_WORK_DIR WORKERS [OTHER_CHECKOUT]
import { spawnSync } from 'node:child_process';
import { cpSync, createReadStream, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { bench, root } from './places.mjs';
import { Tally } from './tally.mjs';
import { bytesOf, WORKLOADS } from './workloads.mjs';

const [workload, data, work, workers, checkout = root] = process.argv.slice(2);
const [state, output] = [join(work, 'state.db'), join(work, 'output.jsonl')];

/** This checkout's jobs, in a place where "leister" means the one that is measured. */
function jobsFolder() {
  if (checkout === root) return join(bench, 'jobs');
  mkdirSync(join(work, 'node_modules'));
  symlinkSync(checkout, join(work, 'node_modules', 'leister'), 'junction');
  cpSync(join(bench, 'jobs'), join(work, 'jobs'), { recursive: true });
  return join(work, 'jobs');
}

const RESULTS = {
  state: {
    args: { input: join(data, 'part-*') },
    async tally() {
      const { openState } = await import(pathToFileURL(join(checkout, 'dist/index.js')));
      const [saved, tally] = [openState(state), new Tally()];
      for await (const { key, value } of saved.entries('totals')) tally.add(key, value);
      await saved.close();
      return tally;
    },
  },
  rows: {
    args: { input: join(data, 'part-*'), output },
    async tally() {
      const tally = new Tally();
      for await (const line of createInterface({ input: createReadStream(output) })) {
        const { key, start, end, value } = JSON.parse(line);
        tally.add(key, start, end, value);
      }
      return tally;
    },
  },
  checksum: {
    args: { query: workload, input: data, output },
    tally() {
      const { rows, checksum } = JSON.parse(readFileSync(output, 'utf8'));
      return { entries: rows, checksum };
    },
  },
};

const { job, results } = WORKLOADS[workload];
const { args, tally } = RESULTS[results];
const command = [
  ...[join(checkout, 'dist/bin.js'), 'run', join(jobsFolder(), `${job}.mjs`)],
  ...['--state', state, '--workers', workers, '--format', 'jsonl'],
  ...Object.entries(args).flatMap(([name, value]) => ['--arg', `${name}=${value}`]),
  ...(args.output ? ['--drain'] : []),
];
const run = spawnSync(process.execPath, command, { stdio: ['ignore', 'pipe', 'inherit'] });
if (run.signal) console.error(`The run was ended by ${run.signal}.`);
if (run.status !== 0) process.exit(run.status ?? 1);
const { elapsedMs } = JSON.parse(run.stdout);
const stateBytes = bytesOf([state, `${state}-wal`]);
console.log(JSON.stringify({ seconds: elapsedMs / 1000, stateBytes, ...(await tally()) }));
