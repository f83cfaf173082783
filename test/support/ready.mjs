// Makes a bare clone runnable: installs the dependencies if they are missing, and builds dist/ if it is stale.
import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..', '..');
const tsc = join(root, 'node_modules/typescript/bin/tsc');
const src = join(root, 'src');
const dist = join(root, 'dist');
const stamp = join(dist, '.tsbuildinfo');
const pathsIn = (folder) => readdirSync(folder, { recursive: true });

function run(command, args, options) {
  // Standard output stays free for the program that follows.
  const { status } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2], ...options });
  if (status !== 0) process.exit(status ?? 1);
}

function stale() {
  if (!existsSync(stamp)) return true;
  const builtMs = statSync(stamp).mtimeMs;
  return ['.', ...pathsIn(src)].some((path) => statSync(join(src, path)).mtimeMs > builtMs);
}

/** The compiler leaves behind what it made of a file that is gone, and `npm pack` would ship it. */
function removeOrphans() {
  for (const path of pathsIn(dist)) {
    const sources = [path, path.replace(/\.(js|d\.ts)$/, '.ts')];
    if (path.startsWith('.') || sources.some((source) => existsSync(join(src, source)))) continue;
    rmSync(join(dist, path), { recursive: true, force: true });
  }
}

if (!process.argv.includes('--installed') && !existsSync(join(root, 'node_modules/.package-lock.json'))) {
  console.error('Installing dependencies. Without a prebuilt binary, SQLite compiles for a few minutes.');
  run('npm', ['ci', '--include=dev'], { shell: process.platform === 'win32' });
}
if (stale()) {
  const started = new Date();
  run(process.execPath, [tsc, '--noCheck', '--incremental', '--tsBuildInfoFile', stamp]);
  // Whatever is not TypeScript, such as the dashboard's HTML, goes as it is.
  cpSync(src, dist, { recursive: true, filter: (path) => !/(\.ts|tsconfig\.json)$/.test(path) });
  removeOrphans();
  await (await import('./page.mjs')).buildPage(root);
  chmodSync(join(dist, 'bin.js'), 0o755);
  utimesSync(stamp, started, started);
}
