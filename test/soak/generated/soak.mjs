// Shares consecutive seeds out among processes, and adds up what they report.
import { fork } from 'node:child_process';
import { join } from 'node:path';
import { addTo } from './search.mjs';

const SEEDS_AT_A_TIME = 100;
const PROGRESS_MS = 15_000;

function ask(job, seeds) {
  return new Promise((resolve, reject) => {
    const died = (code, signal) =>
      reject(
        new Error(
          `The process with the seeds ${seeds.from} to ${seeds.to - 1} ended with ${signal ?? code}.`,
        ),
      );
    job.once('exit', died).once('message', (answer) => {
      job.off('exit', died);
      resolve(answer);
    });
    job.send(seeds);
  });
}

const sorted = (counts) => Object.fromEntries(Object.entries(counts).sort(([a], [b]) => (a < b ? -1 : 1)));

/** Goes on until so many `schedules` have passed or failed, or until the `deadline`. */
export async function soakGenerated({ seed, schedules, deadline, jobs }) {
  const tally = { schedules: { passed: 0, failed: 0 } };
  const startedMs = Date.now();
  const seconds = () => Math.round((Date.now() - startedMs) / 1000);
  const progress = setInterval(
    () => console.error(`${seconds()} s: ${JSON.stringify(tally.schedules)}`),
    PROGRESS_MS,
  );
  let next = seed;
  let underWay = 0;

  async function work(job) {
    for (;;) {
      const count = Math.min(
        SEEDS_AT_A_TIME,
        schedules - underWay - tally.schedules.passed - tally.schedules.failed,
      );
      if (count <= 0 || Date.now() >= deadline) return;
      underWay += count;
      const answer = await ask(job, { from: next, to: (next += count) });
      underWay -= count;
      for (const [group, counts] of Object.entries(answer.tally)) {
        for (const [name, times] of Object.entries(counts)) addTo(tally, group, name, times);
      }
      for (const failure of answer.failures)
        console.error(failure.story ? `\n${failure.story}\n` : `Seed ${failure.seed}: ${failure.sign}`);
    }
  }

  const processes = Array.from({ length: jobs }, () =>
    fork(join(import.meta.dirname, 'job.mjs'), { execArgv: ['--max-semi-space-size=64'] }),
  );
  try {
    await Promise.all(processes.map(work));
  } finally {
    clearInterval(progress);
    for (const job of processes) job.kill();
  }
  const groups = Object.entries(sorted(tally)).map(([group, counts]) => [group, sorted(counts)]);
  return { seeds: `${seed} to ${next - 1}`, seconds: seconds(), jobs, ...Object.fromEntries(groups) };
}
