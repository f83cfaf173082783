// Reads one block of one file, and moves its cursor past what was consumed.
import { crc32 } from 'node:zlib';
import { LeisterError } from '../../base/errors.ts';
import { isBeingWritten, versionOf } from './content.ts';
import { type Cursor, hasNews, headPrint, placeOf, PRINT_BYTES, tailPrint } from './cursor.ts';
import type { Parsed } from './format.ts';
import { stepPastZeros } from './holes.ts';
import { BLOCK_BYTES, RECORD_BYTES_MAX } from './limits.ts';
import { openingAfter } from './opening.ts';
import { whileIn } from './row-text.ts';
import { type Reading, reportWaiting, type Step } from './step.ts';
import * as text from './text.ts';

export const SCRATCH_BYTES: number = BLOCK_BYTES + PRINT_BYTES;

/** A file of a well-known kind that no reader of text can take. */
export class NotText extends LeisterError {}

export interface Block<T, L> extends Pick<
  Parsed<T, L>,
  'rows' | 'numbers' | 'rejected' | 'endsOpen' | 'textOf'
> {
  readonly cursor: Cursor<L>;
}

/**
 * Why nothing was consumed. The file is `idle` until it changes, has `room` that may be filled without a sign, is
 * `waiting` for bytes that come before other rows, or has `changed` and is no longer the cursor's.
 */
export type Halt = 'idle' | 'room' | 'waiting' | 'changed';

/** Zeros at the start are consumed together with what follows, since a cursor of zeros alone would fit any such file. */
export async function readBlock<T, L>(reading: Reading<T, L>): Promise<Block<T, L> | Halt> {
  for (let block = await readOnce(reading); ; block = await readOnce({ ...reading, cursor: block.cursor })) {
    if (typeof block === 'string' || !block.isLead) return block;
  }
}

async function readOnce<T, L>(reading: Reading<T, L>): Promise<(Block<T, L> & { isLead: boolean }) | Halt> {
  const { content, cursor } = reading;
  const offset = cursor?.offset ?? 0;
  const back = Math.min(offset, PRINT_BYTES);
  const whileIntact = whileIn(reading.scratch);
  for (let size = firstSize(reading); ; size = Math.min(size * 4, RECORD_BYTES_MAX + 8)) {
    const window = await content.read(offset - back, back + size, reading.scratch);
    if (cursor && tailPrint(window.subarray(0, back)) !== cursor.tail) return 'changed';
    const { skip, ...start } = cursor ? resume(cursor, window, back) : begin(reading, window);
    const atEnd = window.length < back + size;
    const atLimit = size > RECORD_BYTES_MAX && !atEnd;
    const whole = {
      bytes: window.subarray(back + skip),
      encoding: start.encoding,
      atEnd,
      atLimit,
      atZeros: false,
    };
    const { step, before, view, hole, isLead = false } = await stepPastZeros(reading, whole, offset + skip);
    const { encoding } = view;
    if (step.length === 0 && !view.atEnd && !atLimit) continue;
    if (step.length === 0 && before !== 'gap') reportWaiting(reading, view, step);
    const end = step.length === 0 ? back : back + skip + step.length;
    const finished =
      atEnd &&
      step.length + (step.trailer ?? 0) === view.bytes.length &&
      (before === 'room' || view === whole);
    const next = {
      ...advance(reading, step, window.subarray(0, end), back, encoding, finished),
      ...(hole && { hole }),
    };
    if (step.length === 0 && !(cursor && hasNews(cursor, next))) {
      const isCut = content.inflater?.ending === 'cut' && isBeingWritten(content);
      return before === 'gap' || isCut ? 'waiting' : (before ?? 'idle');
    }
    const opening = openingAfter(cursor, step, view);
    const { rows, numbers, rejected, endsOpen } = step;
    const textOf = whileIntact(step.textOf);
    return {
      rows,
      numbers,
      textOf,
      rejected,
      endsOpen,
      isLead,
      cursor: opening ? { ...next, opening } : next,
    };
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
  if (kind) throw new NotText('INPUT_FORMAT', `Cannot read ${reading.name}: it is ${kind}.`);
  const { encoding, bomBytes } = text.sniff(start, reading.encoding);
  return { encoding, skip: bomBytes };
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
    ...placeOf(file, pattern, content.stats),
    offset: before + seen.length - back,
    lines: (cursor?.lines ?? 0) + step.lines,
    head: cursor && before >= PRINT_BYTES ? cursor.head : headPrint(seen.subarray(0, PRINT_BYTES)),
    tail: tailPrint(seen.subarray(Math.max(0, seen.length - PRINT_BYTES))),
  };
  const sum = cursor ? cursor.sum : 0;
  if (sum !== undefined) next.sum = seen.length > back ? crc32(seen.subarray(back), sum) : sum;
  if (encoding) next.encoding = encoding;
  if (step.midLine) next.midLine = step.midLine;
  if (step.trailer) next.trailer = step.trailer;
  if (layout !== undefined) next.layout = layout;
  if (inflater) {
    next.gzip = { version: versionOf(content.stats), done: finished && inflater.ending === 'complete' };
  }
  return next;
}
