// What a read does about the zeros in its block: wait for them to be filled, or go past them.
import { isBeingWritten } from './content.ts';
import type { Cursor } from './cursor.ts';
import { nothing, type Reading, type Step, takeStep, type View } from './step.ts';
import { unitBytes } from './text.ts';
import { holeIn } from './zeros.ts';

/** How long zeros with data behind them are waited for, in a file that is never left alone. */
const FILLING_MS = 60_000;

export interface Passage<T, L> {
  readonly step: Step<T, L>;
  /** Zeros stop it: `room` at the file's end, or a `gap` that may yet be filled. */
  readonly before?: 'room' | 'gap';
  /** The bytes that were looked at, short of any zeros that stop it. */
  readonly view: View;
  /** The step is over zeros at the start of the file. */
  readonly isLead?: boolean;
  readonly hole?: Cursor['hole'];
}

/** `start` is the view's offset in the file. */
export async function stepPastZeros<T, L>(
  reading: Reading<T, L>,
  view: View,
  start: number,
): Promise<Passage<T, L>> {
  const { content, cursor, context, file, name } = reading;
  const { bytes, atEnd } = view;
  const unit = unitBytes(view.encoding);
  const waited = cursor?.hole && start < cursor.hole.size ? cursor.hole : undefined;
  for (let hole = holeIn(bytes, 0, unit, atEnd); hole; hole = holeIn(bytes, hole.to, unit, atEnd)) {
    const { from, to, startsLine } = hole;
    const short = { ...view, bytes: bytes.subarray(0, from), atEnd: true, atLimit: false, atZeros: true };
    if (to + unit > bytes.length && (atEnd || content.isZerosFrom?.(start + from))) {
      return { step: await takeStep(reading, short), before: 'room', view: short };
    }
    if (from === 0 && !cursor?.lines) {
      // A writer that does not append keeps its offset when its file is truncated, and repeats no header.
      context.notice(
        `${name} starts with zero bytes, as truncation under a writer leaves. They are skipped.`,
      );
      const { layout, encoding = view.encoding } = cursor ? {} : (file.former ?? {});
      return {
        step: { ...nothing(to - (to % unitBytes(encoding))), layout },
        view: { ...view, encoding },
        isLead: true,
      };
    }
    const isOverdue = waited && start + from < waited.size && Date.now() - waited.sinceMs >= FILLING_MS;
    const isLeft = file.closed || !isBeingWritten(content);
    if (content.isZerosFrom && !content.inflater && !isLeft && !isOverdue) {
      const step = await takeStep(reading, short);
      if (step.length > 0) return { step, view: short, hole: waited };
      context.notice(
        `${name} has zero bytes after line ${cursor?.lines ?? 0}, where more may yet be written. What follows them waits.`,
      );
      const isNew = !waited || start + from >= waited.size;
      return {
        step,
        before: 'gap',
        view: short,
        hole: isNew ? { sinceMs: Date.now(), size: Number(content.stats.size) } : waited,
      };
    }
    if (from === 0 && !cursor?.midLine) {
      context.notice(
        `${name} has zero bytes after line ${cursor!.lines}. They are skipped, so any lines that belong there are lost.`,
      );
      return { step: nothing(to), view, hole: waited };
    }
    const step = startsLine && from > 0 ? await takeStep(reading, { ...short, atEnd: false }) : undefined;
    if (step?.length) return { step, view: short, hole: waited };
    context.notice(
      `${name} has zero bytes inside a row. They are read as part of it, and any lines that belong there are lost.`,
    );
  }
  return { step: await takeStep(reading, view), view, hole: waited };
}
