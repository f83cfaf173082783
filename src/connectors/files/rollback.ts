// A file can go back to content that was read at its path before another version took its place.
import type { SourceContext } from '../../contracts/source.ts';
import type { Cursor } from './cursor.ts';
import type { Found } from './found.ts';
import { groupBy, homeOf, type Matching } from './match.ts';
import { shown } from './paths.ts';

/** A header and the title above it end within this many lines. */
const HEADER_LINES_MAX = 100;

interface Circumstances {
  readonly context: SourceContext;
  /** Whether the last version read is what counts, as in a lookup table. */
  readonly rereads: boolean;
  /** The cursors of a plain path or a sequence, the one read last at the end. */
  readonly inOrder: readonly Cursor[];
}

/** A key is its file's first name, with `#2` and so on for later files of that name. */
export function partsOf(key: string): { name: string; number: number } {
  const [, name = key, number = 1] = /^(.*)#(\d{1,12})$/s.exec(key) ?? [];
  return { name, number: Number(number) };
}

/** Tells of each file that is rolled back. Gives those to read anew, which it takes from their old cursors. */
export async function resolveRollbacks(
  matching: Matching,
  { context, rereads, inOrder }: Circumstances,
): Promise<Set<Found>> {
  const anew = new Set<Found>();
  const versionsAt = groupBy([...matching.lost, ...matching.cursorOf.values()], homeOf);
  const places = new Map(inOrder.map((cursor, place) => [cursor, place]));
  const isLater = (a: Cursor, b: Cursor): boolean => {
    if (a.path === b.path && places.has(a) && places.has(b)) return places.get(a)! > places.get(b)!;
    const [one, other] = [partsOf(a.key), partsOf(b.key)];
    return one.name === other.name && one.number > other.number;
  };
  for (const [file, cursor] of [...matching.cursorOf]) {
    const versions = versionsAt.get(file.path) ?? [];
    const isReplaced = (old: Cursor): boolean => versions.some((other) => isLater(other, old));
    if (versions.length < 2 || homeOf(cursor) !== file.path || !isReplaced(cursor)) continue;
    const name = shown(file.path);
    // A new file starts like an old one that had only a header, and no row of it can count twice.
    const hadRows = cursor.opening !== undefined || cursor.lines > HEADER_LINES_MAX;
    if (hadRows && !rereads) {
      context.notice(
        `${name} has gone back to what it held before it was replaced, so those lines are not read again, ` +
          'and what was read in between still stands. If it is a lookup table, give its source ' +
          "{ bootstrap: true }, or its reader { edited: 'reread' }.",
      );
      continue;
    }
    if (await moveToLatest(file, versions, isReplaced, matching)) continue;
    matching.cursorOf.delete(file);
    matching.lost.add(cursor);
    anew.add(file);
    if (hadRows) {
      context.notice(`${name} has gone back to what it held before it was replaced, so it is read again.`);
    }
  }
  return anew;
}

/** A file that was read again fits its old cursor as well as its new one, and must go on from the new. */
async function moveToLatest(
  file: Found,
  versions: readonly Cursor[],
  isReplaced: (cursor: Cursor) => boolean,
  { cursorOf, lost }: Matching,
): Promise<boolean> {
  for (const latest of versions) {
    if ((await file.likeness(latest)) !== 'same' || isReplaced(latest)) continue;
    const old = cursorOf.get(file)!;
    // A backup beside the file has the same content, and may have been given the cursor.
    const [holder] = [...cursorOf].find(([, held]) => held === latest) ?? [];
    if (holder?.inode === latest.inode) continue;
    if (holder && (await holder.likeness(old)) === 'same') cursorOf.set(holder, old);
    else {
      if (holder) cursorOf.delete(holder);
      lost.add(old);
    }
    lost.delete(latest);
    cursorOf.set(file, latest);
    return true;
  }
  return false;
}
