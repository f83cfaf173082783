import { readFileSync, renameSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { jsonlFile } from '../support/files.ts';
import { expectSame, FULL, randomText, runOf, tally, wordsOf, workspace } from './workspace.ts';

const KILLS = Number(process.env.KILLS ?? (FULL ? 30 : 6));
const COMMITS = FULL ? 1000 : 100;
const SEED = Number(process.env.SEED ?? 1);
// One thread comes most often because it starts fastest.
const WORKERS = [1, 2, 1, 3, 2, 1, 2, 1, 3, 1, 2];
const toSink = (...more: string[]) => runOf('words', '--arg', 'output=out.jsonl', ...more);

test(
  `counts and output are exact after ${KILLS} kills with changing worker counts`,
  async () => {
    const text = randomText(KILLS * 1000, 500, SEED);
    const lines = text.split(/(?<=\n)/);
    const w = workspace({ 'in.txt': text });
    const delaysMs = fc.sample(fc.noBias(fc.nat(20)), { numRuns: KILLS, seed: SEED });
    for (const [i, delayMs] of delaysMs.entries()) {
      const before = await w.txid();
      const run = w.launch(...toSink('--batch-size', '3', '--workers', `${WORKERS[i % WORKERS.length]}`));
      await until(async () => run.child.exitCode !== null || (await w.txid()) > before);
      await sleep(delayMs);
      run.child.kill('SIGKILL');
      const { signal, stderr } = await run.exited;
      expect(signal, stderr).toBe('SIGKILL');
      // What a kill leaves is a whole commit: the counts of exactly the lines that were read.
      const { rows } = await w.head();
      expect(rows).toBeLessThan(lines.length);
      expectSame(await w.values(), tally(wordsOf(lines.slice(0, rows).join(''))));
    }

    const check = async (all: string) => {
      expectSame(await w.values(), tally(wordsOf(all)));
      expect(jsonlFile(w.path('out.jsonl')).join(' ')).toBe(wordsOf(all).join(' '));
    };
    await w.ok(...toSink());
    await check(text);

    const { txid } = await w.head();
    await w.ok(...toSink('--workers', '2'));
    expect((await w.head()).txid).toBe(txid);
    await check(text);

    w.append('in.txt', 'w1 new\n');
    await w.ok(...toSink());
    await check(`${text}w1 new\n`);
  },
  120_000 + KILLS * 15_000,
);

test(`an output of ${COMMITS} commits, cut off in mid-line, ends with every row once`, async () => {
  const words = Array.from({ length: 20_000 }, (_, i) => `row${i}`);
  const w = workspace({ 'in.txt': `${words.join('\n')}\n` });
  const run = w.launch(...toSink('--batch-size', '1'));
  await until(async () => (await w.txid()) > COMMITS);
  run.child.kill('SIGKILL');
  expect((await run.exited).signal).toBe('SIGKILL');
  // A kill seldom lands inside a write, so add what it would have left: the start of the next line.
  const whole = words.map((word) => `"${word}"\n`).join('');
  const written = readFileSync(w.path('out.jsonl'), 'utf8');
  expect(whole.startsWith(written)).toBe(true);
  w.append('out.jsonl', whole.slice(written.length, written.length + 4));
  await w.ok(...toSink());
  expect(readFileSync(w.path('out.jsonl'), 'utf8')).toBe(whole);
});

test('new state does not make a sink skip rows because its txids start again', async () => {
  const w = workspace({ 'in.txt': 'a\n' });
  await w.ok(...toSink());
  for (const file of ['s.db', 's.db-wal', 's.db-shm']) rmSync(w.path(file), { force: true });
  w.write('in.txt', 'b\n');
  await w.fails(1, /out\.jsonl.*already holds data.*Move it away/, ...toSink());
  expect(jsonlFile(w.path('out.jsonl'))).toEqual(['a']);
  renameSync(w.path('out.jsonl'), w.path('old.jsonl'));
  await w.ok(...toSink());
  expect(jsonlFile(w.path('out.jsonl'))).toEqual(['b']);
});
