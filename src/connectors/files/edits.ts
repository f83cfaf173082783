// How a file stands to what a cursor has read, where it is not simply the same.
import type { Cursor } from './cursor.ts';
import { isRotationOf } from './elsewhere.ts';
import type { Found } from './found.ts';

export async function isShorterCopy(file: Found, cursor: Cursor): Promise<boolean> {
  return !hasLongHeader(cursor) && ((await file.likeness(cursor)) === 'shorter' || file.isOpeningOf(cursor));
}

/** Files with such a header start with the same KiB without being related. */
const hasLongHeader = (cursor: Cursor): boolean =>
  ((cursor.layout as { headerChars?: number } | undefined)?.headerChars ?? 0) > 400;

/** The cursor of which this file is evidently an edited version. */
export async function editedFrom(file: Found, earlier: readonly Cursor[]): Promise<Cursor | undefined> {
  // A log that was rotated away is not edited by its successor, whatever lines they share.
  const stayed = earlier.filter((cursor) => cursor.path === file.path || !isRotationOf(cursor.path, cursor));
  for (const cursor of stayed) {
    if (!hasLongHeader(cursor) && (await file.likeness(cursor)) !== 'other') return cursor;
  }
  return file.repeated(stayed);
}
