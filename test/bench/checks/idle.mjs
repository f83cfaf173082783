// What `leister run --follow` costs while its input stands still, on one worker and on two.
// Usage: node test/bench/checks/idle.mjs [SCALE]
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { idleUse } from '../harness/follower.mjs';
import { bench, inWorkDir } from '../harness/places.mjs';

function watch(workers, work) {
  const input = join(work, 'input.txt');
  writeFileSync(input, 'word\n');
  const args = [join(bench, 'jobs/words.mjs'), '--arg', `input=${input}`, '--workers', String(workers)];
  return idleUse(args, { work, input, lines: 1, scale: Number(process.argv[2] ?? 1) });
}

const [one, two] = await Promise.all([1, 2].map((workers) => inWorkDir((work) => watch(workers, work))));
console.log(
  JSON.stringify({
    seconds: one.seconds,
    cpuPercent1: one.cpuPercent,
    cpuPercent2: two.cpuPercent,
    writes: one.writes + two.writes,
  }),
);
