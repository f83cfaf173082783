// Where things lie, and the cache for generated data, compiled classes and installed peers.
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

export const bench = join(import.meta.dirname, '..');
export const root = join(bench, '..', '..');
export const cache = resolve(process.env.LEISTER_BENCH_CACHE || join(tmpdir(), 'leister-bench'));

export function cacheDir(...parts) {
  const dir = join(cache, ...parts);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  return dir;
}

export const filesIn = (dir) =>
  readdirSync(dir)
    .sort()
    .map((name) => join(dir, name));

/** Part of a cached thing's name, so that it is made anew when one of its sources changes. */
export const digestOf = (files) =>
  files
    .reduce((hash, file) => hash.update(readFileSync(file)), createHash('sha256'))
    .digest('hex')
    .slice(0, 8);

/** Lends `use` an empty folder. All programs write to the same file system. */
export async function inWorkDir(use) {
  const dir = mkdtempSync(join(cacheDir('work'), 'run-'));
  const remove = () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  process.on('exit', remove);
  try {
    return await use(dir);
  } finally {
    process.off('exit', remove);
    remove();
  }
}
