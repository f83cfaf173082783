// Finds the files that a path or glob names, and the rotated files beside them.
import { type BigIntStats, existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, parse, relative, sep } from 'node:path';
import { globSync } from 'tinyglobby';
import { codeOf, refuse } from '../../base/errors.ts';
import { explain, shown } from './paths.ts';

export interface Entry {
  readonly path: string;
  readonly stats: BigIntStats;
}

/** A name that exists is taken as it is, whatever characters it holds. */
export const isGlob = (pattern: string): boolean =>
  /[*?]|\[.+\]|\{.*(,|\.\.).*\}/.test(pattern) && !existsSync(pattern);

export function entryAt(path: string): Entry | undefined {
  try {
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    return stats && { path, stats };
  } catch (error) {
    throw explain(error, 'read', path);
  }
}

/** The matching files in order of name. A file with two names is given once. */
export function scan(pattern: string): Entry[] {
  if (!isGlob(pattern)) {
    const entry = entryAt(pattern);
    if (!entry || entry.stats.isFile()) return entry ? [entry] : [];
    const what = entry.stats.isDirectory()
      ? `a folder. To read the files in it, give a glob such as "${join(shown(pattern), '*')}"`
      : 'a pipe or a device, from which a run could not resume. Save the data to a file first';
    refuse('INPUT_UNREADABLE', `Cannot read ${shown(pattern)}: it is ${what}.`);
  }
  let folder = dirname(pattern);
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  // The glob library passes over a folder that it may not read.
  namesIn(folder);
  // Parentheses belong to names such as "export (1).csv".
  const glob = relative(folder, pattern)
    .replaceAll(sep, '/')
    .replace(/[()]|^!/g, '\\$&');
  const seen = new Set<string>();
  return globSync(glob, { cwd: folder, expandDirectories: false })
    .map((name) => ({ name, order: sortKey(name) }))
    .sort((a, b) => compare(a.order, b.order) || compare(a.name, b.name))
    .flatMap(({ name }) => {
      const entry = entryAt(join(folder, name));
      if (!entry?.stats.isFile()) return [];
      const id = `${entry.stats.dev}:${entry.stats.ino}`;
      if (entry.stats.ino !== 0n && seen.has(id)) return [];
      seen.add(id);
      return [entry];
    });
}

export const compare = <V>(a: V, b: V): number => (a < b ? -1 : a > b ? 1 : 0);

/** Puts `day-2` before `day-10`, in every locale. */
const sortKey = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(24, '0'));

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw explain(error, 'read', folder);
  }
}

const STAMP = /[._-](\d[\d._T-]*|old)$/;

const unzipped = (path: string): string => path.replace(/\.gz$/, '');

/** The paths that `path` may be a rotated copy of: `app.log` for `app.log.1`, `app.log.2.gz` or `app.log.gz`. */
export function originalsOf(path: string): string[] {
  const plain = unzipped(path);
  return [...withoutStamp(plain), ...(plain === path ? [] : [plain])];
}

/** The same for names that keep their extension, such as `app-2024-03-01.log`. Many other files look so too. */
export function originalsByStemOf(path: string): string[] {
  const { dir, name, ext } = parse(unzipped(path));
  return withoutStamp(join(dir, name)).map((stem) => stem + ext);
}

/** The original's own name may end in digits, so each place where the stamp could start counts. */
function withoutStamp(path: string): string[] {
  const stamp = STAMP.exec(path);
  if (!stamp) return [];
  return [...stamp[0].matchAll(/[._-]/g)].map(({ index }) => path.slice(0, stamp.index + index));
}
