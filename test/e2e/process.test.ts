import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { bin, until } from '../support/cli.ts';
import { workspace } from './workspace.ts';

const app = (step: string, before = '') => `import { count, pipeline, readLines } from 'leister';
  ${before}
  export default pipeline('app', (p) => {
    p.source('text', readLines('in.txt')).${step}.groupBy((line) => line).persistentAggregate('counts', count());
  });`;
const run = ['run', 'app.mjs', '--state', 's.db'];

test.each(['1', '2'])(
  'on %s workers a run exits despite an open timer, with all its output',
  async (workers) => {
    const lines = Array.from({ length: 2000 }, (_, i) => `${i} ${'x'.repeat(500)}\n`).join('');
    const w = workspace({
      'in.txt': lines,
      'app.mjs': app('peek((line) => console.log(line))', 'setInterval(() => {}, 1000);'),
    });
    const { child, output, exited } = w.launch(...run, '--workers', workers);
    // A reader that is slower than the run.
    child.stdout!.pause();
    await until(() => output.stderr.includes('read 2,000 rows'));
    child.stdout!.resume();
    const { code, stdout } = await exited;
    expect(code).toBe(0);
    expect(stdout.length).toBe(lines.length);
  },
);

test('a second signal ends a run whose batch is stuck, and nothing of that batch counts', async () => {
  const stuck = `mapAsync(() => new Promise(() => console.log('stuck')), { concurrency: 1 })`;
  const w = workspace({ 'in.txt': 'a\n', 'app.mjs': app(stuck) });
  const { child, output, exited } = w.launch(...run);
  await until(() => output.stdout);
  child.kill('SIGINT');
  await until(() => output.stderr.includes('Stopping'));
  // Signals that follow the first too closely are taken for its echo.
  await until(async () => !child.kill('SIGINT') || (await sleep(100, false)));
  expect((await exited).signal).toBe('SIGINT');
  expect(await w.head()).toMatchObject({ txid: 0 });
});

test('a module that waits for ever is an error, not a silent exit', async () => {
  const w = workspace({ 'app.mjs': 'await new Promise(() => {});' });
  await w.fails(1, /promise that nothing can settle/, ...run);
});

test.skipIf(process.platform !== 'linux' || spawnSync('script', ['--version']).error)(
  'progress shows on a terminal only, and makes way for other output',
  async () => {
    const slow = `mapAsync((line) => new Promise((done) => setTimeout(() => done(console.log('saw', line) ?? line), 250)), { concurrency: 1 })`;
    const w = workspace({ 'in.txt': 'a\nb\n', 'app.mjs': app(slow) });
    const { stdout } = spawnSync(
      'script',
      ['-qec', '"$NODE" "$BIN" run app.mjs --batch-size 1', '/dev/null'],
      {
        cwd: w.cwd,
        env: { ...process.env, TERM: 'xterm', NODE: process.execPath, BIN: bin },
        encoding: 'utf8',
      },
    );
    expect(stdout).toMatch(/█+░+ +50% {2}1 row {2}\d+ rows\/s {2}txid 1/);
    // The bar is erased, and the cursor is back in the first column.
    expect(stdout).toContain('\x1b[2K\x1b[Gsaw b\r\n');
    expect(stdout).toContain('app: read 2 rows');

    w.write('in.txt', 'a\n');
    expect((await w.ok(...run)).stderr).toMatch(/^app: read 1 row in [\d.]+ s\. s\.db is at txid 1\.\n$/);
  },
);

test('a topology runs until it is stopped, with typed settings, and refuses the options of pipelines', async () => {
  const w = workspace({
    'app.mjs': `import { TopologyBuilder } from 'leister/core';
      const builder = new TopologyBuilder();
      builder.setSpout('one', () => ({
        outputs: { default: ['n'] },
        open(context, collector) { collector.emit({ n: context.config.first + 1 }, { messageId: 1 }); },
        nextTuple() {},
      }));
      builder.setBasicBolt('print', () => ({ execute: (tuple) => console.log(tuple.values.n) })).shuffleGrouping('one');
      export default builder.createTopology();`,
  });
  await w.fails(2, /--batch-size is for pipelines/, 'run', 'app.mjs', '--batch-size', '5');
  const { child, output, exited } = w.launch('run', 'app.mjs', '--conf', 'first=41');
  await until(() => output.stdout || child.exitCode !== null);
  child.kill('SIGTERM');
  expect(await exited).toMatchObject({ code: 0, stdout: '42\n', stderr: expect.stringContaining('1 acked') });
});
