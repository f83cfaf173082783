// Tells the user what has become of files, where lines may not have been read.
import { basename, dirname, join } from 'node:path';
import type { SourceContext } from '../../contracts/source.ts';
import { type Cursor, hasRows, homeOf, isSealed } from './cursor.ts';
import { isShorterCopy } from './edits.ts';
import type { Elsewhere } from './elsewhere.ts';
import type { Found } from './found.ts';
import type { Ledger } from './ledger.ts';
import type { Matching } from './match.ts';
import { rotatedFrom } from './names.ts';
import { shown } from './paths.ts';

/** A message names this many files. */
const NAMED_MAX = 10;

function named(names: readonly string[]): string {
  const more = names.length - NAMED_MAX;
  return names.slice(0, NAMED_MAX).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

const hasUnread = ({ rowsLeft, gzip, size = 0, offset, trailer = 0 }: Cursor): boolean =>
  gzip ? !gzip.done : Boolean(rowsLeft) || size > offset + trailer;

/** For cursors whose files are nowhere. One that another file has `replaced` has had a notice of that. */
export function reportGone(
  cursors: readonly Cursor[],
  isReplaced: (cursor: Cursor) => boolean,
  context: SourceContext,
): void {
  const places = (all: readonly Cursor[]): string =>
    named(all.map(({ path, lines }) => `${shown(path)} after line ${lines}`));
  const cut = cursors.filter(hasUnread);
  const others = cursors.filter((cursor) => !hasUnread(cursor) && !isSealed(cursor) && !isReplaced(cursor));
  if (cut.length > 0) {
    context.notice(
      `Lines are lost, because their file was deleted, emptied or moved away before they were read: ${places(cut)}.`,
    );
  }
  if (others.length > 0) {
    context.notice(
      `A file is gone or emptied, so any lines that it gained after it was last read are lost: ${places(others)}.`,
    );
  }
}

/** For files that a listing found with content, and that were gone before their first read. */
export function reportUnread(files: readonly Found[], context: SourceContext): void {
  if (files.length === 0) return;
  const names = named(files.map(({ path }) => shown(path)));
  context.notice(
    `A file was deleted, emptied or moved away before any of it was read, so its lines are lost: ${names}.`,
  );
}

/** For an old part of a log, which must not stop the reading of the live one. */
export function reportSkipped({ message }: Error, context: SourceContext): void {
  context.notice(`${message} Until then its unread lines are left out, and the other files are read.`);
}

/** For a file that only its content ties to a cursor. */
export function reportAdopted(file: Found, cursor: Cursor, ledger: Ledger, context: SourceContext): void {
  const isItself = file.isItselfTo(cursor);
  const isRotatedOn = rotatedFrom(cursor.path).some(
    (log) => file.rotatedFrom.includes(log) && ledger.at(log).size > 0,
  );
  if (file.path === cursor.path || isItself || isRotatedOn || file.derivedFrom.includes(homeOf(cursor)))
    return;
  context.notice(
    `${shown(file.path)} starts with what was read from ${shown(cursor.path)}, so it is taken to be that ` +
      `file and read from line ${cursor.lines + 1}.`,
  );
}

interface Knowledge {
  readonly ledger: Ledger;
  readonly matching: Matching;
  readonly elsewhere: Elsewhere;
  /** The files that are being read. */
  readonly read: ReadonlySet<Found>;
}

/** Looks for logs that came and were rotated out of the pattern since the last write that was seen at `home`. */
export async function reportMissed(
  home: string,
  real: string,
  { ledger, matching, elsewhere, read }: Knowledge,
  context: SourceContext,
): Promise<void> {
  const versions = [...ledger.at(home)];
  const seen = [...versions, ...[ledger.blanks.get(home) ?? []].flat()];
  const writtenMs = (cursor: Cursor): number =>
    cursor.modifiedMs ?? matching.fileOf.get(cursor)?.modifiedMs ?? 0;
  const sinceMs = seen.length > 0 ? Math.max(...seen.map(writtenMs)) : ledger.latestMs;
  const isKnown = async (file: Found): Promise<boolean> => {
    for (const cursor of versions.filter(hasRows))
      if ((await file.likeness(cursor)) === 'same' || (await isShorterCopy(file, cursor))) return true;
    return false;
  };
  for (const file of sinceMs > 0 ? elsewhere.kinOf([home, real]) : []) {
    const isDated = /\d|old/.test(basename(file.path));
    if (!isDated || file.modifiedMs < sinceMs || read.has(file) || (await isKnown(file))) continue;
    const isBelow = dirname(file.path) !== dirname(real);
    const glob = shown(join(dirname(real), isBelow ? '**' : '', `${basename(real)}*`));
    context.notice(
      (await file.isOpaque())
        ? `${shown(file.path)} was rotated away in a form that cannot be read, so any of its lines that were not read before are left out.`
        : `${shown(file.path)} was rotated away before any of it was read. To read rotated files too, give a glob such as "${glob}".`,
    );
  }
}
