import { cpSync } from 'node:fs';
import { relative } from 'node:path';
import { root } from '../support/files.ts';
import { run } from './runtimes.ts';

/** A git repository of the project as it stands, uncommitted changes included, with nothing installed or built. */
export async function copyCheckout(folder: string) {
  const leftOut = /^(\.git|node_modules|dist|state\/(?!README).*)$/;
  cpSync(root, folder, { recursive: true, filter: (path) => !leftOut.test(relative(root, path)) });
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'Copy']]) {
    await run('git', args, { cwd: folder });
  }
}
