import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineSource, pipeline } from 'leister';
import { expect, test } from 'vitest';
import { planOf } from '../../src/pipeline/planner.ts';
import { sampleSources } from '../../src/testing/sample.ts';
import { sink } from './simulator/support.ts';
import { leister } from '../support/cli.ts';
import { parseJsonl, tempDir } from '../support/files.ts';

function project(step: string, input = '{"n":1}\n{bad\n{"n":2}\n{"n":3}\n') {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'in.jsonl'), input);
  writeFileSync(
    join(cwd, 'job.mjs'),
    `import { pipeline, readJsonl, writeJsonl } from 'leister';
     export default pipeline('job', (p) => {
       let seen = 0;
       p.source('in', readJsonl(p.arg('input'))).map(${step}).sink('out', writeJsonl(p.arg('output')));
     });`,
  );
  return { cwd, verify: (...args: string[]) => leister(['verify', 'job.mjs', ...args], { cwd }) };
}

const input = ['--arg', 'input=in.jsonl'];

test('passes a sound pipeline, lists the faults that struck, and writes no file', async () => {
  const { cwd, verify } = project('(row) => row.n');
  const { code, stdout, stderr } = await verify(...input, '--runs', '10', '--seed', '3');
  expect(code, stderr).toBe(0);
  expect(stderr).toContain('Sampled 3 rows of "in", leaving out 1 that could not be read.');
  expect(stderr).toContain('--arg output was not given');
  const struck = parseJsonl(stdout).reduce((sum, row) => sum + row.struck, 0);
  expect(struck).toBeGreaterThan(0);
  expect(stderr).toContain(`"job" passed: 10 runs with ${struck} faults`);
  expect(readdirSync(cwd).sort()).toEqual(['in.jsonl', 'job.mjs']);
});

test('compares a sink of changes in every run', async () => {
  const { verify } = project(
    "(row) => row.n).groupBy((n) => n % 2).table('top', { version: (n) => n }).changes(",
  );
  const { code, stderr } = await verify(...input, '--runs', '5', '--seed', '3');
  expect(code, stderr).toBe(0);
  expect(stderr).not.toContain('depends on');
});

test('names a result that it could not compare, and says so if that is all', async () => {
  const none = '(row) => row.n).filter(() => false';
  const { code, stderr } = await project(none).verify(...input, '--runs', '3', '--seed', '3');
  expect(code).toBe(0);
  expect(stderr).toMatch(/Nothing of "job" was compared[^]*"out" was not compared: it was empty/);
  expect(stderr).toContain('but for what was not compared');
});

test('tells the story of a failure, and exits with 1', async () => {
  const { code, stdout, stderr } = await project('() => ++seen').verify(...input, '--seed', '3');
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/Smallest input[^]*State kept outside the store[^]*leister verify with --seed 3/);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test.each([
  ['a missing argument', [], 2, 'Give it with --arg input='],
  ['a missing file', ['--arg', 'input=none.jsonl'], 1, 'none.jsonl'],
  ['an empty input', input, 1, 'nothing was verified'],
])('does not pass with %s', async (_, args, exit, message) => {
  const { code, stderr } = await project('(row) => row', '').verify(...args);
  expect(stderr).toContain(message);
  expect(code).toBe(exit);
});

test('a sample is bounded and shared among partitions, and the source is told of no commit', async () => {
  const calls: string[] = [];
  const endless = defineSource<string, number>({
    partitions: () => ['a', 'b'],
    read: (partition, position = 0) => ({ rows: [`${partition}${position}`], position: position + 1 }),
    committed: () => void calls.push('committed'),
    close: () => void calls.push('close'),
  });
  const plan = planOf(pipeline('endless', (p) => p.source('in', endless).sink('out', sink())));
  const [sample] = await sampleSources(plan, 5, () => {});
  expect(Object.fromEntries(sample!.partitions)).toEqual({ a: ['a0', 'a1', 'a2'], b: ['b0', 'b1'] });
  expect(calls).toEqual(['close']);
});
