import { expect, test } from 'vitest';
import { runOf, workspace } from './workspace.ts';

const input = { 'in.txt': '{"n":1}\n{bad\nnull\n{"n":2}\n' };
const letters = ['dead-letters', '--state', 's.db'];
const setAside = runOf('totals', '--on-error', 'dead-letter');

test('a row that always fails stops the run, or is set aside, and is counted once when retried', async () => {
  const w = workspace(input);
  await w.fails(1, /in\.txt:3/, ...runOf('totals'));
  expect(await w.head()).toMatchObject({ txid: 0 });

  const { stderr } = await w.ok(...setAside);
  expect(stderr).toMatch(/2 dead letters.*leister dead-letters --state s\.db/);
  expect((await w.values('total')).get('all')).toBe(3);
  const unreadable = { reason: 'unreadable', origin: 'in.txt:2', row: '{bad' };
  expect(await w.rows(...letters)).toMatchObject([
    { id: 1, ...unreadable },
    { id: 2, reason: 'error', origin: 'in.txt:3', cause: expect.stringContaining('null'), row: null },
  ]);

  for (const said of ['Took 1 dead letter back', 'No dead letter could be taken back']) {
    const retry = await w.ok(...runOf('totals', '--arg', 'version=fixed', '--retry-dead-letters'));
    expect(retry.stderr).toContain(said);
    expect((await w.values('total')).get('all')).toBe(103);
  }
  expect(await w.rows(...letters)).toMatchObject([unreadable]);
});

test('a bad JSON line is reported and kept, and the lines around it count', async () => {
  const w = workspace({ 'in.txt': '{"n":1}\n{bad\n{"n":2}\n' });
  expect((await w.ok(...runOf('totals'))).stderr).toContain('1 dead letter (1 unreadable)');
  expect((await w.values('total')).get('all')).toBe(3);
  expect((await w.ok(...runOf('totals'))).stderr).toContain('keeps 1 dead letter from earlier runs');
});

test('dead letters are listed over many pages, and purged by reason, by id or all at once', async () => {
  const w = workspace({ 'in.txt': `{"n":1}\n${'{bad\n'.repeat(1200)}null\nnull\n` });
  await w.ok(...setAside);
  const all = await w.rows(...letters);
  expect(new Set(all.map(({ origin }) => origin)).size).toBe(1202);
  expect(await w.rows(...letters, '--reason', 'error')).toHaveLength(2);

  const upTo = all.filter(({ reason }) => reason === 'unreadable')[999].id;
  const some = ['--reason', 'unreadable', '--up-to', `${upTo}`];
  expect(await w.rows(...letters, '--purge', ...some)).toEqual([{ purged: 1000 }]);
  expect((await w.ok(...letters, '--purge')).stderr).toBe('Purged 202 dead letters.\n');
  expect(await w.rows(...letters)).toEqual([]);
  expect((await w.values('total')).get('all')).toBe(1);
});
