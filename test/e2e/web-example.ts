import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { root } from '../support/files.ts';

/** Starts a copy of the web example, with its state under `cwd`. A view's id decides its page. */
export async function serveExample(cwd: string) {
  const password = 'a-password-for-this-test';
  const child = spawn(process.execPath, [join(root, 'docs/examples/http-server.mjs')], {
    cwd,
    env: { ...process.env, PORT: '0', ADMIN_PASSWORD: password },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  const [line] = await once(createInterface(child.stdout), 'line');
  const url: string = line.match(/http:\S+/)[0];
  return {
    child,
    exited,
    url,
    password,
    post: async (id) => (await fetch(`${url}/views?page=p${id % 3}&id=${id}`, { method: 'POST' })).status,
    get: async (page) => (await (await fetch(`${url}/views?page=${page}`)).json()).views,
  };
}
