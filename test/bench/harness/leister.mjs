// Runs one job on Leister. As the peers do, it then takes the checksum and prints it with the job's time.
// Usage: node leister.mjs words|windows|keys DATA_DIR NEW_WORK_DIR WORKERS
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { crc32 } from 'node:zlib';
import { openState, start } from 'leister';

const [workload, data, work, workers] = process.argv.slice(2);
const windows = workload === 'windows';
const [state, output] = [join(work, 'state.db'), join(work, 'output.jsonl')];

const startMs = performance.now();
const job = await start(new URL(`../jobs/${workload}.mjs`, import.meta.url), {
  state,
  args: { input: join(data, 'part-*'), ...(windows && { output }) },
  workers: Number(workers),
  drain: windows,
});
await job.done;
const seconds = (performance.now() - startMs) / 1000;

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
