// Runs one job with `leister run`. As the peers do, it then takes the checksum and prints it with the job's time.
// Usage: node leister.mjs words|windows|keys DATA_DIR NEW_WORK_DIR WORKERS
import { execFileSync } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { crc32 } from 'node:zlib';
import { openState } from 'leister';

const [workload, data, work, workers] = process.argv.slice(2);
const windows = workload === 'windows';
const [state, output] = [join(work, 'state.db'), join(work, 'output.jsonl')];

const job = join(import.meta.dirname, '..', 'jobs', `${workload}.mjs`);
const bin = join(import.meta.dirname, '..', '..', '..', 'dist', 'bin.js');
const args = [
  'run',
  job,
  '--state',
  state,
  '--workers',
  workers,
  '--format',
  'jsonl',
  '--arg',
  `input=${join(data, 'part-*')}`,
];
if (windows) args.push('--arg', `output=${output}`, '--drain');
const seconds =
  JSON.parse(execFileSync(process.execPath, [bin, ...args], { stdio: 'pipe' })).elapsedMs / 1000;

let [entries, checksum] = [0, 0];
function tally(text) {
  entries++;
  checksum = (checksum + crc32(text)) >>> 0;
}
if (windows) {
  for await (const line of createInterface({ input: createReadStream(output) })) {
    const row = JSON.parse(line);
    tally(`${row.key}\t${row.start}\t${row.end}\t${row.value}`);
  }
} else {
  const saved = openState(state);
  for await (const { key, value } of saved.entries('totals')) tally(`${key}\t${value}`);
  await saved.close();
}
console.log(JSON.stringify({ seconds, entries, checksum }));
