// Reads rows of a file that is written once. Its cursor stands at its end from the first, and counts rows as lines.
import { refuse } from '../../base/errors.ts';
import type { BinaryFormat } from './binary-format.ts';
import { type Content, isBeingWritten, versionOf } from './content.ts';
import { type Cursor, hasNews, headPrint, placeOf, PRINT_BYTES, tailPrint } from './cursor.ts';
import type { Block, Halt } from './reader.ts';
import type { Reading } from './step.ts';

type BinaryReading<T> = Omit<Reading<T, never>, 'format' | 'content'> & { readonly content: Content };

export async function readRows<T>(
  format: BinaryFormat<T>,
  { pattern, file, name, content, cursor, limit, context }: BinaryReading<T>,
): Promise<Block<T, never> | Halt> {
  const size = Number(content.stats.size);
  const offset = cursor?.offset ?? size;
  const tail = tailPrint(content.raw(Math.max(0, offset - PRINT_BYTES), Math.min(offset, PRINT_BYTES)));
  if (cursor && tail !== cursor.tail) return 'changed';
  if (size !== offset) {
    refuse(
      'INPUT_EDITED',
      `${name} has grown since it was read, but ${format.name} reads files that are written once. ` +
        'Put the old file back, and the new rows in a file of their own.',
    );
  }
  const place = placeOf(file, pattern, content.stats);
  const prints = { offset, head: cursor?.head ?? headPrint(content.raw(0, PRINT_BYTES)), tail };
  if (cursor && !cursor.rowsLeft) {
    const moved = { ...place, ...prints, lines: cursor.lines, rowsLeft: 0 };
    return hasNews(cursor, moved) ? { rows: [], numbers: 0, rejected: [], cursor: moved } : 'idle';
  }
  const skipped = cursor?.lines ?? 0;
  const got = await format.read(
    {
      name,
      id: `${content.stats.dev}:${file.inode}:${versionOf(content.stats)}:${tail}`,
      size,
      read: (from, length) => content.raw(from, length),
      notice: (message) => context.notice(message),
    },
    skipped,
    limit,
  );
  if (got === 'incomplete') {
    const what = `${name} has no end yet, or is cut short`;
    if (!context.follow) refuse('INPUT_UNREADABLE', `${what}. Run again when the file is complete.`);
    context.notice(`${what}. It is read when its end arrives.`);
    return isBeingWritten(content) ? 'waiting' : 'idle';
  }
  const lines = skipped + got.rows.length + got.rejected.length;
  const next: Cursor<never> = { ...place, ...prints, lines, rowsLeft: got.total - lines };
  return { rows: got.rows, numbers: got.numbers, rejected: got.rejected, cursor: next };
}
