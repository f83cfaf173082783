// Tumbling and sliding windows: an accumulator and a timer for each open window.
import { decode } from '../base/codec.ts';
import { DAY_MS, formatDuration, type Duration } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import { type Operator, type OperatorTask, Phase } from '../contracts/operator.ts';
import { addsUp, type Aggregation, foldOf, isOrdered } from './aggregation.ts';
import { calendarSpans, floorTo, type Span } from './calendar.ts';
import { checkDuration, checkOptions } from './checks.ts';
import { memberPrefix, Members, NO_MEMBERS, wantMembers } from './members.ts';
import { copy, TIME_TEXT_LENGTH, timeAt, timeText } from './subkeys.ts';
import {
  windowShape,
  checkNoMore,
  checkSlide,
  toWindowKind,
  type FixedSpec,
  type TimeWindow,
} from './window-kinds.ts';

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

function epochWindows(sizeMs: number, slideMs: number): TimeWindow {
  const [size, slide] = [formatDuration(sizeMs), formatDuration(slideMs)];
  const label = sizeMs === slideMs ? `tumbling(${size})` : `sliding(${size}, ${slide})`;
  checkSlide(sizeMs, slideMs, label);
  const paneMs = gcd(sizeMs, slideMs);
  return toWindowKind({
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
  return toWindowKind({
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

/** Stored: a window's subkey is `w`, its start, `+` and its length. */
function spanAt(subkey: string): { start: number; end: number } {
  const start = timeAt(subkey, 1);
  return { start, end: start + Number(subkey.slice(TIME_TEXT_LENGTH + 2)) };
}

export function fixedWindowOperator(spec: FixedSpec, aggregation: Aggregation): Operator {
  const { add, result, membersOf } = aggregation;
  let latest = { pane: NaN, windows: [] as [...Span, subkey: string][] };

  /** Neighbouring rows are mostly in one pane, so its subkeys are made once. */
  function windowsAt(time: number): [...Span, subkey: string][] {
    const pane = spec.pane(time);
    if (pane !== latest.pane) {
      const spans = spec.spans(time);
      latest = {
        pane,
        windows: spans.map(([start, end]) => [start, end, `w${timeText(start)}+${end - start}`]),
      };
    }
    return latest.windows;
  }

  const task: OperatorTask = {
    needs(input, needs) {
      for (const [start, , subkey] of windowsAt(input.time)) {
        needs.want(subkey);
        if (membersOf) wantMembers(membersOf(input.value), memberPrefix(start), needs);
      }
    },
    onRow(input, keyed) {
      const windows = windowsAt(input.time);
      for (const [start, end, subkey] of windows) {
        const accumulator = keyed.get(subkey);
        if (accumulator === undefined)
          keyed.setTimer({ clock: 'event', time: end, phase: Phase.At, id: subkey });
        const members = membersOf
          ? new Members(keyed, memberPrefix(start), { lastTime: end - 1 })
          : NO_MEMBERS;
        keyed.set(subkey, add(accumulator, windows.length > 1 ? copy(input.value) : input.value, members));
      }
    },
    needsForTimer(timer, needs) {
      if (timer.phase === Phase.At) needs.want(timer.id);
    },
    onTimer(timer, keyed) {
      if (timer.phase === Phase.At) {
        const { start, end } = spanAt(timer.id);
        keyed.emit({ key: decode(keyed.key), start, end, value: result(keyed.get(timer.id)) }, end - 1);
      }
      keyed.set(timer.id, undefined);
    },
  };
  return {
    shape: windowShape(spec, aggregation),
    timed: true,
    fanOut: spec.spans(0).length,
    isOpen: (time, watermark) => spec.spans(time).every(([, end]) => end > watermark),
    byArrival: isOrdered(aggregation),
    addsUp: addsUp(aggregation),
    clocks: ['event'],
    fold: foldOf(aggregation, spec.pane),
    show: (subkey, value) => (subkey[0] === 'w' ? { value: result(value), ...spanAt(subkey) } : undefined),
    create: () => task,
  };
}
