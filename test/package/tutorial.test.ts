// Types the tutorial into one shell, word for word, starting in a clone.
import { spawn } from 'node:child_process';
import { cpSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { blocksOf, fileNameOf, patternOf, stepsOf } from '../docs/manual.ts';
import { until } from '../support/cli.ts';
import { root, tempDir } from '../support/files.ts';
import { copyCheckout } from './checkout.ts';
import { thisNode } from './runtimes.ts';

function openShell(cwd, env) {
  const bash = spawn('bash', [], { cwd, env, detached: true, stdio: ['pipe', 'pipe', 'ignore'] });
  onTestFinished(() => void process.kill(-bash.pid!, 'SIGKILL'));
  const lines = createInterface({ input: bash.stdout })[Symbol.asyncIterator]();
  return async (command: string) => {
    bash.stdin.write(`{ ${command}\n} </dev/null 2>&1; echo "@@exit $?"\n`);
    let printed = '';
    for (;;) {
      const { value: line } = await lines.next();
      if (line.startsWith('@@exit')) return { printed, code: Number(line.slice(7)) };
      // The shell reports the death of a background job whenever it notices.
      if (!/^bash: line \d+: +\d+ (Killed|Terminated)/.test(line)) printed += `${line}\n`;
    }
  };
}

test('the tutorial works word for word', async () => {
  const clone = join(tempDir(), 'leister');
  await copyCheckout(clone);
  // Stands for the install that `npm pack` would begin with, which would compile SQLite again.
  symlinkSync(join(root, 'node_modules'), join(clone, 'node_modules'));
  // Likewise for the build, which the install from git tests.
  cpSync(join(root, 'dist'), join(clone, 'dist'), { recursive: true });
  const type = openShell(clone, (await thisNode()).env());

  const blocks = blocksOf('docs/tutorial.md');
  expect(blocks.flatMap(stepsOf)).not.toEqual([]);
  for (const block of blocks) {
    if (block.language !== 'console') {
      writeFileSync(join((await type('pwd')).printed.trim(), fileNameOf(block)), block.text);
      continue;
    }
    for (const { command, shown } of stepsOf(block)) {
      const pattern = patternOf(shown, { anyNumbers: block.flags.includes('varies') });
      // A reader takes a moment, in which the run in the background gets going.
      if (block.flags.includes('live') && shown.length > 0) {
        await until(async () => pattern.test((await type(command)).printed));
      }
      const { printed, code } = await type(command);
      expect(printed, command).toMatch(pattern);
      expect(code, command).toBe(block.flags.includes('fails') ? 1 : 0);
    }
  }
});
