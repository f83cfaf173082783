// Finds Chromium and promtool, or installs Debian's.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

const cache = join(tmpdir(), 'leister-test-tools');

const onPath = (name: string) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));

function apt(args: string[], cwd?: string) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  for (const command of [['update'], args]) {
    execFileSync('apt-get', ['-qq', '-o', 'DPkg::Lock::Timeout=300', ...command], {
      cwd,
      env,
      stdio: ['ignore', 'ignore', 2],
    });
  }
}

export function findChromium() {
  if (process.env.CHROMIUM) return process.env.CHROMIUM;
  if (!onPath('chromium')) apt(['install', '-y', '--no-install-recommends', 'chromium', 'fonts-dejavu-core']);
  return onPath('chromium')!;
}

/** Installing Debian's package would start a Prometheus server, so the one program is taken out of it. */
export function findPromtool() {
  const kept = onPath('promtool') ?? join(cache, 'promtool');
  if (existsSync(kept)) return kept;
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, 'download-'));
  try {
    apt(['download', 'prometheus'], folder);
    execFileSync('dpkg-deb', ['-x', readdirSync(folder)[0], '.'], { cwd: folder });
    renameSync(join(folder, 'usr/bin/promtool'), kept);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  return kept;
}
