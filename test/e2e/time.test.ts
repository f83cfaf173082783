import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { jsonlFile } from '../support/files.ts';
import { runOf, workspace } from './workspace.ts';

const events = (...times: number[]) => times.map((t) => `{"t":${t}}\n`).join('');
const run = (...more: string[]) => runOf('windows', '--arg', 'output=out.jsonl', ...more);

test('a run names the partition that holds windows open, query shows them, and --drain closes them', async () => {
  const w = workspace({ 'fast.log': events(1, 25), 'slow.log': events(2) });
  const logs = ['--arg', 'input=*.log'];
  const { stderr } = await w.ok(...run(...logs));
  expect(stderr).toMatch(/2 windows of "tens" are still open: .*00\.002Z, held back by slow\.log[^]*--drain/);
  const windows = [
    { key: 'a', start: 0, end: 10, value: { rows: 2, times: 3 } },
    { key: 'a', start: 20, end: 30, value: { rows: 1, times: 25 } },
  ];
  const query = ['query', 'tens', '--state', 's.db'];
  expect(await w.rows(...query)).toEqual(windows);
  expect((await w.ok(...query, '--format', 'csv')).stdout).toBe(
    'key,start,end,value.rows,value.times\na,0,10,2,3\na,20,30,1,25\n',
  );
  expect((await w.ok(...run(...logs, '--drain'))).stderr).not.toContain('open');
  expect(jsonlFile(w.path('out.jsonl'))).toEqual(windows);
});

test('a run reports the least lag that would have kept its late rows', async () => {
  const w = workspace({ 'in.txt': events(1, 50, 20, 45, 60, 70) });
  const { stderr } = await w.ok(...run());
  expect(stderr).toMatch(/2 of 6 rows were late[^]*a lag of 30ms [^]*in\.txt:3, read after in\.txt:2 /);
  expect(stderr).not.toContain('WARNING');
  const withLag = (lag: string) =>
    w.ok(...run('--arg', `lag=${lag}`, '--arg', `output=${lag}.jsonl`, '--state', lag));
  expect((await withLag('30ms')).stderr).not.toContain('late');
  expect((await withLag('29ms')).stderr).toContain('1 of 6 rows was late');
});

test('input that is newest first gets a loud warning, without waiting for the run to end', async () => {
  const w = workspace({ 'in.txt': events(...Array.from({ length: 200 }, (_, i) => 1000 - i)) });
  const following = w.launch(...run('--follow'));
  await until(() => following.output.stderr.includes('WARNING: MOST ROWS WERE LATE'));
  await until(async () => (await w.head()).rows === 200);
  following.child.kill('SIGINT');
  expect((await following.exited).stderr).toMatch(/Stopped[^]*WARNING.* 199 of 200 rows[^]*newest first/);
});

test('a run tells of rows that wait for the watermark, and --drain releases them', async () => {
  const w = workspace({
    'in.txt': events(1, 50, 51),
    'app.mjs': `import { pipeline, readJsonl, writeJsonl } from 'leister';
      export default pipeline('app', (p) => {
        p.source('events', readJsonl('in.txt')).eventTime((event) => event.t, { lag: 10 })
          .groupBy((event) => event.t).dedupe('once', { ttl: 5 }).sink('out', writeJsonl('out.jsonl'));
      });`,
  });
  expect((await w.ok('run', 'app.mjs')).stderr).toMatch(
    /2 rows of "once" are still waiting: .*00\.041Z, held back by in\.txt[^]*--drain/,
  );
  expect(jsonlFile(w.path('out.jsonl'))).toEqual([{ t: 1 }]);
  expect((await w.ok('run', 'app.mjs', '--drain')).stderr).not.toContain('waiting');
  expect(jsonlFile(w.path('out.jsonl'))).toHaveLength(3);
});
