import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { jsonlFile } from '../support/files.ts';
import { expectSame, program, randomText, runOf, tally, wordsOf, workspace } from './workspace.ts';

test('a savepoint taken under load and restored elsewhere ends as the uninterrupted run does', async () => {
  const text = randomText(40_000);
  const here = workspace({ 'in.txt': text });
  const run = here.launch(...runOf('words', '--batch-size', '1', '--workers', '2'));
  await until(() => here.txid());
  const [{ txid }] = await here.rows('savepoint', 'backups/one.db', '--state', 's.db');
  await until(async () => (await here.txid()) > txid);
  run.child.kill('SIGTERM');
  expect((await run.exited).code).toBe(0);

  const saved = readFileSync(here.path('backups/one.db'));
  const there = workspace({ 'in.txt': text });
  there.write('one.db', saved);
  const [summary] = await there.rows(...runOf('words', '--from', 'one.db', '--workers', '3'));
  expect(summary).toMatchObject({ fromTxid: txid, rows: 40_000 - txid });
  expectSame(await there.values(), tally(wordsOf(text)));
  expect(readFileSync(there.path('one.db')).equals(saved)).toBe(true);
});

test('neither a savepoint nor a restore replaces anything unasked', async () => {
  const w = workspace({ 'in.txt': 'a\n', 'notes.txt': 'mine' });
  await w.ok(...runOf('words'));
  await w.ok('savepoint', 'one.db', '--state', 's.db');
  await w.fails(1, /notes\.txt.*exists/, 'savepoint', 'notes.txt', '--state', 's.db');
  expect(readFileSync(w.path('notes.txt'), 'utf8')).toBe('mine');

  w.append('in.txt', 'b\n');
  await w.ok(...runOf('words'));
  await w.fails(1, /--overwrite/, ...runOf('words', '--from', 'one.db'));
  await w.fails(1, /notes\.txt/, ...runOf('words', '--from', 'notes.txt', '--overwrite'));
  expect(await w.values()).toEqual(tally(['a', 'b']));

  const [summary] = await w.rows(...runOf('words', '--from', 'one.db', '--overwrite'));
  expect(summary).toMatchObject({ fromTxid: 1, rows: 1 });
  expect(await w.values()).toEqual(tally(['a', 'b']));
});

test('changed code is refused old state, until the state is reset', async () => {
  const w = workspace({ 'in.txt': '{"n":2}\n{"n":4}\n' });
  await w.ok(...runOf('totals', '--arg', 'version=count'));
  const before = await w.head();
  w.append('in.txt', '{"n":9}\n');
  const changed = runOf('totals', '--arg', 'version=mean');
  await w.fails(1, /"total".*count.*mean[^]*--reset total/, ...changed);
  await w.fails(2, /"totl".*names are: rows, total/, ...changed, '--reset', 'totl');
  expect(await w.head()).toMatchObject({ txid: before.txid, rows: 2 });
  expect((await w.values('total')).get('all')).toBe(2);

  await w.ok(...changed, '--reset', 'total');
  expect((await w.values('total')).get('all')).toBe(9);
  await w.ok(...changed, '--reset', 'total', '--reset', 'rows');
  expect((await w.values('total')).get('all')).toBe(5);
});

test('a window of another size is refused', async () => {
  const w = workspace({ 'in.txt': '{"t":1}\n' });
  const run = runOf('windows', '--arg', 'output=out.jsonl');
  await w.ok(...run);
  w.append('in.txt', '{"t":30}\n');
  await w.fails(1, /"tens".*tumbling\(10ms\).*tumbling\(20ms\)/, ...run, '--arg', 'size=20ms');
  expect(await w.head()).toMatchObject({ rows: 1 });
});

test('a new name starts empty and an unused one is kept, and both are reported', async () => {
  const w = workspace({ 'in.txt': '{"n":2}\n' });
  await w.ok(...runOf('totals'));
  w.append('in.txt', '{"n":5}\n');
  const { stderr } = await w.ok(...runOf('totals', '--arg', 'name=renamed'));
  expect(stderr).toMatch(/"renamed".*empty/);
  expect(stderr).toMatch(/"total".*kept/);
  expect((await w.values('renamed')).get('all')).toBe(5);
  expect((await w.values('total')).get('all')).toBe(2);
  await w.fails(1, /totals.*words/, 'run', program('words'), '--arg', 'input=in.txt', '--state', 's.db');
});

test('going back to a savepoint repeats no row in an output file that has moved on', async () => {
  const w = workspace({ 'in.txt': 'a\n' });
  const run = runOf('words', '--arg', 'output=out.jsonl');
  await w.ok(...run);
  await w.ok('savepoint', 'one.db', '--state', 's.db');
  w.append('in.txt', 'b\nc\n');
  await w.ok(...run);
  w.append('in.txt', 'd\n');
  await w.ok(...run, '--from', 'one.db', '--overwrite', '--batch-size', '1');
  expect(jsonlFile(w.path('out.jsonl'))).toEqual(['a', 'b', 'c', 'd']);
});
