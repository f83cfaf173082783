// One release with renames, a migration and a rebuild, made by the real command on any store.
import { existsSync, rmSync } from 'node:fs';
import { openState } from 'leister';
import { expect, onTestFinished } from 'vitest';
import { until } from '../support/cli.ts';
import { jsonlFile } from '../support/files.ts';
import { program, type workspace } from './workspace.ts';

const invoices = Array.from({ length: 2100 }, (_, id) => ({ id, customer: `c${id % 700}`, cents: id * 3 }));
const linesOf = (from: number, to: number) =>
  invoices
    .slice(from, to)
    .map((row) => `${JSON.stringify(row)}\n`)
    .join('');
const FLAGS = ['in=invoices', 'out=sent', 'counts=invoiced'].flatMap((pair) => ['--rename', pair]);

export async function expectRelease(w: ReturnType<typeof workspace>, state: string) {
  const args = (release: number) => [program('billing'), '--state', state, '--arg', `release=${release}`];
  const later = [...args(2), ...FLAGS, '--rebuild', 'cents'];
  w.write('invoices.jsonl', linesOf(0, 2000));
  await w.ok('run', ...args(1));
  const saved = openState(state);
  onTestFinished(() => saved.close());

  w.write('invoices.jsonl', linesOf(0, 1000));
  await w.fails(1, /A run would be refused.*invoices\.jsonl/s, 'plan', ...later);
  await w.fails(1, /changed nothing.*invoices\.jsonl/, 'run', ...later);
  w.write('invoices.jsonl', linesOf(0, 2100));
  const { stdout } = await w.ok('plan', ...later);
  for (const line of [
    'Rebuilding "cents" from 2000 rows',
    'Renamed "counts" to "invoiced"',
    'from version 1 to 2',
  ])
    expect(stdout).toContain(line);

  w.write('hold', '');
  const killed = w.launch('run', ...later);
  await until(() => {
    expect(killed.child.exitCode, killed.output.stderr).toBeNull();
    return existsSync(w.path('held'));
  });
  await expect(saved.get('cents', 'c0')).rejects.toMatchObject({ code: 'REBUILDING' });
  killed.child.kill('SIGKILL');
  await killed.exited;
  expect([await saved.get('counts', 'c0'), await saved.get('last', 'c0')]).toEqual([3, 1400]);

  rmSync(w.path('hold'));
  await w.ok('run', ...later, '--workers', '2');
  expect((await w.ok('run', ...later)).stderr).toContain('Skipped the rebuild of "cents"');
  for (const [name, valueOf] of [
    ['invoiced', (own) => own.length],
    ['last', (own) => ({ id: own.at(-1).id })],
    ['cents', (own) => own.reduce((cents, row) => cents + row.cents, 0)],
  ] as const) {
    let keys = 0;
    for await (const { key, value } of saved.entries(name)) {
      expect(value).toEqual(valueOf(invoices.filter(({ customer }) => customer === key)));
      keys++;
    }
    expect(keys).toBe(700);
  }
  expect(jsonlFile(w.path('sent.jsonl'))).toEqual(invoices.map(({ id }) => id));
}
