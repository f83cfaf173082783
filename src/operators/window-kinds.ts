import { DAY_MS, type Duration, formatDuration } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import { calendarSpans, floorTo, type Span } from './calendar.ts';
import { checkCount, checkDuration, checkOptions } from './checks.ts';

/** A window in time, made by `tumbling`, `sliding` or `session`. */
export interface TimeWindow {
  readonly '~window': 'time';
}

/** A window over a number of rows, made by `tumblingCount` or `slidingCount`. */
export interface CountWindow {
  readonly '~window': 'count';
}

export interface FixedSpec {
  readonly type: 'fixed';
  readonly label: string;
  /** Every window that holds the time. */
  spans(time: number): Span[];
  /** The same for times that have the same windows. */
  pane(time: number): number;
}

export interface SessionSpec {
  readonly type: 'session';
  readonly label: string;
  readonly gapMs: number;
}

export interface CountSpec {
  readonly type: 'count';
  readonly label: string;
  readonly size: number;
  readonly slide: number;
}

export type WindowSpec = FixedSpec | SessionSpec | CountSpec;

const SPEC = Symbol.for('leister.window');

/** A row is added to each window that holds it. */
const OVERLAP_MAX = 100_000;

function wrap<W>(spec: WindowSpec): W {
  return Object.freeze({ [SPEC]: spec }) as W;
}

export function specOf(kind: unknown): WindowSpec {
  return (
    (kind as { [SPEC]?: WindowSpec } | null | undefined)?.[SPEC] ??
    refuse(
      'BAD_PLAN',
      `window got ${preview(kind, 80)}. Give tumbling(size), sliding(size, slide), session(gap), ` +
        `tumblingCount(n) or slidingCount(n, slide).`,
    )
  );
}

function checkSlide(size: number, slide: number, label: string): void {
  if (slide > size) {
    refuse(
      'BAD_PLAN',
      `${label} slides further than its size, so some rows would be in no window. The size comes first.`,
    );
  }
  if (size / slide > OVERLAP_MAX) {
    refuse('BAD_PLAN', `${label} would add each row to over ${OVERLAP_MAX} windows. Use a longer slide.`);
  }
}

function checkNoMore(extra: readonly unknown[], usage: string): void {
  if (extra[0] !== undefined)
    refuse('BAD_PLAN', `${usage} takes nothing more, but also got ${preview(extra[0], 80)}.`);
}

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

function epochWindows(sizeMs: number, slideMs: number): TimeWindow {
  const [size, slide] = [formatDuration(sizeMs), formatDuration(slideMs)];
  const label = sizeMs === slideMs ? `tumbling(${size})` : `sliding(${size}, ${slide})`;
  checkSlide(sizeMs, slideMs, label);
  const paneMs = gcd(sizeMs, slideMs);
  return wrap({
    type: 'fixed',
    label,
    pane: (time) => floorTo(time, paneMs),
    spans(time) {
      const spans: Span[] = [];
      for (let start = floorTo(time, slideMs); start + sizeMs > time; start -= slideMs) {
        spans.push([start, start + sizeMs]);
      }
      return spans;
    },
  });
}

/**
 * Windows `[start, end)` that follow one another, aligned to the epoch. `'day'`, `'week'` (from Monday) and
 * `'month'` follow the calendar of `zone` (default UTC) with its daylight saving. With a `zone`, a duration must
 * divide a day, and windows are aligned to local midnight.
 */
export function tumbling(size: Duration, options: { zone?: string } = {}): TimeWindow {
  checkOptions(options, ['zone'], 'tumbling');
  const named = size === 'day' || size === 'week' || size === 'month';
  const length = named ? size : checkDuration(size, 'The size of tumbling', 1);
  if (typeof length === 'number') {
    if (options.zone === undefined) return epochWindows(length, length);
    if (DAY_MS % length !== 0) {
      refuse(
        'BAD_PLAN',
        `tumbling(${preview(size)}) with a zone must divide a day. Otherwise use 'week', 'month' or no zone.`,
      );
    }
  }
  const unit = length === DAY_MS ? 'day' : length;
  const zone = options.zone === undefined ? 'UTC' : options.zone;
  const spanOf = calendarSpans(unit, zone);
  return wrap({
    type: 'fixed',
    label: `tumbling(${typeof unit === 'number' ? formatDuration(unit) : unit} in ${zone})`,
    pane: (time) => spanOf(time)[0],
    spans: (time) => [spanOf(time)],
  });
}

/** Windows `[start, start + size)` that start at every multiple of `slide` since the epoch. */
export function sliding(size: Duration, slide: Duration, ...nothing: []): TimeWindow {
  checkNoMore(nothing, 'sliding(size, slide)');
  return epochWindows(
    checkDuration(size, 'The size of sliding', 1),
    checkDuration(slide, 'The slide of sliding', 1),
  );
}

/** A key's rows that are less than `gap` apart share a window, which ends `gap` after the last of them. */
export function session(gap: Duration, ...nothing: []): TimeWindow {
  checkNoMore(nothing, 'session(gap)');
  const gapMs = checkDuration(gap, 'The gap of session', 1);
  return wrap({ type: 'session', label: `session(${formatDuration(gapMs)})`, gapMs });
}

/** Fires for every `n` rows of a key, in arrival order. Fewer than `n` stay open, even through a drain. */
export function tumblingCount(n: number, ...nothing: []): CountWindow {
  checkNoMore(nothing, 'tumblingCount(n)');
  return slidingCount(checkCount(n, 'The size of tumblingCount'), n);
}

/** Fires at every `slide` rows of a key, over its last `n` rows, or as many as it has had. */
export function slidingCount(n: number, slide: number, ...nothing: []): CountWindow {
  checkNoMore(nothing, 'slidingCount(n, slide)');
  checkCount(n, 'The size of slidingCount');
  checkCount(slide, 'The slide of slidingCount');
  const label = n === slide ? `tumblingCount(${n})` : `slidingCount(${n}, ${slide})`;
  checkSlide(n, slide, label);
  return wrap({ type: 'count', label, size: n, slide });
}
