import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { hasShared, root, shared } from '../support/files.ts';
import { expectSame, FULL, randomText, runOf, tally, wordCount, wordsOf, workspace } from './workspace.ts';

const letterRuns = (text: string) => text.toLowerCase().split(/\P{L}/u).filter(Boolean);

// A batch for each of the book's lines takes long, so those runs read its start.
const SLOW_LINES = FULL ? 2000 : 400;
const SIZES = [1, 100, 'default'];
// Every pair, or else each worker count and each size once.
const PAIRS = SIZES.flatMap((size, i) => (FULL ? [1, 2, 3] : [i + 1]).map((workers) => [workers, size]));

test.skipIf(!hasShared).each(PAIRS)(
  'the words of a book are counted right on %s workers with batch size %s',
  async (workers, size) => {
    const book = readFileSync(shared('data', 'moby-dick.txt'), 'utf8');
    const lines = book.split(/(?<=\n)/).slice(0, size === 1 ? SLOW_LINES : Infinity);
    const w = workspace({ 'book.txt': lines.join('') });
    const batch = size === 'default' ? [] : ['--batch-size', `${size}`];
    await w.ok('run', wordCount, '--arg', 'input=book.txt', '--workers', `${workers}`, ...batch);
    expectSame(await w.values('counts', 'state/word-count.db'), tally(letterRuns(lines.join(''))));
    const head = await w.head('state/word-count.db');
    expect(head.rows).toBe(lines.length);
    if (size !== 'default') expect(head.txid).toBeGreaterThanOrEqual(lines.length / Number(size));
  },
  600_000,
);

test.skipIf(spawnSync('sqlite3', ['-version']).error)(
  'the sqlite3 shell reads whole commits through the view while a run is going',
  async () => {
    const w = workspace({ 'in.txt': 'a b b\n'.repeat(50_000) });
    const run = w.launch(...runOf('words', '--batch-size', '1', '--follow'));
    await until(() => w.txid());
    const seen = new Set<number>();
    await until(() => {
      const sql = `SELECT key, value FROM state WHERE name = 'counts' ORDER BY key`;
      const { stdout, stderr } = spawnSync('sqlite3', ['-json', w.path('s.db'), sql], { encoding: 'utf8' });
      expect(stderr).toBe('');
      const [a, b] = JSON.parse(stdout).map((row: any) => Number(row.value));
      expect(b).toBe(2 * a);
      return seen.add(a).size >= 5;
    });
    expect(run.child.exitCode).toBeNull();
  },
);

test('a run that follows its input takes new lines, and stops cleanly on a signal', async () => {
  const w = workspace({ 'in.txt': '' });
  let text = '';
  for (const [signal, workers] of [
    ['SIGINT', '1'],
    ['SIGTERM', '2'],
  ] as const) {
    const run = w.launch(...runOf('words', '--follow', '--workers', workers));
    for (const seed of [1, 2]) {
      const more = randomText(50, 20, seed);
      text += more;
      w.append('in.txt', more);
      await until(async () => (await w.txid()) && (await w.head()).rows === text.split('\n').length - 1);
    }
    run.child.kill(signal);
    const { code, stdout, stderr } = await run.exited;
    expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
    expect(stderr).toMatch(/read 100 rows.*\nStopped; the next run resumes there/);
    expectSame(await w.values(), tally(wordsOf(text)));
  }
});

test('npm start shows the top words, resumes, and keeps each file apart', () => {
  const w = workspace({ 'home/my [draft].txt': 'b a b\n' });
  const start = (...args: string[]) =>
    spawnSync(process.execPath, [join(root, 'docs/examples/top-words.mjs'), ...args], {
      cwd: w.cwd,
      env: { ...process.env, INIT_CWD: w.path('home') },
      encoding: 'utf8',
    });
  const counts = tally(letterRuns(readFileSync(join(root, 'LICENSE'), 'utf8')));
  const [word, count] = [...counts].sort((a, b) => b[1] - a[1])[0]!;
  expect(start().stdout).toMatch(new RegExp(`key +value\n${word} +${count}\n`));
  expect(start('my [draft].txt').stdout).toMatch(/value\nb +2\na +1\n$/);
  w.append('home/my [draft].txt', 'a a\n');
  const second = start('my [draft].txt');
  expect(second.stderr).toMatch(/resumed at txid \d+ and read 1 row /);
  expect(second.stdout).toMatch(/value\na +3\nb +2\n$/);
  expect(readdirSync(w.path('state')).filter((name) => name.endsWith('.db'))).toHaveLength(2);
});
