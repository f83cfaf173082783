// Makes a bare clone runnable: installs the dependencies if they are missing, and builds dist/ if it is stale.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..', '..');
const tsc = join(root, 'node_modules/typescript/bin/tsc');
const stamp = join(root, 'dist/.tsbuildinfo');

function run(command, args, options) {
  // Standard output stays free for the program that follows.
  const { status } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2], ...options });
  if (status !== 0) process.exit(status ?? 1);
}

function stale() {
  if (!existsSync(stamp)) return true;
  const builtMs = statSync(stamp).mtimeMs;
  const src = join(root, 'src');
  return readdirSync(src, { recursive: true }).some((file) => statSync(join(src, file)).mtimeMs > builtMs);
}

if (!process.argv.includes('--installed') && !existsSync(join(root, 'node_modules/.package-lock.json'))) {
  console.error('Installing dependencies. Without a prebuilt binary, SQLite compiles for a few minutes.');
  run('npm', ['ci', '--include=dev'], { shell: process.platform === 'win32' });
}
if (stale()) {
  const started = new Date();
  run(process.execPath, [tsc, '--noCheck', '--incremental', '--tsBuildInfoFile', stamp]);
  utimesSync(stamp, started, started);
  const bin = join(root, 'dist/bin.js');
  if (existsSync(bin)) chmodSync(bin, 0o755);
}
