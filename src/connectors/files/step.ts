// Turns the bytes of one block into rows.
import { isUtf8 } from 'node:buffer';
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { SourceContext } from '../../contracts/source.ts';
import type { Bytes } from './content.ts';
import type { Cursor, Pending } from './cursor.ts';
import type { Again, Format, Parsed, Rejected } from './format.ts';
import { excerpt, QUIET_MS, RECORD_BYTES_MAX } from './limits.ts';
import { textsIn } from './row-text.ts';
import * as text from './text.ts';

export interface Reading<T, L> {
  readonly format: Format<T, L>;
  readonly encoding: text.Encoding | undefined;
  readonly pattern: string;
  readonly file: Pending<L>;
  readonly name: string;
  readonly content: Bytes;
  readonly cursor: Cursor<L> | undefined;
  readonly limit: number;
  readonly scratch: Buffer;
  readonly context: SourceContext;
  /** More is sure to follow the end of the bytes, so nothing is decided for want of it. */
  readonly isComing?: boolean;
  readonly again?: Again;
}

/** What is in memory of the file, from the first byte that is neither consumed nor a BOM. */
export interface View {
  readonly bytes: Buffer;
  readonly encoding: text.Encoding | undefined;
  readonly atEnd: boolean;
  readonly atLimit: boolean;
  /** Zeros follow, where more may yet be written. */
  readonly atZeros: boolean;
}

export interface Step<T, L> extends Omit<Parsed<T, L>, 'whole'> {
  readonly length: number;
  readonly midLine?: Cursor['midLine'];
  readonly trailer?: Cursor['trailer'];
  /** The text of each record, where those are not lines. */
  readonly texts?: readonly string[];
}

export const nothing = <T, L>(
  length = 0,
  midLine?: Cursor['midLine'],
  rejected: Rejected[] = [],
): Step<T, L> => ({
  rows: [],
  numbers: 0,
  rejected,
  lines: 0,
  length,
  midLine,
});

export async function takeStep<T, L>(reading: Reading<T, L>, view: View): Promise<Step<T, L>> {
  return stepOver(reading, view) ?? (await cut(reading, view)) ?? (await parse(reading, view));
}

/** Deals with bytes that do not start a line, but are the rest of one. */
function stepOver<T, L>(reading: Reading<T, L>, view: View): Step<T, L> | undefined {
  const { cursor } = reading;
  const { bytes, encoding } = view;
  if (!cursor?.midLine) return undefined;
  const ended = text.wholeLinesLength(bytes, encoding) > 0;
  const units = bytes.length - (bytes.length % text.unitBytes(encoding));
  const length = ended ? text.linesLength(bytes, 1, encoding) : units;
  if (cursor.midLine === 'skipped') return nothing(length, ended ? undefined : 'skipped');
  if (length === 0 || !(ended || view.atLimit || (view.atEnd && isFinal(reading, view))))
    return nothing(0, 'taken');
  const rest = text.splitLines(text.decodeText(bytes.subarray(0, length), encoding).text)[0];
  if (!rest) return nothing(length);
  const cause =
    'This continues a last line that had no line end when it was read, and was taken as complete. ' +
    `Use ${option({ follow: true })} for a file that is written in parts of lines.`;
  const isCut = !ended && view.atLimit;
  const letter = { line: cursor.lines, cause, text: text.repaired(isCut ? excerpt(rest) : rest) };
  return nothing(length, ended ? undefined : isCut ? 'skipped' : 'taken', [letter]);
}

function isClosed({ file, content }: Reading<unknown, unknown>): boolean {
  return content.inflater ? content.inflater.ending === 'complete' : file.closed;
}

/** Whether the end of the file ends its last line. */
function isFinal(reading: Reading<unknown, unknown>, view: View): boolean {
  return isClosed(reading) || (!reading.context.follow && !reading.content.inflater && !view.atZeros);
}

const isExhausted = ({ isComing }: Reading<unknown, unknown>, { atEnd, atLimit }: View): boolean =>
  atLimit || (atEnd && !isComing);

/** Takes records that are not lines, if the format finds that the file has such. */
async function cut<T, L>(reading: Reading<T, L>, view: View): Promise<Step<T, L> | undefined> {
  const { format, cursor, context, name, limit } = reading;
  if (!format.cut) return undefined;
  const { bytes, encoding, atEnd, atLimit } = view;
  const piece = {
    bytes,
    encoding,
    name,
    atLimit,
    lines: cursor?.lines ?? 0,
    exhausted: isExhausted(reading, view),
    final: atEnd && isFinal(reading, view),
    closed: atEnd && isClosed(reading),
    again: reading.again,
    notice: (message: string) => context.notice(message),
  };
  const taken = await format.cut(piece, cursor?.layout, limit);
  if (!taken) return undefined;
  if (!encoding && !isUtf8(bytes.subarray(0, taken.length))) noticeGuess(reading);
  return taken.isEnd && atEnd ? { ...taken, trailer: bytes.length - taken.length } : taken;
}

function noticeGuess({ context, name }: Reading<unknown, unknown>): void {
  context.notice(
    `${name} has lines that are not UTF-8; they are read as Windows-1252. ` +
      'If that is wrong, set the `encoding` option.',
  );
}

async function parse<T, L>(reading: Reading<T, L>, view: View): Promise<Step<T, L>> {
  const { format, cursor, context, name, content } = reading;
  const { bytes, encoding, atEnd, atLimit } = view;
  const firstLine = (cursor?.lines ?? 0) + 1;
  const final = atEnd && isFinal(reading, view);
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
    atEnd &&
    !reading.isComing &&
    wholeLength === bytes.length &&
    Date.now() - Number(content.stats.mtimeMs) > QUIET_MS;
  const chunk = Object.assign(decoded, {
    name,
    firstLine,
    exhausted: isExhausted(reading, view),
    linesFinal: final || atLimit || quiet,
    closed: atEnd && isClosed(reading),
    again: reading.again,
    emptied:
      firstLine === 1 ? { hasZeros: cursor !== undefined, layout: reading.file.former?.layout } : undefined,
    notice: (message: string) => context.notice(message),
  });
  const parsed = await format.parse(chunk, cursor?.layout, reading.limit);
  const length = parsed.whole
    ? block.length
    : (parsed.length ?? text.linesLength(block, parsed.lines, encoding));
  if (decoded.guessed && text.decodeText(block.subarray(0, length)).guessed) noticeGuess(reading);
  const textOf = textsIn(chunk, parsed.textOf);
  return { ...parsed, textOf, length, midLine: length > wholeLength ? 'taken' : undefined };
}

export function reportWaiting(
  reading: Reading<unknown, unknown>,
  { bytes }: View,
  step: Step<unknown, unknown>,
): void {
  const { content, context, cursor, name } = reading;
  if (content.inflater?.ending === 'cut') {
    const what = `${name} ends in the middle of its gzip data`;
    if (!context.follow) refuse('INPUT_UNREADABLE', `${what}. Run again when the file is complete.`);
    context.notice(`${what}. The rest is read when it arrives.`);
  } else if (step.texts) {
    // The format has said what it waits for.
  } else if (bytes.length > 0 && !context.follow && !cursor) {
    context.notice(`${name} has no complete row yet, so it waits for more.`);
  } else if (bytes.length > 0 && !context.follow && cursor) {
    context.notice(
      `${name}:${cursor.lines + 1} is incomplete and has no line end, so it has not been read. ` +
        'It waits for its rest; if none will come, end the file with a line break.',
    );
  }
}
