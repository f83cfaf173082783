import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { launch, leister, until } from '../../support/cli.ts';
import { root, tempDir } from '../../support/files.ts';

const example = (name) => join(root, 'docs/examples', name);

test('the reliable word count counts each word once, despite replays', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [example('reliable-word-count.mjs')]);
  expect(stdout).toBe('the 6\nand 3\ncow 2\nmoon 2\nseven 2\n5 sentences acked, 2 replayed\n');
});

test('leister run runs the example with several streams until Ctrl-C', async () => {
  const { child, output, exited } = launch(['run', example('order-streams.ts'), '--workers', '2'], {
    cwd: tempDir(),
  });
  const lines = ['invalid: north -5', 'large: south 98000', 'total: north 5700', 'total: south 98300'];
  await until(() => child.exitCode !== null || lines.every((line) => output.stdout.includes(line)));
  child.kill('SIGINT');
  const { code, stdout, stderr } = await exited;
  expect(stderr).toContain('orders: 5 emitted, 5 acked, 0 failed');
  expect(stdout.split('\n')).toEqual(expect.arrayContaining(lines));
  expect(code).toBe(0);
});

test('leister run reads storm.yaml, and exits with the cause when a worker keeps failing', async () => {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'storm.yaml'), 'topology.worker.max.restarts: 0\nwhy: out of tea\n');
  const source = `import { TopologyBuilder } from 'leister/core';
    const builder = new TopologyBuilder();
    builder.setSpout('kettle', () => ({ open({ config }) { throw new Error(config.why); }, nextTuple() {} }));
    export default builder.createTopology();`;
  writeFileSync(join(cwd, 'tea.mjs'), source);
  const { code, stderr } = await leister(['run', 'tea.mjs'], { cwd });
  expect(stderr.match(/"kettle" \(task 1\) threw: out of tea, at .*tea.mjs:3/g)).toHaveLength(1);
  expect(code).toBe(1);
});

test('every example exports what leister run needs, but for the script behind npm start', () => {
  const lacking = readdirSync(example(''), { recursive: true, encoding: 'utf8' })
    .filter((name) => /(?<!\.test)\.m?[jt]s$/.test(name))
    .filter((name) => !/^export default /m.test(readFileSync(example(name), 'utf8')));
  expect(lacking).toEqual(['top-words.mjs']);
});
