import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newDiskFolder, range, rowsIn, stagedIn, textsIn } from '../../connectors/lake/support.ts';
import { workspace } from '../../e2e/workspace.ts';
import { bin, until } from '../../support/cli.ts';
import { jsonl, parseJsonl } from '../../support/files.ts';
import { slowSuite } from './slow-suite.ts';
import { targetSuite } from './target-suite.ts';

targetSuite('a disk', newDiskFolder);
slowSuite(newDiskFolder);

function copying(rows: unknown[], options = '') {
  const folder = newDiskFolder();
  const w = workspace({
    'in.jsonl': jsonl(rows),
    'copy.mjs': `import { pipeline, readJsonl, writeFiles } from 'leister';
      export default pipeline('copy', (p) => {
        p.source('in', readJsonl('in.jsonl')).sink('out', writeFiles(${JSON.stringify(folder.url)}, { format: 'jsonl', ${options} }));
      });`,
  });
  return { folder, w };
}

test.for(['SIGINT', 'SIGTERM'] as const)('%s finishes the files', async (signal) => {
  const { folder, w } = copying([1, 2]);
  const { child, exited } = w.launch('run', 'copy.mjs', '--follow');
  await until(async () => (await stagedIn(folder)).length > 0);
  child.kill(signal);
  expect((await exited).code).toBe(0);
  expect(await rowsIn(folder)).toEqual([1, 2]);
});

test('a savepoint of a killed run is restored with each row once', async () => {
  const { folder, w } = copying([1, 2]);
  const { child, exited } = w.launch('run', 'copy.mjs', '--follow');
  await until(async () => (await stagedIn(folder)).length === 1);
  await w.ok('savepoint', 'point.db');
  w.append('in.jsonl', '3\n');
  await until(async () => (await stagedIn(folder)).length === 2);
  child.kill('SIGKILL');
  await exited;
  await w.ok('run', 'copy.mjs', '--from', 'point.db', '--overwrite');
  expect(await rowsIn(folder)).toEqual([1, 2, 3]);
});

test('a program that drops the sink of a killed run warns of the rows that wait', async () => {
  const { folder, w } = copying([1]);
  const { child, exited } = w.launch('run', 'copy.mjs', '--follow');
  await until(async () => (await stagedIn(folder)).length === 1);
  // The second is staged only after the mark of the first is stored.
  w.append('in.jsonl', '2\n');
  await until(async () => (await stagedIn(folder)).length === 2);
  child.kill('SIGKILL');
  await exited;
  w.write('renamed.mjs', readFileSync(w.path('copy.mjs'), 'utf8').replace("sink('out'", "sink('new'"));
  expect((await w.ok('run', 'renamed.mjs')).stderr).toMatch(/WARNING: the sink "out" holds rows/);
  await w.ok('run', 'copy.mjs');
  expect(await rowsIn(folder)).toEqual([1, 2]);
  expect((await w.ok('run', 'renamed.mjs')).stderr).not.toContain('WARNING');
});

test('3,000 partitions take few open files', async () => {
  const { folder, w } = copying(range(9000), 'partitionBy: (n) => ({ k: n % 3000 })');
  const script = 'ulimit -n 100; "$0" "$1" run copy.mjs 2>&1';
  expect(String(execFileSync('sh', ['-c', script, process.execPath, bin], { cwd: w.cwd }))).not.toContain(
    'WARNING',
  );
  expect(readdirSync(folder.url)).toHaveLength(3001);
  const found = (await textsIn(folder)).map(([name, text]) => `${name.split('/')[0]} ${parseJsonl(text)}`);
  expect(found.sort()).toEqual(
    range(3000)
      .map((k) => `k=${k} ${[k, k + 3000, k + 6000]}`)
      .sort(),
  );
});
