// Programs from Debian's packages.
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

const CACHE = join(tmpdir(), 'leister-servers');
const UPDATED = join(CACHE, 'apt-updated');
const DAY_MS = 86_400_000;

/** Test files run side by side, and a second `apt-get update` fails and does not wait. */
function apt(args, cwd) {
  mkdirSync(CACHE, { recursive: true });
  const flags = ['-qq', '-y', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=300'];
  const run = (...command) =>
    execFileSync('flock', [join(CACHE, 'apt.lock'), 'apt-get', ...flags, ...command], {
      cwd,
      env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
      stdio: ['ignore', 'ignore', 2],
    });
  if (Date.now() - (statSync(UPDATED, { throwIfNoEntry: false })?.mtimeMs ?? 0) > DAY_MS) {
    run('update');
    writeFileSync(UPDATED, '');
  }
  run(...args);
}

export const onPath = (name) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));

export const install = (...packages) => apt(['install', ...packages]);

/** For a program that conda-forge has too. The caller looks for it afterwards. */
export function tryToInstall(name) {
  try {
    if (process.getuid() === 0) install(name);
  } catch (error) {
    console.error(`Debian's ${name} was not installed: ${error.message}`);
  }
}

/**
 * Gives a folder with the packages' files, such as `usr/sbin/pgbouncer`. Installing a server's package would start a
 * system service, so only the shared libraries that it needs are installed.
 */
export function unpack(...packages) {
  const kept = join(CACHE, packages.join('+'));
  if (existsSync(kept)) return kept;
  mkdirSync(CACHE, { recursive: true });
  const folder = mkdtempSync(join(CACHE, 'download-'));
  const dpkg = (...args) => execFileSync('dpkg-deb', args, { cwd: folder, encoding: 'utf8' });
  try {
    apt(['download', ...packages], folder);
    const files = readdirSync(folder);
    const needs = files.flatMap((file) => dpkg('-f', file, 'Depends').trim().split(', '));
    const libraries = needs.filter((need) => /^(lib|zlib)/.test(need) && !/^\S+-perl\b/.test(need));
    if (libraries.length > 0) apt(['satisfy', ...libraries]);
    for (const file of files) dpkg('-x', file, 'root');
    // A server may run as another user.
    chmodSync(join(folder, 'root'), 0o755);
    if (!existsSync(kept)) renameSync(join(folder, 'root'), kept);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  return kept;
}
