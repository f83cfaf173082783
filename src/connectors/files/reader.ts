// Reads one block of one file, and moves its cursor past what was consumed.
import { refuse } from '../../base/errors.ts';
import { versionOf } from './content.ts';
import { type Cursor, headPrint, PRINT_BYTES, tailPrint } from './cursor.ts';
import type { Parsed } from './format.ts';
import { BLOCK_BYTES, RECORD_BYTES_MAX } from './limits.ts';
import { openingAfter } from './opening.ts';
import { nothing, type Reading, reportWaiting, type Step, takeStep, type View } from './step.ts';
import * as text from './text.ts';

export const SCRATCH_BYTES: number = BLOCK_BYTES + PRINT_BYTES;
const HOLE = Buffer.alloc(8);

export interface Block<T, L> extends Pick<Parsed<T, L>, 'rows' | 'numbers' | 'rejected'> {
  readonly cursor: Cursor<L>;
}

/** Gives `idle` when there is nothing to consume, and `changed` when the file is no longer the cursor's. */
export async function readBlock<T, L>(reading: Reading<T, L>): Promise<Block<T, L> | 'idle' | 'changed'> {
  const { content, cursor } = reading;
  const offset = cursor?.offset ?? 0;
  const back = Math.min(offset, PRINT_BYTES);
  for (let size = firstSize(reading); ; size = Math.min(size * 4, RECORD_BYTES_MAX + 8)) {
    const window = await content.read(offset - back, back + size, reading.scratch);
    if (cursor && tailPrint(window.subarray(0, back)) !== cursor.tail) return 'changed';
    const { encoding, skip } = cursor ? resume(cursor, window, back) : begin(reading, window);
    const atEnd = window.length < back + size;
    const atLimit = size > RECORD_BYTES_MAX && !atEnd;
    const view = { bytes: window.subarray(back + skip), encoding, atEnd, atLimit, atZeros: false };
    const step = stepOverHole(reading, view) ?? (await takeStep(reading, view));
    if (step.length === 0 && !atEnd && !atLimit) continue;
    if (step.length === 0) reportWaiting(reading, view, step);
    const end = step.length === 0 ? back : back + skip + step.length;
    const finished = atEnd && back + skip + step.length + (step.trailer ?? 0) === window.length;
    const next = advance(reading, step, window.subarray(0, end), back, encoding, finished);
    if (step.length === 0 && !hasNews(cursor, next)) return 'idle';
    const opening = openingAfter(cursor, step, view);
    const { rows, numbers, rejected } = step;
    return { rows, numbers, rejected, cursor: opening ? { ...next, opening } : next };
  }
}

/** Aims a little under `limit` lines, because a block that is consumed whole needs no second look. */
function firstSize({ cursor, limit }: Reading<unknown, unknown>): number {
  if (!cursor || cursor.midLine === 'skipped') return 16 * 1024;
  const lineBytes = cursor.offset / Math.max(cursor.lines, 1);
  return Math.max(256, Math.min(BLOCK_BYTES, Math.floor(lineBytes * limit * 0.9)));
}

function resume(cursor: Cursor, window: Buffer, at: number): { encoding?: text.Encoding; skip: number } {
  const { encoding } = cursor;
  return { encoding, skip: text.splitsCrlf(window, at, encoding) ? text.unitBytes(encoding) : 0 };
}

function begin(
  reading: Reading<unknown, unknown>,
  start: Buffer,
): { encoding?: text.Encoding; skip: number } {
  const kind = text.foreignKind(start);
  if (kind) refuse('INPUT_FORMAT', `Cannot read ${reading.name}: it is ${kind}.`);
  const { encoding, bomBytes } = text.sniff(start, reading.encoding);
  return { encoding, skip: bomBytes };
}

/** A writer that does not append keeps its offset when its file is truncated, and zeros fill the gap. */
function stepOverHole<T, L>(
  { cursor, context, name }: Reading<T, L>,
  { bytes }: View,
): Step<T, L> | undefined {
  if (cursor?.midLine || cursor?.lines || bytes[0] !== 0) return undefined;
  if (!cursor && !bytes.subarray(0, HOLE.length).equals(HOLE)) return undefined;
  context.notice(`${name} starts with zero bytes, as truncation under a writer leaves. They are skipped.`);
  const length = bytes.findIndex((byte) => byte !== 0);
  return nothing(length < 0 ? bytes.length : length);
}

/** `seen` holds `back` bytes from before the old offset, then those just consumed. */
function advance<L>(
  { cursor, file, content, pattern }: Reading<unknown, L>,
  step: Step<unknown, L>,
  seen: Buffer,
  back: number,
  encoding: text.Encoding | undefined,
  finished: boolean,
): Cursor<L> {
  const before = cursor?.offset ?? 0;
  const layout = step.layout ?? cursor?.layout;
  const { inflater } = content;
  // Absent fields are left out, so that a stored position is plain JSON.
  const next: { -readonly [F in keyof Cursor<L>]: Cursor<L>[F] } = {
    key: file.key,
    pattern,
    path: file.path,
    inode: file.inode,
    offset: before + seen.length - back,
    lines: (cursor?.lines ?? 0) + step.lines,
    head: cursor && before >= PRINT_BYTES ? cursor.head : headPrint(seen.subarray(0, PRINT_BYTES)),
    tail: tailPrint(seen.subarray(Math.max(0, seen.length - PRINT_BYTES))),
  };
  if (file.home) next.home = file.home;
  if (encoding) next.encoding = encoding;
  if (step.midLine) next.midLine = step.midLine;
  if (step.trailer) next.trailer = step.trailer;
  if (layout !== undefined) next.layout = layout;
  if (inflater) {
    next.gzip = { version: versionOf(content.stats), done: finished && inflater.ending === 'complete' };
  }
  return next;
}

/** Whether a cursor that has not moved is worth storing again, because its file has. */
function hasNews(old: Cursor | undefined, next: Cursor): boolean {
  if (!old) return false;
  return (
    old.path !== next.path ||
    old.inode !== next.inode ||
    old.pattern !== next.pattern ||
    old.trailer !== next.trailer ||
    old.gzip?.version !== next.gzip?.version ||
    old.gzip?.done !== next.gzip?.done
  );
}
