import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bin } from '../support/cli.ts';
import { parseJsonl } from '../support/files.ts';
import { program, runOf, workspace } from './workspace.ts';

test('query finds keys of each type, ranks values, and prints keys as text', async () => {
  const keys = ['1', 1, 2, ['a', 3], '=SUM(A1)', '\x1b[2Jx'];
  const w = workspace({ 'in.txt': keys.map((key, i) => `${JSON.stringify({ key, n: i + 8 })}\n`).join('') });
  await w.ok('run', program('totals'), '--arg', 'input=in.txt');
  const query = (...args: string[]) => w.ok('query', 'total', ...args);
  const [text, json, number, array, missing, table, csv] = await Promise.all([
    query('1'),
    query('1', '--json-key'),
    query('2'),
    query('["a", 3]'),
    query('nobody'),
    query('--top', '3', '--format', 'table'),
    query('=SUM(A1)', '--format', 'csv'),
    w.fails(2, /no state named "totl"\. Choose from: "total"/, 'query', 'totl'),
  ]);
  expect(text).toMatchObject({
    stdout: '{"key":"1","value":8}\n',
    stderr: expect.stringContaining('--json-key'),
  });
  expect(json.stdout).toBe('{"key":1,"value":9}\n');
  expect(number.stdout).toBe('{"key":2,"value":10}\n');
  expect(array.stdout).toBe('{"key":["a",3],"value":11}\n');
  expect(missing).toMatchObject({ stdout: '', stderr: '"total" holds nothing for the key "nobody".\n' });
  expect(table.stdout.split('\n')).toEqual([
    'key         value',
    '\\u001b[2Jx     13',
    '=SUM(A1)       12',
    '["a",3]        11',
    '',
  ]);
  expect(csv.stdout).toBe("key,value\n'=SUM(A1),12\n");
});

test('a large state is printed whole, and a reader may stop early', async () => {
  const words = Array.from({ length: 30_000 }, (_, i) => `word${i}`);
  const w = workspace({ 'in.txt': `${words.join('\n')}\n` });
  await w.ok(...runOf('words'));
  const rows = await w.rows('query', 'counts', '--state', 's.db');
  expect(rows.map(({ key }) => key)).toEqual(words.sort());

  const shell = (rest: string) =>
    spawnSync(
      'sh',
      ['-c', `{ "$0" "$1" query counts --state s.db; echo $? >&2; } ${rest}`, process.execPath, bin],
      {
        cwd: w.cwd,
        encoding: 'utf8',
      },
    );
  expect(shell('| head -1')).toMatchObject({ stdout: '{"key":"word0","value":1}\n', stderr: '0\n' });
  if (existsSync('/dev/full')) expect(shell('> /dev/full').stderr).toMatch(/Cannot write the output.*\n1\n$/);
});

test('status and checkpoints tell how far the only pipeline in state/ has come', async () => {
  const w = workspace({ 'in.txt': 'a\nb\nc\n' });
  await w.fails(1, /no \.db file in state\/.*--state/, 'status');
  await w.fails(1, /gone\.db/, 'status', '--state', 'gone.db');
  expect(existsSync(w.path('gone.db'))).toBe(false);

  const startMs = Date.now();
  await w.ok('run', program('words'), '--arg', 'input=in.txt', '--batch-size', '2');
  const [status, table, checkpoints] = await Promise.all([
    w.ok('status'),
    w.ok('status', '--format', 'table'),
    w.rows('checkpoints'),
  ]);
  expect(parseJsonl(status.stdout)).toMatchObject([
    { pipeline: 'words', txid: 2, rows: 3, deadLetters: 0, states: [{ name: 'counts' }] },
  ]);
  expect(table.stdout).toMatch(/^txid +2$[^]*^text +in\.txt +3$/m);
  expect(checkpoints).toMatchObject([
    { txid: 2, rows: 1, watermark: null, positions: [{ source: 'text', partition: 'in.txt', rows: 3 }] },
    { txid: 1, rows: 2 },
  ]);
  expect(checkpoints[0].time).toBeGreaterThan(startMs);

  copyFileSync(w.path('state/words.db'), w.path('state/other one.db'));
  await w.fails(2, /--state 'state\/other one\.db'\n +--state state\/words\.db/, 'checkpoints');
});
