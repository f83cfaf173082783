// A join's `within`: which times of the other side a row can be paired with.
import { formatDuration, type Duration } from '../../base/duration.ts';
import { messageOf, refuse } from '../../base/errors.ts';
import { floorTo } from '../calendar.ts';
import { checkDuration, checkOptions } from '../checks.ts';
import { isWindowKind, specOf, type Span, type TimeWindow } from '../window-kinds.ts';

/** How long `before` and `after` a left row its right row may be. */
export interface JoinBounds {
  before: Duration;
  after: Duration;
}

export type Within = Duration | JoinBounds | TimeWindow;

export interface Reach {
  /** For the stored shape. */
  readonly label: string;
  /** By port: whether a row's last chance of a partner ever passes. */
  readonly expires: readonly [left: boolean, right: boolean];
  /** The times of the first and the last partner that a row can have. */
  first(port: number, time: number): number;
  last(port: number, time: number): number;
  /** The start of a stretch of time around it, about as long as a row's reach. */
  pane(time: number): number;
  /** In a join within a window, the window. */
  span?(time: number): Span;
}

export function reachOf(within: Within, what: string): Reach {
  if (isWindowKind(within)) return inWindow(within, what);
  if (typeof within !== 'object' || within === null) {
    try {
      const ms = boundOf(within, what);
      return between(ms, ms);
    } catch (error) {
      refuse(
        'BAD_PLAN',
        `${messageOf(error)} It may also be { before, after }, a window such as tumbling('day'), or Infinity.`,
      );
    }
  }
  checkOptions(within, ['before', 'after'], what);
  const { before, after } = within as JoinBounds;
  if (before === undefined || after === undefined) {
    refuse(
      'BAD_PLAN',
      `${what} needs both before and after: how long before and after a left row its right row may be. Give 0 for not at all.`,
    );
  }
  return between(boundOf(before, `${what}, before,`), boundOf(after, `${what}, after,`));
}

const boundOf = (bound: Duration, what: string): number =>
  bound === Infinity ? bound : checkDuration(bound, what);

const boundText = (ms: number): string => (ms < Infinity ? formatDuration(ms) : 'any time');

function between(beforeMs: number, afterMs: number): Reach {
  const back = [beforeMs, afterMs];
  const paneMs = Math.max(1, beforeMs + afterMs);
  return {
    label:
      beforeMs === afterMs
        ? boundText(afterMs)
        : `${boundText(beforeMs)} before and ${boundText(afterMs)} after`,
    expires: [afterMs < Infinity, beforeMs < Infinity],
    first: (port, time) => time - back[port]!,
    // A row without a time is at minus infinity.
    last: (port, time) => (back[1 - port]! < Infinity ? time + back[1 - port]! : Infinity),
    pane: (time) => (paneMs < Infinity ? floorTo(time, paneMs) : -Infinity),
  };
}

function inWindow(kind: unknown, what: string): Reach {
  const spec = specOf(kind);
  if (spec.type !== 'fixed' || spec.overlaps || spec.zones) {
    refuse(
      'BAD_PLAN',
      `${what} is ${spec.label}, but a join takes only a tumbling window with one zone. For rows that are close in ` +
        "time, give a duration, as in { within: '10m' }.",
    );
  }
  let latest: Span = [0, 0];
  const span = (time: number): Span =>
    time >= latest[0] && time < latest[1] ? latest : (latest = spec.spans(time)[0]!);
  return {
    label: spec.label,
    expires: [true, true],
    first: (_, time) => span(time)[0],
    last: (_, time) => span(time)[1] - 1,
    pane: (time) => span(time)[0],
    span,
  };
}
