// Tumbling and sliding windows: an accumulator and a timer for each open window.
import { DAY_MS, formatDuration, type Duration } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import { decodeKey } from '../base/key.ts';
import {
  type Fold,
  type Input,
  type Keyed,
  type Operator,
  type OperatorTask,
  Phase,
} from '../contracts/operator.ts';
import { addsUp, type Aggregation, foldOf, isOrdered } from './aggregation.ts';
import { calendarSpans, floorTo, zoneOf } from './calendar.ts';
import { checkDuration, checkNoMore, checkOptions, checkSyncFunction, notPromise } from './checks.ts';
import { memberPrefix, Members, NO_MEMBERS, wantMembers } from './members.ts';
import { copy, TIME_TEXT_LENGTH, timeAt, timeText } from './subkeys.ts';
import {
  windowShape,
  checkSlide,
  toWindowKind,
  type FixedSpec,
  type Span,
  type Spans,
  type TimeWindow,
} from './window-kinds.ts';
import type { WindowOutput, WindowResult } from './window-output.ts';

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
    overlaps: slideMs < sizeMs,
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
 * divide a day, and windows are aligned to local midnight. A function gives each key a zone of its own.
 */
export function tumbling<K = unknown>(
  size: Duration,
  options: { zone?: string | ((key: K) => string) } = {},
): TimeWindow<K> {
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
  const { zone = 'UTC' } = options;
  const labelIn = (where: string): string =>
    `tumbling(${typeof unit === 'number' ? formatDuration(unit) : unit} in ${where})`;
  const calendarOf = (name: string): Spans => {
    const spanOf = calendarSpans(unit, name);
    return { pane: (time) => spanOf(time)[0], spans: (time) => [spanOf(time)] };
  };
  if (typeof zone !== 'function')
    return toWindowKind({ type: 'fixed', ...calendarOf(zone), label: labelIn(zone) });
  checkSyncFunction(zone, 'The zone of tumbling');
  const calendars = new Map<string, Spans>();
  const zones: FixedSpec['zones'] = {
    of(key) {
      const name = notPromise(zone(key as K), 'The zone of tumbling');
      if (!calendars.has(name)) zoneOf(name, `the key ${preview(key, 80)}`);
      return name;
    },
    spansIn(name) {
      if (!calendars.has(name)) calendars.set(name, calendarOf(name));
      return calendars.get(name)!;
    },
  };
  return toWindowKind({ type: 'fixed', ...calendarOf('UTC'), label: labelIn("each key's zone"), zones });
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

/** What crosses the shuffle where each key has a zone. The keyed task may call no user code to find a row's windows. */
type Zoned = [zone: string, lifted: unknown];

function zonedFold({ lift, combine, pack }: Fold, zones: NonNullable<FixedSpec['zones']>): Fold {
  const paneOf = (time: number, zoned: unknown): number => zones.spansIn((zoned as Zoned)[0]).pane(time);
  return {
    lift(row, time, key) {
      const zoned: Zoned = [zones.of(key), lift(row, time, key)];
      // A time outside the calendar is this row's error.
      paneOf(time, zoned);
      return zoned;
    },
    ...(combine && {
      bucket: paneOf,
      combine: (a, b) => [(a as Zoned)[0], combine((a as Zoned)[1], (b as Zoned)[1])],
    }),
    ...(pack && { pack: (zoned) => [(zoned as Zoned)[0], pack((zoned as Zoned)[1])] }),
  };
}

/** Stored: the end of the window with this start, for as long as that of another zone could be open. */
const startSubkey = (start: number): string => `e${timeText(start)}`;

/** A table has one row for a key and a start, and a zone that changes could give it two windows. */
function claimStart(start: number, end: number, keyed: Keyed): void {
  const id = startSubkey(start);
  if ((keyed.get(id) ?? end) !== end) {
    refuse(
      'BAD_VALUE',
      `The zone of the key ${keyed.key} has changed, and its new window would replace the one that starts at ` +
        `${new Date(start).toISOString()}. Keep the old zone until that has ended, or make the zone part of the key.`,
    );
  }
  keyed.set(id, end);
  keyed.setTimer({ clock: 'event', time: end + DAY_MS, phase: Phase.Cleanup, id });
}

export function fixedWindowOperator(
  spec: FixedSpec,
  aggregation: Aggregation,
  output: WindowOutput,
): Operator {
  const { add, result, membersOf } = aggregation;
  const { zones } = spec;
  const { live } = output;
  const guardsStarts = zones !== undefined && live !== undefined;
  const spansOf = (input: Input): Spans => (zones ? zones.spansIn((input.value as Zoned)[0]) : spec);
  const liftedOf = ({ value }: Input): unknown => (zones ? (value as Zoned)[1] : value);
  let latest = { of: spec as Spans, pane: NaN, windows: [] as [...Span, subkey: string][] };

  /** Neighbouring rows are mostly in one pane, so its subkeys are made once. */
  function windowsOf(input: Input): [...Span, subkey: string][] {
    const { time } = input;
    const of = spansOf(input);
    const pane = of.pane(time);
    if (pane !== latest.pane || of !== latest.of) {
      const spans = of.spans(time);
      latest = {
        of,
        pane,
        windows: spans.map(([start, end]) => [start, end, `w${timeText(start)}+${end - start}`]),
      };
    }
    return latest.windows;
  }

  function resultAt(subkey: string, keyed: Keyed): WindowResult<unknown, unknown> {
    const { start, end } = spanAt(subkey);
    return { key: decodeKey(keyed.key), start, end, value: result(keyed.get(subkey)) };
  }

  const task: OperatorTask = {
    needs(input, needs) {
      for (const [start, , subkey] of windowsOf(input)) {
        needs.want(subkey);
        if (guardsStarts) needs.want(startSubkey(start));
        if (membersOf) wantMembers(membersOf(liftedOf(input)), memberPrefix(start), needs);
      }
    },
    onRow(input, keyed) {
      const windows = windowsOf(input);
      const lifted = liftedOf(input);
      for (const [start, end, subkey] of windows) {
        const accumulator = keyed.get(subkey);
        if (accumulator === undefined && guardsStarts) claimStart(start, end, keyed);
        if (accumulator === undefined)
          keyed.setTimer({ clock: 'event', time: end, phase: Phase.At, id: subkey });
        const members = membersOf
          ? new Members(keyed, memberPrefix(start), { lastTime: end - 1 })
          : NO_MEMBERS;
        keyed.set(subkey, add(accumulator, windows.length > 1 ? copy(lifted) : lifted, members));
        if (live) keyed.defer(subkey);
      }
    },
    needsForTimer(timer, needs) {
      if (timer.phase === Phase.At) needs.want(timer.id);
    },
    onTimer(timer, keyed) {
      if (timer.phase === Phase.At) output.closed(resultAt(timer.id, keyed), keyed);
      keyed.set(timer.id, undefined);
    },
    ...(live && {
      onFlush(_, keyed, subkey) {
        if (keyed.get(subkey) !== undefined) live.changed(resultAt(subkey, keyed), keyed);
      },
    }),
  };
  return {
    shape: windowShape(spec, aggregation),
    timed: true,
    fanOut: spec.spans(0).length,
    isOpen: (input, watermark) =>
      spansOf(input)
        .spans(input.time)
        .every(([, end]) => end > watermark),
    byArrival: isOrdered(aggregation),
    addsUp: addsUp(aggregation),
    clocks: ['event'],
    fold: zones ? zonedFold(foldOf(aggregation), zones) : foldOf(aggregation, spec.pane),
    show: (subkey, value) => (subkey[0] === 'w' ? { value: result(value), ...spanAt(subkey) } : undefined),
    create: () => task,
  };
}
