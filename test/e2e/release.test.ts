import { readdirSync, readFileSync } from 'node:fs';
import { count, pipeline, pushSource, start, sum } from 'leister';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { expectRelease } from './release.ts';
import { program, workspace } from './workspace.ts';

test('a release with renames, a migration and a rebuild is planned, killed, and made once', async () => {
  const w = workspace();
  await expectRelease(w, w.path('s.db'));
});

test('plan makes no state or output, changes none, and works beside a run', async () => {
  const w = workspace({ 'invoices.jsonl': '{"id":1,"customer":"a"}\n' });
  const args = [program('billing'), '--state', 's.db', '--arg', 'release=1'];
  expect(await w.rows('plan', ...args, '--format', 'jsonl')).toMatchObject([
    { txid: 0, checked: ['in', 'out'] },
  ]);
  expect(readdirSync(w.cwd)).toEqual(['invoices.jsonl']);

  const run = w.launch('run', ...args, '--follow');
  await until(() => w.txid());
  await w.fails(1, /would be refused.*the program has no "typo"/, 'plan', ...args, '--rename', 'counts=typo');
  run.child.kill('SIGTERM');
  expect((await run.exited).code).toBe(0);
  const before = readFileSync(w.path('s.db'));
  expect((await w.ok('plan', ...args, '--reset', 'counts')).stdout).toContain('Reset "counts"');
  expect(readFileSync(w.path('s.db')).equals(before)).toBe(true);
});

test('a push that is made during a rebuild resolves after it, and readers see the old values', async () => {
  const state = workspace().path('s.db');
  const release = (factor: number, gate?: Promise<void>) => {
    const source = pushSource<number>({ retain: 'forever' });
    const program = pipeline('job', (p) => {
      const rows = p.source('in', source);
      rows.groupBy(() => 'all').persistentAggregate('rows', count());
      rows
        .mapAsync(async (n) => (await gate, n), { concurrency: 1 })
        .groupBy(() => 'all')
        .persistentAggregate(
          'total',
          sum((n) => factor * n),
        );
    });
    return { source, program };
  };
  const first = release(1);
  const old = await start(first.program, { state, follow: true });
  await first.source.push([1, 2]);
  await old.stop();

  let open!: () => void;
  const { source, program } = release(10, new Promise((resolve) => (open = resolve)));
  const job = await start(program, { state, follow: true, rebuild: ['total'], onNotice() {} });
  const pushed = source.push([4]);
  expect(await job.get('total', 'all')).toBe(3);
  open();
  await pushed;
  expect([await job.get('rows', 'all'), await job.get('total', 'all')]).toEqual([3, 70]);
  await job.stop();
});
