// Windows that follow a time zone's wall clock. "Wall" times are local times written as if they were UTC.
import { Info, type Zone } from 'luxon';
import { DAY_MS } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import type { Span } from './window-kinds.ts';

const HOUR_MS = 3_600_000;
const CACHED_BOUNDARIES_MAX = 50_000;

type CalendarUnit = 'day' | 'week' | 'month';

export function floorTo(time: number, stepMs: number): number {
  const rest = time % stepMs;
  return time - (rest < 0 ? rest + stepMs : rest);
}

/** `whose` is for a zone that a function gave for a row. */
export function zoneOf(name: unknown, whose?: string): Zone {
  const zone = typeof name === 'string' ? Info.normalizeZone(name) : undefined;
  // The machine's own zone is refused, since results would then differ between machines.
  // Data often holds abbreviations, which Intl guesses at: it takes BST for Bangladesh's time.
  const isAbbreviation = whose && typeof name === 'string' && /^(?!utc|gmt)[a-z]{3}$/i.test(name);
  if (zone?.isValid && zone.type !== 'system' && !isAbbreviation) return zone;
  return refuse(
    whose ? 'BAD_VALUE' : 'BAD_PLAN',
    `The zone ${preview(name, 80)}${whose ? ` of ${whose}` : ''} is not known. Give an IANA name such as 'Europe/London', or 'UTC'.`,
  );
}

/** The latest boundary at or before a wall time. */
function wallFloor(wall: number, unit: CalendarUnit | number): number {
  if (typeof unit === 'number') return floorTo(wall, unit);
  const day = floorTo(wall, DAY_MS);
  if (unit === 'day') return day;
  const date = new Date(day);
  return day - DAY_MS * (unit === 'week' ? (date.getUTCDay() + 6) % 7 : date.getUTCDate() - 1);
}

/** The first instant at which the wall clock shows `wall` or later. */
function firstInstant(wall: number, zone: Zone): number {
  const offsetAt = (time: number): number => Math.round(zone.offset(time) * 60_000);
  const before = offsetAt(wall - DAY_MS);
  const after = offsetAt(wall + DAY_MS);
  if (Number.isNaN(wall + before + after))
    refuse('BAD_TIME', `The row's time is outside the calendar of ${zone.name}.`);
  if (before === after || offsetAt(wall - before) === before) return wall - before;
  if (offsetAt(wall - after) === after) return wall - after;
  // The clocks jumped over it, so find the jump.
  let [low, high] = [wall - after, wall - before];
  while (high - low > 1) {
    const middle = low + Math.floor((high - low) / 2);
    if (offsetAt(middle) === before) low = middle;
    else high = middle;
  }
  return high;
}

/** Finds the window of a time. A `unit` in milliseconds divides a day. */
export function calendarSpans(unit: CalendarUnit | number, zoneName: unknown): (time: number) => Span {
  const zone = zoneOf(zoneName);
  if (typeof unit === 'number' && unit <= HOUR_MS) {
    // These count from local midnight, so that the hour which the clocks repeat gets windows of its own.
    const dayOf = calendarSpans('day', zoneName);
    return (time) => {
      const [dayStart, dayEnd] = dayOf(time);
      const start = dayStart + floorTo(time - dayStart, unit);
      return [start, Math.min(start + unit, dayEnd)];
    };
  }
  const longestMs = typeof unit === 'number' ? unit : DAY_MS * { day: 1, week: 7, month: 31 }[unit];
  const instants = new Map<number, number>();
  const instantOf = (wall: number): number => {
    let instant = instants.get(wall);
    if (instant === undefined) {
      if (instants.size >= CACHED_BOUNDARIES_MAX) instants.clear();
      instants.set(wall, (instant = firstInstant(wall, zone)));
    }
    return instant;
  };
  let latest: Span = [0, 0];
  return (time) => {
    if (time >= latest[0] && time < latest[1]) return latest;
    let wall = wallFloor(time, unit);
    while (time < instantOf(wall)) wall = wallFloor(wall - 1, unit);
    for (;;) {
      const next = wallFloor(wall + longestMs, unit);
      if (time < instantOf(next)) return (latest = [instantOf(wall), instantOf(next)]);
      wall = next;
    }
  };
}
