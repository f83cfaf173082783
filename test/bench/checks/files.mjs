// What the number of files costs: reading ten times as many, and following many that stand still.
// Usage: node test/bench/checks/files.mjs [SCALE]
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openState } from 'leister';
import { idleUse } from '../harness/follower.mjs';
import { median } from '../harness/numbers.mjs';
import { bench, inWorkDir, root } from '../harness/places.mjs';

const scale = Number(process.argv[2] ?? 1);
const many = Math.max(10, Math.round(10_000 * scale));
const LINES = 200;

function argsFor(work, files, how) {
  mkdirSync(join(work, 'in'));
  for (let i = 0; i < files; i++) {
    const path = join(work, 'in', `part-${i}.log`);
    writeFileSync(path, `part ${i} served a request\n`.repeat(LINES));
    utimesSync(path, 0, Date.now() / 1000 - 3600);
  }
  return [join(bench, 'jobs/files.mjs'), '--arg', `input=${join(work, 'in/*.log')}`, '--arg', `how=${how}`];
}

async function secondsToRead(files, how, work) {
  const [args, state] = [argsFor(work, files, how), join(work, 'state.db')];
  const startMs = performance.now();
  execFileSync(process.execPath, [join(root, 'dist/bin.js'), 'run', ...args, '--state', state], {
    stdio: 'pipe',
  });
  const seconds = (performance.now() - startMs) / 1000;
  const saved = openState(state);
  assert.equal(await saved.get('totals', 'word'), files * LINES);
  await saved.close();
  return seconds;
}

const figures = { many };
for (const how of ['glob', 'sequence']) {
  const times = { Few: [], Many: [] };
  for (let round = 0; round < 3; round++) {
    times.Few.push(await inWorkDir((work) => secondsToRead(Math.round(many / 10), how, work)));
    times.Many.push(await inWorkDir((work) => secondsToRead(many, how, work)));
  }
  for (const [size, all] of Object.entries(times)) figures[`${how}${size}S`] = median(all);
}
const follow = (how) =>
  inWorkDir(async (work) => {
    const input = join(work, 'in', 'part-0.log');
    const use = await idleUse(argsFor(work, many, how), { work, input, lines: many * LINES, scale });
    figures[`${how}Percent`] = use.cpuPercent;
  });
await Promise.all(['glob', 'sequence', 'idle'].map(follow));
console.log(JSON.stringify(figures));
