// Finds the files that a path or glob names.
import { type BigIntStats, existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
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

export interface Scan {
  /** In order of name. */
  readonly paths: string[];
  /** Those in which a new file could match. */
  readonly folders: string[];
}

export function scan(pattern: string): Scan {
  if (!isGlob(pattern)) {
    const entry = entryAt(pattern);
    if (!entry || entry.stats.isFile()) return { paths: [pattern], folders: [] };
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
  const folders = [folder];
  const noting = ((path: string, options: { withFileTypes: true }) => {
    folders.push(resolve(path));
    return readdirSync(path, options);
  }) as typeof readdirSync;
  const paths = globSync(glob, { cwd: folder, expandDirectories: false, fs: { readdirSync: noting } })
    .map((name) => ({ name, order: sortKey(name) }))
    .sort((a, b) => compare(a.order, b.order) || compare(a.name, b.name))
    .map(({ name }) => join(folder, name));
  return { paths, folders };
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
