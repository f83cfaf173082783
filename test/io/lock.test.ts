import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { tryLock } from '../../src/io/lock.ts';
import { root, tempDir } from '../support/files.ts';

function script(body: string, ...args: string[]) {
  const head = `import { tryLock } from '${pathToFileURL(join(root, 'dist/io/lock.js'))}';`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', head + body, ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}

test('excludes a second taker in the same process, and leaves no file', () => {
  const dir = tempDir();
  const first = tryLock(join(dir, 'lock'))!;
  expect(tryLock(join(dir, 'lock'))).toBeUndefined();
  first.release();
  const second = tryLock(join(dir, 'lock'))!;
  first.release();
  expect(tryLock(join(dir, 'lock'))).toBeUndefined();
  second.release();
  expect(readdirSync(dir)).toEqual([]);
});

test('excludes another process until that is killed', async () => {
  const path = join(tempDir(), 'lock');
  const holder = script(
    'globalThis.lock = tryLock(process.argv[1]); console.log("held"); setInterval(() => {}, 1000);',
    path,
  );
  await once(holder.stdout, 'data');
  expect(tryLock(path)).toBeUndefined();
  holder.kill('SIGKILL');
  await once(holder, 'close');
  const lock = tryLock(path);
  expect(lock).toBeDefined();
  lock!.release();
});

test('processes that take and release it in turn never hold it together', async () => {
  const dir = tempDir();
  // Making the folder fails if another holder has made it.
  const body = `
    import { mkdirSync, rmdirSync } from 'node:fs';
    for (let held = 0; held < 100; ) {
      const lock = tryLock(process.argv[1] + '/lock');
      if (!lock) continue;
      mkdirSync(process.argv[1] + '/inside');
      rmdirSync(process.argv[1] + '/inside');
      lock.release();
      held++;
    }`;
  const codes = await Promise.all([1, 2, 3].map(async () => (await once(script(body, dir), 'close'))[0]));
  expect(codes).toEqual([0, 0, 0]);
});
