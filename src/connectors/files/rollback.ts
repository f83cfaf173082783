// A file can go back to content that was read at its path before another version took its place.
import type { SourceContext } from '../../contracts/source.ts';
import { type Cursor, homeOf } from './cursor.ts';
import type { Found } from './found.ts';
import { type Ledger, partsOf } from './ledger.ts';
import type { Matching } from './match.ts';
import { shown } from './paths.ts';

/** A header and the title above it end within this many lines. */
const HEADER_LINES_MAX = 100;

interface Circumstances {
  readonly context: SourceContext;
  /** Whether the last version read is what counts, as in a lookup table. */
  readonly rereads: boolean;
  readonly ledger: Ledger;
  /** Whether the files are one partition, so that their turns compare. */
  readonly single: boolean;
}

/** Tells of each file that is rolled back. Gives those to read anew, which it takes from their old cursors. */
export async function resolveRollbacks(
  matching: Matching,
  { context, rereads, ledger, single }: Circumstances,
): Promise<Set<Found>> {
  const anew = new Set<Found>();
  for (const file of [...matching.fresh]) {
    const cursor = matching.cursorOf.get(file);
    if (!cursor) continue;
    const versions = [...ledger.at(file.path)];
    const isReplaced = (old: Cursor): boolean => versions.some((other) => isLater(other, old, single));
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
    matching.part(file);
    anew.add(file);
    if (hadRows) {
      context.notice(`${name} has gone back to what it held before it was replaced, so it is read again.`);
    }
  }
  return anew;
}

function isLater(a: Cursor, b: Cursor, single: boolean): boolean {
  if (single && a.path === b.path && a.turn && b.turn) return a.turn > b.turn;
  const [one, other] = [partsOf(a.key), partsOf(b.key)];
  return one.name === other.name && one.number > other.number;
}

/** A file that was read again fits its old cursor as well as its new one, and must go on from the new. */
async function moveToLatest(
  file: Found,
  versions: readonly Cursor[],
  isReplaced: (cursor: Cursor) => boolean,
  matching: Matching,
): Promise<boolean> {
  for (const latest of versions) {
    if ((await file.likeness(latest)) !== 'same' || isReplaced(latest)) continue;
    const old = matching.cursorOf.get(file)!;
    // A backup beside the file has the same content, and may have been given the cursor.
    const holder = matching.fileOf.get(latest);
    if (holder?.inode === latest.inode) continue;
    if (holder) matching.part(holder);
    matching.pair(file, latest);
    if (holder && (await holder.likeness(old)) === 'same') matching.pair(holder, old);
    return true;
  }
  return false;
}
