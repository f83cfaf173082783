// Turns the files on disk and the stored positions into partitions.
import { dirname, join } from 'node:path';
import { refuse } from '../../base/errors.ts';
import type { ListContext, Partition } from '../../contracts/source.ts';
import type { Cursor, Pending, Position } from './cursor.ts';
import { Found, Unsteady } from './found.ts';
import { groupBy, homeOf, Matching } from './match.ts';
import { admit } from './newcomers.ts';
import { shown } from './paths.ts';
import { partsOf, resolveRollbacks } from './rollback.ts';
import {
  compare,
  type Entry,
  entryAt,
  isGlob,
  namesIn,
  originalsByStemOf,
  originalsOf,
  scan,
} from './scan.ts';

/** The one partition of a plain path or a sequence. It outlives its files, and so does its watermark. */
const SINGLE = 'input';
/** A writer may add to a renamed log until it is told to reopen. */
const HANDOVER_MS = 5000;
const TRIES_MAX = 10;

interface ListingOptions {
  readonly sequence?: 'name' | 'mtime';
  readonly edited?: 'stop' | 'reread';
}

interface Member {
  readonly key: string;
  readonly file: Found;
  readonly cursor: Cursor | undefined;
  /** Set when the file no longer matches the pattern. */
  readonly home?: string;
}

export class Lister {
  readonly #pattern: string;
  readonly #options: ListingOptions;
  #found = new Map<string, Found>();

  constructor(pattern: string, options: ListingOptions) {
    this.#pattern = pattern;
    this.#options = options;
  }

  async list(context: ListContext<Position>): Promise<Partition[]> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#list(context);
      } catch (error) {
        if (!(error instanceof Unsteady) || tries === TRIES_MAX) throw error;
      }
    }
  }

  async #list(context: ListContext<Position>): Promise<Partition[]> {
    const earlier = this.#found;
    const found = (this.#found = new Map<string, Found>());
    const foundOf = (entry: Entry): Found => {
      const known = earlier.get(entry.path);
      const file = known?.isStillValid(entry) ? known : new Found(entry);
      found.set(entry.path, file);
      return file;
    };
    const glob = isGlob(this.#pattern);
    const single = !glob || this.#options.sequence !== undefined;
    const files = scan(this.#pattern).map(foundOf);
    const { cursors, foreign } = storedCursors(context.positions, single);
    const rotatedOf = this.#rotatedFinder(files, foundOf);
    const matching = new Matching(cursors.values());
    await matching.run(files, rotatedOf);
    const anew = await resolveRollbacks(matching, {
      context,
      rereads: context.bootstrap === true || this.#options.edited === 'reread',
      inOrder: context.positions.get(SINGLE)?.files ?? [],
    });
    const others = files.filter((file) => !anew.has(file));
    const admitted = await admit(others, matching, { ...this.#options, context, rotatedOf });

    const listed = new Set(files);
    const members: Member[] = [...matching.cursorOf]
      .filter(([file]) => !listed.has(file))
      .sort(([a], [b]) => compare(a.stats.mtimeNs, b.stats.mtimeNs))
      .map(([file, cursor]) => ({ key: cursor.key, file, cursor, home: homeOf(cursor) }));
    const newKey = keyMaker([SINGLE, ...cursors.keys(), ...context.positions.keys()]);
    for (const file of files) {
      const cursor = matching.cursorOf.get(file);
      if (cursor || admitted.has(file) || anew.has(file))
        members.push({ key: cursor?.key ?? newKey(file), file, cursor });
    }
    if (files.length === 0 && members.length === 0) this.#reportMissing(context, glob, cursors.values());
    if (this.#options.sequence === 'mtime') {
      members.sort((a, b) => compare(a.file.stats.mtimeNs, b.file.stats.mtimeNs));
    }
    if (single) return [{ id: SINGLE, label: shown(this.#pattern), hint: this.#hint(members, foreign) }];
    return members.map((member) => ({
      id: member.key,
      label: shown(member.file.path),
      hint: this.#hint([member], foreign),
    }));
  }

  /** Finds, for a cursor, the files outside the pattern that are named like rotations of its file. */
  #rotatedFinder(files: readonly Found[], foundOf: (entry: Entry) => Found): (cursor: Cursor) => Found[] {
    const folders = new Map<string, Map<string, { path: string }[]>>();
    const rotated = new Map<string, Found | undefined>();
    let listed: Set<string> | undefined;
    const index = (folder: string): Map<string, { path: string }[]> => {
      const paths = (listed ??= new Set(files.map((file) => file.path)));
      const pairs = namesIn(folder)
        .map((name) => join(folder, name))
        .filter((path) => !paths.has(path))
        .flatMap((path) =>
          [...originalsOf(path), ...originalsByStemOf(path)].map((home) => ({ home, path })),
        );
      return groupBy(pairs, ({ home }) => home);
    };
    return (cursor) => {
      if (cursor.pattern !== this.#pattern) return [];
      const home = homeOf(cursor);
      const folder = dirname(home);
      if (!folders.has(folder)) folders.set(folder, index(folder));
      return (folders.get(folder)!.get(home) ?? []).flatMap(({ path }) => {
        if (!rotated.has(path)) {
          const entry = entryAt(path);
          rotated.set(path, entry?.stats.isFile() ? foundOf(entry) : undefined);
        }
        return rotated.get(path) ?? [];
      });
    };
  }

  #hint(members: readonly Member[], foreign: ReadonlySet<Cursor>): Pending[] {
    const last = members.findLastIndex(({ file }) => file.size > 0);
    let bytesAfter = members.reduce((sum, { file }) => sum + file.size, 0);
    let passed = 0;
    // By name, `app.log` comes before its rotations, but it is the one being written.
    const live = new Set(members.flatMap(({ file }) => originalsOf(file.path)));
    return members.flatMap(({ key, file, cursor, home }, i) => {
      const bytesBefore = passed;
      passed += file.size;
      bytesAfter -= file.size;
      if (cursor ? file.isFinishedBy(cursor) && cursor.pattern === this.#pattern : file.size === 0) return [];
      const rotated = home !== undefined || (cursor !== undefined && this.#isRotated(file));
      const closed = rotated ? file.ageMs > HANDOVER_MS : i < last && !live.has(file.path);
      const pending = { key, path: file.path, inode: file.inode, closed, bytesBefore, bytesAfter };
      return { ...pending, ...(home && { home }), ...(cursor && foreign.has(cursor) && { adopted: cursor }) };
    });
  }

  #isRotated(file: Found): boolean {
    return originalsOf(file.path).some((path) => this.#found.has(path));
  }

  #reportMissing(context: ListContext<Position>, glob: boolean, cursors: Iterable<Cursor>): void {
    const name = shown(this.#pattern);
    const what = glob ? `no file matches ${name}` : `${name} does not exist`;
    if (context.follow) return context.notice(`Source "${context.name}" is waiting, because ${what}.`);
    // A folder that is emptied once its files are read is in order.
    if (glob && [...cursors].some((cursor) => cursor.pattern === this.#pattern)) {
      return context.notice(`Source "${context.name}" has nothing to read, because ${what} now.`);
    }
    refuse(
      'INPUT_MISSING',
      `Source "${context.name}" has no input: ${what}. Check the path, or run with --follow to wait for it.`,
    );
  }
}

/** The furthest cursor of each file, and which of those lie in a partition that is not the file's now. */
function storedCursors(
  positions: ReadonlyMap<string, Position>,
  single: boolean,
): { cursors: Map<string, Cursor>; foreign: Set<Cursor> } {
  const cursors = new Map<string, Cursor>();
  const foreign = new Set<Cursor>();
  for (const [id, position] of positions) {
    for (const cursor of position?.files ?? []) {
      const own = id === (single ? SINGLE : cursor.key);
      const rival = cursors.get(cursor.key)?.offset ?? -1;
      if (cursor.offset > rival || (own && cursor.offset === rival)) cursors.set(cursor.key, cursor);
      if (!own) foreign.add(cursor);
    }
  }
  return { cursors, foreign };
}

/** A key is a file's first name, numbered above every earlier file of that name. */
function keyMaker(keys: readonly string[]): (file: Found) => string {
  const taken = new Set(keys);
  let earlier: Map<string, ReturnType<typeof partsOf>[]> | undefined;
  return (file) => {
    const name = shown(file.path);
    earlier ??= groupBy(keys.map(partsOf), (parts) => parts.name);
    let n = (earlier.get(name) ?? []).reduce((most, { number }) => Math.max(most, number), 0);
    let key;
    do key = ++n === 1 ? name : `${name}#${n}`;
    while (taken.has(key));
    taken.add(key);
    return key;
  };
}
