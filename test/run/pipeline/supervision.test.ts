import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { range } from '../../engine/harness.ts';
import { launch, rowsOf, until } from '../../support/cli.ts';
import { jsonlFile, tempDir } from '../../support/files.ts';

const FAULTS = {
  exit: 'process.exit(0)',
  timer: `setTimeout(() => { throw new Error('a bug in a timer'); }); await new Promise(() => {})`,
  loop: 'for (;;);',
  // The test makes this file when no batch has rows.
  idle: `setInterval(() => existsSync('now') && process.exit(0), 5)`,
};
const linesOf = (numbers) => numbers.map((n) => `${n}\n`).join('');
const sumsOf = (count) =>
  range(7).map((key) => ({ key, value: range(count).reduce((sum, n) => sum + (n % 7 === key ? n : 0), 0) }));

/** Sums 0 to 59 on two threads, with a fault at 35. A batch that waited for its timeout would outlast the test. */
function run(fault, { always = false, flags = [] as string[] } = {}) {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'in.txt'), linesOf(range(60)));
  writeFileSync(
    join(cwd, 'sums.mjs'),
    `import { existsSync, writeFileSync } from 'node:fs';
    import { pipeline, readLines, sum, writeJsonl } from 'leister';
    async function parse(line) {
      if (line === '35' && (${always} || !existsSync('struck'))) {
        writeFileSync('struck', '');
        ${FAULTS[fault]};
      }
      return Number(line);
    }
    export default pipeline('sums', (p) => {
      const numbers = p.source('text', readLines('in.txt')).mapAsync(parse, { concurrency: 1 });
      numbers.groupBy((n) => n % 7).persistentAggregate('sums', sum((n) => n));
      numbers.sink('copy', writeJsonl('out.jsonl'));
    });`,
  );
  const args = ['run', 'sums.mjs', '--workers', '2', '--batch-size', '10'];
  const running = launch([...args, '--conf', 'topology.message.timeout.secs=1000', ...flags], { cwd });
  const results = async () => ({
    sums: await rowsOf(['query', 'sums'], { cwd }),
    copy: jsonlFile(join(cwd, 'out.jsonl')),
  });
  return { ...running, cwd, results };
}

test.each([
  ['exit', /exited with code 0/, []],
  ['timer', /a bug in a timer/, []],
  ['loop', /no heartbeat for 2s/, ['--conf', 'topology.worker.timeout.secs=2']],
])('after a fault (%s) a worker is replaced, and each row counts once', async (fault, why, flags) => {
  const { exited, results } = run(fault, { flags });
  const { code, stderr } = await exited;
  expect(stderr).toMatch(why);
  expect(code).toBe(0);
  expect(await results()).toEqual({ sums: sumsOf(60), copy: range(60) });
});

test('a worker that ends while the input is idle is replaced', async () => {
  const { cwd, child, output, exited, results } = run('idle', { flags: ['--follow'] });
  const copied = (count) =>
    until(() => {
      try {
        return jsonlFile(join(cwd, 'out.jsonl')).length >= count;
      } catch {
        return false;
      }
    });
  await copied(60);
  writeFileSync(join(cwd, 'now'), '');
  await until(() => output.stderr.includes('exited with code 0'));
  appendFileSync(join(cwd, 'in.txt'), linesOf(range(70).slice(60)));
  await copied(70);
  child.kill('SIGTERM');
  await exited;
  expect(await results()).toEqual({ sums: sumsOf(70), copy: range(70) });
});

test('a worker that keeps failing stops the run with the cause, and its batch is not committed', async () => {
  const { exited, cwd } = run('exit', { always: true, flags: ['--conf', 'topology.worker.max.restarts=1'] });
  const { code, stderr } = await exited;
  expect(stderr).toMatch(/"sums" stopped, because a worker failed 2 times in a row.*exited with code 0/);
  expect(code).toBe(1);
  const [{ rows }] = await rowsOf(['status'], { cwd });
  expect(rows).toBeLessThanOrEqual(35);
  expect(await rowsOf(['query', 'sums'], { cwd })).toEqual(rows === 0 ? [] : sumsOf(rows));
});
