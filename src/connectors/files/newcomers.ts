// A file that no cursor claims is usually new. These are the cases in which reading it would count rows twice.
import { refuse } from '../../base/errors.ts';
import type { SourceContext } from '../../contracts/source.ts';
import type { Cursor } from './cursor.ts';
import { type Found, Unsteady } from './found.ts';
import { groupBy, homeOf, type Matching } from './match.ts';
import { shown } from './paths.ts';
import { entryAt, originalsOf } from './scan.ts';

/** How long after making its copy a rotation may take to truncate the original. */
const COPYING_MS = 60_000;
/** How long a file that is being written again from its start may pause. */
const REWRITING_MS = 2000;

interface Circumstances {
  readonly context: SourceContext;
  readonly edited?: 'stop' | 'reread';
  readonly rotatedOf: (cursor: Cursor) => readonly Found[];
}

/** The unclaimed files that are to be read from their start. */
export async function admit(
  files: readonly Found[],
  matching: Matching,
  circumstances: Circumstances,
): Promise<Set<Found>> {
  const { context } = circumstances;
  reportMoves(matching, circumstances);
  const admitted = new Set<Found>();
  const unclaimed = files.filter((file) => !matching.cursorOf.has(file));
  if (unclaimed.length === 0) return admitted;
  const byPath = new Map(files.map((file) => [file.path, file]));
  const lostAt = groupBy(matching.lost, homeOf);
  for (const file of unclaimed) {
    const original = await originalOf(file, byPath, matching);
    if (original) {
      // A follower sees this at every rotation, and reads the copy by itself if it lasts.
      if (context.follow) continue;
      context.notice(`${shown(file.path)} is not read while it is a copy of ${shown(original.path)}.`);
    } else if (await isShorterCopy(file, lostAt)) {
      context.notice(`${shown(file.path)} is a copy of lines that were read before, so it is not read.`);
    } else if (await mayReplace(file, lostAt.get(file.path) ?? [], circumstances)) {
      admitted.add(file);
    }
  }
  return admitted;
}

/** The file that this one duplicates, midway through compression or a rotation by copy and truncate. */
async function originalOf(
  file: Found,
  byPath: ReadonlyMap<string, Found>,
  matching: Matching,
): Promise<Found | undefined> {
  for (const path of [...originalsOf(file.path), `${file.path}.gz`]) {
    const other = byPath.get(path);
    if (!other) continue;
    // A log that was renamed is older than the one that took its name; a copy is younger.
    const { ctimeMs, birthtimeNs } = file.stats;
    const isCopy = Date.now() - Number(ctimeMs) < COPYING_MS && birthtimeNs >= other.stats.birthtimeNs;
    const suspect =
      path === `${file.path}.gz` ? matching.cursorOf.has(other) : `${path}.gz` === file.path || isCopy;
    if (!suspect || file.size === 0) continue;
    const head = await file.head();
    if (head.equals((await other.head()).subarray(0, head.length))) return other;
  }
  return undefined;
}

/** Lines written between the copy and the truncation may have been read, though the copy lacks them. */
async function isShorterCopy(file: Found, lostAt: ReadonlyMap<string, Cursor[]>): Promise<boolean> {
  for (const cursor of originalsOf(file.path).flatMap((path) => lostAt.get(path) ?? [])) {
    if (!hasLongHeader(cursor) && (await file.likeness(cursor)) === 'shorter') return true;
  }
  return false;
}

/** Files with such a header start with the same KiB without being related. */
const hasLongHeader = (cursor: Cursor): boolean =>
  ((cursor.layout as { headerChars?: number } | undefined)?.headerChars ?? 0) > 400;

async function mayReplace(
  file: Found,
  earlier: readonly Cursor[],
  { context, edited }: Circumstances,
): Promise<boolean> {
  const name = shown(file.path);
  const cursor = edited === 'reread' ? undefined : await editedFrom(file, earlier);
  if (cursor) {
    if (context.follow && Math.abs(file.ageMs) < REWRITING_MS) return false;
    if (!file.isAsIn(entryAt(file.path))) throw new Unsteady(`${name} keeps being rewritten.`);
    refuse(
      'INPUT_EDITED',
      `${name} still holds rows that were read, but has been edited, cut or saved in another form within the ` +
        `${cursor.lines} lines already read, so reading it again would count rows twice. Put those lines back, ` +
        `or count anew with --reset ${context.name} and a --reset for each state that it feeds. ` +
        "To read such a file from its start anyway, give the source the option { edited: 'reread' }.",
    );
  }
  if (earlier.length > 0 && file.size > 0) {
    context.notice(
      `${name} was truncated or replaced, so it is read from its start as a new file. ` +
        'Any rows that were also in the old file count again.',
    );
  }
  return true;
}

/** The cursor of which this file is evidently an edited version. */
async function editedFrom(file: Found, earlier: readonly Cursor[]): Promise<Cursor | undefined> {
  for (const cursor of earlier) {
    if (!hasLongHeader(cursor) && (await file.likeness(cursor)) !== 'other') return cursor;
  }
  // A log that was rotated away is not edited by its successor, whatever lines they share.
  return file.repeated(earlier.filter(({ path }) => path === file.path));
}

function reportMoves({ cursorOf }: Matching, { context, rotatedOf }: Circumstances): void {
  for (const [file, cursor] of cursorOf) {
    if (file.path === cursor.path) continue;
    const home = homeOf(cursor);
    if (file.inode !== cursor.inode && !originalsOf(file.path).includes(home)) {
      context.notice(
        `${shown(file.path)} starts with what was read from ${shown(cursor.path)}, so it is taken to be that ` +
          `file and read from line ${cursor.lines + 1}.`,
      );
    }
    const missed = rotatedOf(cursor).find(
      (other) =>
        !cursorOf.has(other) &&
        other.stats.mtimeNs > file.stats.mtimeNs &&
        other.path !== `${file.path}.gz` &&
        originalsOf(other.path).includes(home),
    );
    if (missed) {
      context.notice(
        `${shown(missed.path)} was rotated away before any of it was read. ` +
          `To read rotated files too, give the glob "${shown(home)}*".`,
      );
    }
  }
}
