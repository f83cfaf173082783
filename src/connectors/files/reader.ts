// Reads one block of one file, and moves its cursor past what was consumed.
import { refuse } from '../../base/errors.ts';
import type { SourceContext } from '../../contracts/source.ts';
import { type Content, versionOf } from './content.ts';
import { type Cursor, headPrint, type Pending, PRINT_BYTES, tailPrint } from './cursor.ts';
import type { Format, Parsed, Rejected } from './format.ts';
import { BLOCK_BYTES, excerpt, RECORD_BYTES_MAX } from './limits.ts';
import { openingAfter } from './opening.ts';
import * as text from './text.ts';

export const SCRATCH_BYTES: number = BLOCK_BYTES + PRINT_BYTES;
/** When following, a quote that is still open at a line end after this long without a write is a stray one. */
const QUIET_MS = 10_000;
const HOLE = Buffer.alloc(8);

interface Reading<T, L> {
  readonly format: Format<T, L>;
  readonly encoding: text.Encoding | undefined;
  readonly pattern: string;
  readonly file: Pending<L>;
  readonly name: string;
  readonly content: Content;
  readonly cursor: Cursor<L> | undefined;
  readonly limit: number;
  readonly scratch: Buffer;
  readonly context: SourceContext;
}

export interface Block<T, L> extends Pick<Parsed<T, L>, 'rows' | 'numbers' | 'rejected'> {
  readonly cursor: Cursor<L>;
}

/** What is in memory of the file, from the first byte that is neither consumed nor a BOM. */
interface View {
  readonly bytes: Buffer;
  readonly encoding: text.Encoding | undefined;
  readonly atEnd: boolean;
  readonly atLimit: boolean;
}

interface Step<T, L> extends Omit<Parsed<T, L>, 'whole'> {
  readonly length: number;
  readonly midLine?: Cursor['midLine'];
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
    const view = { bytes: window.subarray(back + skip), encoding, atEnd, atLimit };
    const step = stepOver<T, L>(reading, view) ?? (await parse(reading, view));
    if (step.length === 0 && !atEnd && !atLimit) continue;
    if (step.length === 0) reportWaiting(reading, view);
    const end = step.length === 0 ? back : back + skip + step.length;
    const finished = atEnd && back + skip + step.length === window.length;
    const next = advance(reading, step, window.subarray(0, end), back, encoding, finished);
    if (step.length === 0 && !hasNews(cursor, next)) return 'idle';
    const hasRows = step.lines > 0 && step.rows.length + step.rejected.length > 0;
    const opening = hasRows
      ? openingAfter(cursor, view.bytes.subarray(0, step.length), encoding)
      : cursor?.opening;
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

const nothing = <T, L>(length = 0, midLine?: Cursor['midLine'], rejected: Rejected[] = []): Step<T, L> => ({
  rows: [],
  numbers: 0,
  rejected,
  lines: 0,
  length,
  midLine,
});

/** Deals with bytes that do not start a line: the rest of one, or a hole. */
function stepOver<T, L>(reading: Reading<T, L>, view: View): Step<T, L> | undefined {
  const { cursor, context, name } = reading;
  const { bytes, encoding } = view;
  if (!cursor?.midLine) {
    if (cursor?.lines || bytes[0] !== 0) return undefined;
    if (!cursor && !bytes.subarray(0, HOLE.length).equals(HOLE)) return undefined;
    // A writer that does not append keeps its offset when its file is truncated, and zeros fill the gap.
    context.notice(`${name} starts with zero bytes, as truncation under a writer leaves. They are skipped.`);
    const length = bytes.findIndex((byte) => byte !== 0);
    return nothing(length < 0 ? bytes.length : length);
  }
  const ended = text.wholeLinesLength(bytes, encoding) > 0;
  const units = bytes.length - (bytes.length % text.unitBytes(encoding));
  const length = ended ? text.linesLength(bytes, 1, encoding) : units;
  if (cursor.midLine === 'skipped') return nothing(length, ended ? undefined : 'skipped');
  if (length === 0 || !(ended || view.atLimit || (view.atEnd && isFinal(reading))))
    return nothing(0, 'taken');
  const rest = text.splitLines(text.decodeText(bytes.subarray(0, length), encoding).text)[0];
  if (!rest) return nothing(length);
  const cause =
    'This continues a last line that had no line end when it was read, and was taken as complete. ' +
    'Use --follow for a file that is written in parts of lines.';
  const cut = !ended && view.atLimit;
  const letter = { line: cursor.lines, cause, text: text.repaired(cut ? excerpt(rest) : rest) };
  return nothing(length, ended ? undefined : cut ? 'skipped' : 'taken', [letter]);
}

function isClosed({ file, content }: Reading<unknown, unknown>): boolean {
  return content.inflater ? content.inflater.ending === 'complete' : file.closed;
}

/** Whether the end of the file ends its last line. */
function isFinal(reading: Reading<unknown, unknown>): boolean {
  return isClosed(reading) || (!reading.context.follow && !reading.content.inflater);
}

async function parse<T, L>(reading: Reading<T, L>, view: View): Promise<Step<T, L>> {
  const { format, cursor, context, name, content } = reading;
  const { bytes, encoding, atEnd, atLimit } = view;
  const firstLine = (cursor?.lines ?? 0) + 1;
  const final = atEnd && isFinal(reading);
  const wholeLength = text.wholeLinesLength(bytes, encoding);
  const block = final ? bytes : bytes.subarray(0, wholeLength);
  if (block.length === 0) {
    if (!atLimit) return nothing();
    const start = text.repaired(text.decodeText(bytes.subarray(0, 32 * 1024), encoding).text);
    if (firstLine === 1) format.checkOverlong?.(start, name);
    const cause = `The line is longer than the limit of ${RECORD_BYTES_MAX / 2 ** 20} MiB.`;
    const length = bytes.length - (bytes.length % text.unitBytes(encoding));
    return { ...nothing(length, 'skipped', [{ line: firstLine, cause, text: excerpt(start) }]), lines: 1 };
  }
  const decoded = new text.LazyText(block, encoding);
  const quiet =
    atEnd && wholeLength === bytes.length && Date.now() - Number(content.stats.mtimeMs) > QUIET_MS;
  const chunk = Object.assign(decoded, {
    name,
    firstLine,
    exhausted: atEnd || atLimit,
    linesFinal: final || atLimit || quiet,
    closed: atEnd && isClosed(reading),
    notice: (message: string) => context.notice(message),
  });
  const parsed = await format.parse(chunk, cursor?.layout, reading.limit);
  const length = parsed.whole
    ? block.length
    : (parsed.length ?? text.linesLength(block, parsed.lines, encoding));
  if (decoded.guessed && text.decodeText(block.subarray(0, length)).guessed) {
    context.notice(
      `${name} has lines that are not UTF-8; they are read as Windows-1252. ` +
        'If that is wrong, set the `encoding` option.',
    );
  }
  return { ...parsed, length, midLine: length > wholeLength ? 'taken' : undefined };
}

function reportWaiting(reading: Reading<unknown, unknown>, { bytes }: View): void {
  const { content, context, cursor, name } = reading;
  if (content.inflater?.ending === 'cut') {
    const what = `${name} ends in the middle of its gzip data`;
    if (!context.follow) refuse('INPUT_UNREADABLE', `${what}. Run again when the file is complete.`);
    context.notice(`${what}. The rest is read when it arrives.`);
  } else if (bytes.length > 0 && !context.follow && !cursor) {
    context.notice(`${name} has no complete row yet, so it waits for more.`);
  } else if (bytes.length > 0 && !context.follow && cursor) {
    context.notice(
      `${name}:${cursor.lines + 1} is incomplete and has no line end, so it has not been read. ` +
        'It waits for its rest; if none will come, end the file with a line break.',
    );
  }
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
    old.gzip?.version !== next.gzip?.version ||
    old.gzip?.done !== next.gzip?.done
  );
}
