import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { launch, until } from '../support/cli.ts';
import { jsonlFile } from '../support/files.ts';
import { workspace } from './workspace.ts';

const JOB = `
import { existsSync, writeFileSync } from 'node:fs';
import { pipeline, readLines, writeJsonl } from 'leister';
function failingOnce(line) {
  if (line !== 'fail' || existsSync('failed')) return line;
  writeFileSync('failed', '');
  throw new Error('once');
}
export default pipeline('copy', (p) => {
  p.source('lines', readLines(p.arg('input'))).map(failingOnce).sink('out', writeJsonl('out.jsonl'));
});`;

test('a pipe is read through pauses, a retry and a kill, and a file may follow it', async () => {
  const { cwd, path, ok } = workspace({ 'job.mjs': JOB, 'in.txt': 'f\n' });
  const start = (...more: string[]) =>
    launch(['run', 'job.mjs', '--arg', 'input=-', ...more], { cwd, stdio: 'pipe' });
  const holds = (line: string) =>
    until(
      () => existsSync(path('out.jsonl')) && readFileSync(path('out.jsonl'), 'utf8').includes(`"${line}"\n`),
    );

  const killed = start('--follow');
  killed.child.stdin!.write('a\nb\nhal');
  await holds('b');
  killed.child.kill('SIGKILL');
  expect((await killed.exited).stderr).toMatch(/standard input, which cannot be read again/);

  const plain = start('--workers', '2');
  plain.child.stdin!.write('c\nfail\nd');
  await holds('fail');
  plain.child.stdin!.end('d\ne');
  expect(await plain.exited).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(
      /stopped before the end of standard input. It committed 2 rows of "lines", up to line 2/,
    ),
  });

  const stopped = start();
  stopped.child.stdin!.write('again\n');
  await holds('again');
  stopped.child.kill('SIGINT');
  expect(await stopped.exited).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/WARNING/) });

  await ok('run', 'job.mjs', '--arg', 'input=in.txt');
  expect(jsonlFile(path('out.jsonl'))).toEqual(['a', 'b', 'c', 'fail', 'dd', 'e', 'again', 'f']);
});
