// Looks outside the pattern for files that have left it: in the folders where they were, and in those folders' own.
import { type Dirent, fstatSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type Cursor, homeOf } from './cursor.ts';
import { Found, realPathOf } from './found.ts';
import { Groups } from './groups.ts';
import { derivedFrom, rotatedFrom } from './names.ts';
import { entryAt, namesIn } from './scan.ts';
import type { Survey } from './survey.ts';

/** Among more files than this, or in more folders, only those that are named after a lost file are looked at. */
const STRANGERS_MAX = 1000;
const FOLDERS_MAX = 100;
/** A folder below whose own size is larger holds thousands of files, and is too slow to go through for each one. */
const FOLDER_BYTES_MAX = 256 * 1024;

interface Neighbourhood {
  /** By the name that they have, or may have been made from. */
  readonly kin: Groups<string, string>;
  readonly strangers: readonly string[];
}

/** For one listing. */
export class Elsewhere {
  readonly #survey: Survey;
  readonly #around = new Map<string, Neighbourhood>();
  readonly #found = new Map<string, Found | undefined>();
  #listed: Set<string> | undefined;
  #open: Set<string> | undefined;

  constructor(survey: Survey) {
    this.#survey = survey;
  }

  /** The files that are named after the one that is or was at these paths, which may be a cursor's. */
  kinOf(paths: readonly string[], cursor?: Cursor): Found[] {
    const named = paths.flatMap((path) => [...this.#neighbourhood(dirname(path)).kin.get(basename(path))]);
    return this.#filesAt(named, cursor);
  }

  /** All files near where a cursor's was, whatever they are called. */
  near(cursor: Cursor): Found[] {
    return this.#filesAt(
      pathsOf(cursor).flatMap((path) => this.#neighbourhood(dirname(path)).strangers),
      cursor,
    );
  }

  #filesAt(paths: readonly string[], cursor: Cursor | undefined): Found[] {
    return [...new Set(paths)].flatMap((path) => {
      if (!this.#found.has(path)) this.#found.set(path, this.#survey.at(path) ?? foundAt(path));
      const file = this.#found.get(path);
      // A link in the pattern may lead to it.
      this.#listed ??= new Set(this.#survey.files.map(({ id }) => id));
      if (!file || file.size === 0 || this.#listed.has(file.id)) return [];
      // Closing a file drops every lock that the process has on it, so a look into a database would unlock it.
      if (!(this.#open ??= openFiles()).has(file.id)) return file;
      const isItself =
        cursor &&
        file.inode === cursor.inode &&
        (file.rotatedFrom.length > 0 || file.bornMs <= (cursor.modifiedMs ?? 0));
      return isItself ? file : [];
    });
  }

  #neighbourhood(folder: string): Neighbourhood {
    const known = this.#around.get(folder);
    if (known) return known;
    const entries = entriesIn(folder);
    const below = entries.filter(({ entry }) => entry.isDirectory());
    const [own, lower] = [
      entries,
      below.length > FOLDERS_MAX ? [] : below.flatMap(({ path }) => entriesIn(path, FOLDER_BYTES_MAX)),
    ].map((all) =>
      all.flatMap(({ entry, path }) => (entry.isFile() && !this.#survey.matches(path) ? path : [])),
    ) as [string[], string[]];
    const all = [...own, ...lower];
    const kin = new Groups<string, string>();
    for (const path of all)
      for (const name of [basename(path), ...derivedFrom(basename(path))]) kin.add(name, path);
    const strangers = [all, own].find(({ length }) => length <= STRANGERS_MAX) ?? [];
    this.#around.set(folder, { kin, strangers });
    return { kin, strangers };
  }
}

/** The paths by which a cursor's file has been known. A link that has since been turned leads to the same folder. */
export function pathsOf(cursor: Cursor): string[] {
  return [...new Set([homeOf(cursor), cursor.path, cursor.real ?? cursor.path, realPathOf(homeOf(cursor))])];
}

/** Whether a path is named as a rotation names a cursor's file: with a number or a date, in whatever folder. */
export function isRotationOf(path: string, cursor: Cursor): boolean {
  const name = basename(path);
  const originals = [
    ...rotatedFrom(name),
    ...derivedFrom(name).filter((original) => !name.startsWith(original)),
  ];
  const home = homeOf(cursor);
  return [home, realPathOf(home), cursor.real ?? home].some((known) => originals.includes(basename(known)));
}

/** What cannot be looked at is not the user's input, so it is passed over. */
function entriesIn(folder: string, bytesMax = Infinity): { entry: Dirent; path: string }[] {
  try {
    if (statSync(folder).size > bytesMax) return [];
    return readdirSync(folder, { withFileTypes: true }).map((entry) => ({
      entry,
      path: join(folder, entry.name),
    }));
  } catch {
    return [];
  }
}

/** The ids of the files that this process has open. Windows cannot list them, and has no such locks. */
function openFiles(): Set<string> {
  const ids = new Set<string>();
  for (const fd of process.platform === 'win32' ? [] : namesIn('/dev/fd')) {
    try {
      const { dev, ino } = fstatSync(Number(fd), { bigint: true });
      ids.add(`${dev}:${ino}`);
    } catch {
      // It has been closed since, as the listing's own has.
    }
  }
  return ids;
}

function foundAt(path: string): Found | undefined {
  try {
    const entry = entryAt(path);
    return entry && new Found(entry);
  } catch {
    return undefined;
  }
}
