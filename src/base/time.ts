// Reads event times strictly. `Date.parse` would take 30 February, and read a time with no zone as local.
import { types } from 'node:util';
import { preview, refuse } from './errors.ts';

/** Epoch milliseconds, a `Date`, or an ISO 8601 string (UTC when it has no zone). */
export type Time = number | Date | string;

/** The range of a `Date`, either side of the epoch. */
export const TIME_MAX_MS = 8.64e15;

const FRACTION_MS = [100, 10, 1];
const DAYS_IN_MONTH = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** Whole epoch milliseconds, rounded down. Throws `BAD_TIME` for anything that is not a time. */
export function toEpochMs(time: unknown): number {
  let ms = NaN;
  if (typeof time === 'number') ms = Math.floor(time) + 0;
  else if (typeof time === 'string') ms = parseIso(time);
  else if (types.isDate(time)) ms = time.getTime();
  if (Math.abs(ms) <= TIME_MAX_MS) return ms;
  refuse('BAD_TIME', `${preview(time, 80)} is not a time. ${adviceFor(time)}`);
}

function adviceFor(time: unknown): string {
  if (typeof time === 'bigint' || (typeof time === 'string' && /^-?\d+(\.\d+)?$/.test(time))) {
    return 'If it is epoch milliseconds, convert it with Number().';
  }
  if (Number.isFinite(time)) return 'It is too large for epoch milliseconds; divide nanoseconds by 1e6.';
  return `Give epoch milliseconds, a Date, or a real date in ISO 8601 such as '2024-03-01T12:00:00Z'.`;
}

/**
 * Epoch milliseconds of `YYYY-MM-DD`, optionally followed by `T` or a space, `hh:mm[:ss[.fraction]]` and a zone:
 * `Z`, ` UTC`, `±hh`, `±hhmm` or `±hh:mm`. `NaN` for anything else, and for a date or time that does not exist.
 *
 * `zoneless` turns a text with no zone, given as if it were UTC, into the instant meant.
 */
export function parseIso(text: string, zoneless?: (wallMs: number) => number): number {
  if (text[4] !== '-' || text[7] !== '-') return NaN;
  let ms = daysSinceEpoch(pair(text, 0) * 100 + pair(text, 2), pair(text, 5), pair(text, 8)) * 86_400_000;
  let at = 10;
  if (text.length > at) {
    if (text[13] !== ':') return namesUtc(text, at) ? ms : NaN;
    if (text[10] !== 'T' && text[10] !== ' ' && text[10] !== 't') return NaN;
    const hour = pair(text, 11);
    const minute = pair(text, 14);
    let second = 0;
    let fraction = 0;
    at = 16;
    if (text[16] === ':') {
      second = pair(text, 17);
      at = 19;
      if (text[19] === '.' || text[19] === ',') {
        for (at = 20; at < text.length && digit(text, at) >= 0; at++)
          if (at < 23) fraction += digit(text, at) * FRACTION_MS[at - 20]!;
        if (at === 20) return NaN;
      }
    }
    const inDayMs = ((hour * 60 + minute) * 60 + second) * 1000 + fraction;
    // 24:00 is the end of the day.
    if (minute > 59 || second > 59 || inDayMs > 86_400_000) return NaN;
    ms += inDayMs;
  }
  if (at < text.length) return ms - offsetMs(text, at);
  return zoneless && !Number.isNaN(ms) ? zoneless(ms) : ms;
}

function offsetMs(text: string, at: number): number {
  const sign = text[at];
  const length = text.length - at;
  if (sign === 'Z' || sign === 'z') return length === 1 ? 0 : NaN;
  if (sign !== '+' && sign !== '-') return namesUtc(text, at) ? 0 : NaN;
  const hours = pair(text, at + 1);
  let minutes = NaN;
  if (length === 3) minutes = 0;
  else if (length === 5) minutes = pair(text, at + 3);
  else if (length === 6 && text[at + 3] === ':') minutes = pair(text, at + 4);
  if (hours > 23 || minutes > 59) return NaN;
  return (sign === '-' ? -60_000 : 60_000) * (hours * 60 + minutes);
}

/** Go writes the offset as well. */
const namesUtc = (text: string, at: number): boolean => /^(?: \+0000)? ?(?:UTC|GMT)$/i.test(text.slice(at));

function digit(text: string, at: number): number {
  const value = text.charCodeAt(at) - 48;
  return value >= 0 && value <= 9 ? value : NaN;
}

function pair(text: string, at: number): number {
  return digit(text, at) * 10 + digit(text, at + 1);
}

/** `NaN` for a date that does not exist. Unlike `Date.UTC`, it does not read the year 50 as 1950. */
export function daysSinceEpoch(year: number, month: number, day: number): number {
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const days = month === 2 && leap ? 29 : (DAYS_IN_MONTH[month - 1] ?? 0);
  if (!(day >= 1 && day <= days)) return NaN;
  // Years that start in March have their leap day last.
  const y = month > 2 ? year : year - 1;
  const dayOfYear = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1;
  return y * 365 + Math.floor(y / 4) - Math.floor(y / 100) + Math.floor(y / 400) + dayOfYear - 719_468;
}
