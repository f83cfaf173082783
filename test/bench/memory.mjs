// Peak memory of the word count on 100 MB and on 1 GB of text. Fails if it grows with the input.
// Usage, after `npm run build`: node test/bench/memory.mjs [--workers N] [--small MB] [--large MB]
import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';

const RATIO_MAX = 1.25;
const VOCABULARY = 50_000;

const root = join(import.meta.dirname, '..', '..');
const option = (fallback) => ({ type: 'string', default: fallback });
const { values: options } = parseArgs({
  options: { workers: option('1'), small: option('100'), large: option('1000') },
});

/** About a megabyte of lines in which few words are common and many are rare, and how often each occurs. */
function makeBlock() {
  const counts = new Map();
  let text = '';
  for (let i = 1, seed = 1; text.length < 1e6 || !text.endsWith('\n'); i++) {
    seed = (seed * 48_271) % 2_147_483_647;
    const rank = Math.floor(VOCABULARY ** (seed / 2_147_483_647));
    const word = `w${String(rank).replace(/\d/g, (digit) => 'abcdefghij'[digit])}`;
    counts.set(word, (counts.get(word) ?? 0) + 1);
    text += word + (i % 12 === 0 ? '\n' : ' ');
  }
  return { text, counts };
}

// Threads share the process's resident set, so the kernel's high-water mark covers the workers too.
const REPORT_PEAK = `data:text/javascript,import { isMainThread } from 'node:worker_threads';
  if (isMainThread) process.on('exit', () => console.log(process.resourceUsage().maxRSS));`;

function node(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8', maxBuffer: 1e8 });
  if (status !== 0) throw new Error(`The command failed: ${stderr}`);
  return stdout;
}

function measure(megabytes, { text, counts }) {
  const dir = mkdtempSync(join(tmpdir(), 'leister-memory-'));
  try {
    const [bin, input, state] = [join(root, 'dist/bin.js'), join(dir, 'in.txt'), join(dir, 's.db')];
    for (let i = 0; i < megabytes; i++) appendFileSync(input, text);
    const run = ['run', join(root, 'docs/examples/word-count.ts'), '--arg', `input=${input}`];
    const startMs = performance.now();
    const peakKb = node('--import', REPORT_PEAK, bin, ...run, '--state', state, '--workers', options.workers);
    const seconds = (performance.now() - startMs) / 1000;

    const rows = node(bin, 'query', 'counts', '--state', state).trimEnd().split('\n');
    const right = rows
      .map((row) => JSON.parse(row))
      .filter((row) => row.value === counts.get(row.key) * megabytes);
    if (rows.length !== counts.size || right.length !== counts.size) throw new Error('The counts are wrong.');
    return { peakMb: Number(peakKb) / 1024, seconds };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

const block = makeBlock();
// The first run compiles the program, which takes memory that later runs do not need.
measure(1, block);
const [small, large] = [options.small, options.large].map((megabytes) => {
  const { peakMb, seconds } = measure(Number(megabytes), block);
  console.log(
    `${megabytes} MB of input: peak ${peakMb.toFixed(0)} MiB, ${seconds.toFixed(1)} s, counts right`,
  );
  return peakMb;
});
console.log(`Ratio ${(large / small).toFixed(2)} on ${options.workers} workers (limit ${RATIO_MAX})`);
process.exitCode = large / small > RATIO_MAX ? 1 : 0;
