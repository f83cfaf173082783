// Time from `start` to the first commit, on a state of 5 million keys and on one of 5 thousand. Each resume is a
// new process after a clean stop, and its first batch updates 100 keys from all over the state.
// Usage: node test/bench/checks/resume.mjs [SCALE]
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { count, defineSource, pipeline, pushSource, start } from 'leister';
import { median } from '../harness/numbers.mjs';
import { inWorkDir } from '../harness/places.mjs';

const FEW = 5000;
const TOUCHED = 100;
const RESUMES = 5;

const keyOf = (index) => `user-${String(index).padStart(9, '0')}`;
const pushed = pushSource();

function counting(keys) {
  const everyKey = defineSource({
    partitions: () => ['keys'],
    read(_, position = 0, limit) {
      const rows = Array.from({ length: Math.min(limit, keys - position) }, (_, i) => keyOf(position + i));
      return { rows, position: position + rows.length };
    },
  });
  return pipeline('resume', (p) => {
    p.source('keys', everyKey)
      .merge(p.source('pushed', pushed))
      .groupBy((key) => key)
      .persistentAggregate('counts', count());
  });
}

async function resume(state, keys, round) {
  const touched = Array.from({ length: TOUCHED }, (_, i) => keyOf(Math.floor((i * keys) / TOUCHED)));
  const startMs = performance.now();
  const job = await start(counting(keys), { state, follow: true });
  await pushed.push(touched);
  const elapsedMs = performance.now() - startMs;
  for (const key of touched) assert.equal(await job.get('counts', key), 1 + round);
  await job.stop();
  console.log(elapsedMs);
}

async function compare(many, work) {
  const sizes = [FEW, many].map((keys, i) => ({ keys, state: join(work, `${i}.db`), timesMs: [] }));
  for (const { keys, state } of sizes) {
    const job = await start(counting(keys), { state });
    assert.equal((await job.done).rows, keys);
  }
  for (let round = 1; round <= RESUMES; round++) {
    for (const { keys, state, timesMs } of sizes) {
      const args = [import.meta.filename, '--resume', state, String(keys), String(round)];
      timesMs.push(Number(execFileSync(process.execPath, args, { encoding: 'utf8' })));
    }
  }
  const [fewMs, manyMs] = sizes.map(({ timesMs }) => median(timesMs));
  console.log(JSON.stringify({ few: FEW, many, fewMs, manyMs }));
}

const [first = '1', state, keys, round] = process.argv.slice(2);
if (first === '--resume') await resume(state, Number(keys), Number(round));
else await inWorkDir((work) => compare(Math.max(FEW, Math.round(5e6 * Number(first))), work));
