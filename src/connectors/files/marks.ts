// What a cursor notes so that its file can be read again into the same rows, in the same order.
import type { Cursor } from './cursor.ts';

/** A file with so many marks gets no more for the order of a partition's files, and at the second number none at all. */
export const ORDER_MARKS_MAX = 64;
export const MARKS_MAX = 256;

/** How far a cursor has come: in bytes, or in the rows of a binary file. */
export const reached = (cursor: Cursor | undefined): number =>
  cursor === undefined ? 0 : cursor.rowsLeft === undefined ? cursor.offset : cursor.lines;

interface Read {
  readonly before: Cursor | undefined;
  /** Its partition last read another file. */
  readonly isSwitch: boolean;
  readonly hasRejected: boolean;
  readonly endsOpen: boolean;
}

export function withMarks<L>(
  cursor: Cursor<L>,
  { before, isSwitch, hasRejected, endsOpen }: Read,
): Cursor<L> {
  let marks = before?.marks ?? [];
  const mark = (at: number, most: number): void => {
    if (marks.length < most) marks = [...marks.filter(([other]) => other !== at), [at, cursor.turn ?? 0]];
  };
  // A line that was taken as complete has gone on, and must not be read as one with its rest.
  if (before?.midLine === 'taken' && hasRejected) mark(reached(before), MARKS_MAX);
  else if (isSwitch) mark(reached(before), ORDER_MARKS_MAX);
  if (endsOpen) mark(reached(cursor), MARKS_MAX);
  return marks.length > 0 ? { ...cursor, marks } : cursor;
}
