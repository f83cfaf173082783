// Times in CSV cells, as epoch milliseconds.
import type { Zone } from 'luxon';
import { DAY_MS } from '../../../base/duration.ts';
import { messageOf, preview, refuse } from '../../../base/errors.ts';
import { daysSinceEpoch, parseIso, TIME_MAX_MS } from '../../../base/time.ts';
import { readNumber } from './numbers.ts';
import type { ColumnSpec } from './options.ts';

export type DateOrder = 'day-first' | 'month-first';

type ToInstant = (wallMs: number) => number;

/** Gives `NaN` for a text that is no time. `order` is used only by a column without a `format`. */
export async function timeReader(column: ColumnSpec): Promise<(text: string, order: DateOrder) => number> {
  const { format, zone } = column;
  const toInstant = zone === undefined ? (wallMs: number) => wallMs : await inZone(zone, column);
  if (format === undefined) return (text, order) => readUsual(text, order, toInstant);
  const scale = SCALES.get(format);
  if (!scale) return byTokens(format, column, toInstant);
  return (text) => {
    const count = /^-?\d{16,}$/.test(text) ? Number(text) : (readNumber(text.replace(',', '.'), '.') ?? NaN);
    const ms = scale(count, toInstant);
    return Math.abs(ms) <= TIME_MAX_MS ? ms : NaN;
  };
}

const SCALES = new Map<string, (count: number, toInstant: ToInstant) => number>([
  // Rounding to a microsecond first keeps 1.001 s from becoming 1000 ms.
  ['seconds', (count) => Math.floor(Math.round(count * 1e6) / 1000)],
  ['milliseconds', (count) => Math.floor(count)],
  ['microseconds', (count) => Math.floor(count / 1000)],
  [
    'excel',
    (days, toInstant) =>
      Math.abs(days) < 3e6 ? toInstant(Math.round((days - 25_569) * 86_400) * 1000) : NaN,
  ],
]);

async function inZone(name: string, column: ColumnSpec): Promise<ToInstant> {
  const { Info } = await import('luxon');
  // The machine's own zone would make the result depend on the machine.
  const isNamed = typeof name === 'string' && !/^(local|system|default)$/i.test(name);
  const zone: Zone | undefined = isNamed ? Info.normalizeZone(name) : undefined;
  if (!zone?.isValid) {
    refuse(
      'USAGE',
      `The zone ${preview(name)} of the column "${column.name}" is unknown. Use a name such as 'Europe/London'.`,
    );
  }
  // Asking for an offset takes microseconds, so the two around each day are kept.
  const days = new Map<number, readonly [number, number]>();
  const offsetMs = (ms: number): number => Math.round(zone.offset(ms) * 60_000);
  return (wallMs) => {
    const day = Math.floor(wallMs / DAY_MS);
    let around = days.get(day);
    if (!around) {
      if (days.size >= 50_000) days.clear();
      days.set(day, (around = [offsetMs((day - 1) * DAY_MS), offsetMs((day + 2) * DAY_MS)]));
    }
    const [before, after] = around;
    // A repeated hour is read as its first occurrence, and a skipped one as if the clocks had not changed yet.
    if (before === after || offsetMs(wallMs - before) === before) return wallMs - before;
    return wallMs - (offsetMs(wallMs - after) === after ? after : before);
  };
}

async function byTokens(
  format: string,
  column: ColumnSpec,
  toInstant: ToInstant,
): Promise<(text: string) => number> {
  const { DateTime } = await import('luxon');
  const badFormat = (why: string): never =>
    refuse(
      'USAGE',
      `The format ${preview(format)} of the column "${column.name}" ${why}. Write it like 'dd/MM/yyyy HH:mm:ss'.`,
    );
  const tokens = String(format).replace(/'[^']*'/g, '');
  // Luxon would fill what is missing from today's date, or with January.
  const isWhole = /y/.test(tokens) && (/o/.test(tokens) || (/[ML]/.test(tokens) && /d/.test(tokens)));
  const isMonth = /y/.test(tokens) && /[ML]/.test(tokens) && !/[DHhm]/.test(tokens);
  if (!isWhole && !isMonth) badFormat('needs a year (yyyy), a month (MM) and a day (dd); mm is minutes');
  if (/h/.test(tokens) && !/a/.test(tokens))
    badFormat('has a 12-hour clock (h) without AM or PM (a); H counts to 23');
  if (/m/.test(tokens) && !/[Hh]/.test(tokens)) badFormat('has minutes (m) without hours (H)');
  const options = { locale: 'en-US', zone: 'utc' };
  const parser = DateTime.buildFormatParser(format, options);
  const namesZone = /[Zz]/.test(tokens);
  const parse = (text: string): number => {
    try {
      return DateTime.fromFormatParser(text, parser, options).toMillis();
    } catch (error) {
      return badFormat(`cannot be used: ${messageOf(error)}`);
    }
  };
  return (text) => {
    const ms = parse(namesZone ? text.replace(/(?<=\d)Z$/, '+00:00') : text);
    // Such a time has named its zone, whether or not the format provides for that.
    if (text.endsWith(' UTC'))
      return Number.isNaN(ms) ? parse(text.replace(/UTC$/, namesZone ? '+00:00' : '').trimEnd()) : ms;
    return namesZone || Number.isNaN(ms) ? ms : toInstant(ms);
  };
}

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);

const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +/i;
/** Each gives year, month and day, or two numbers whose order is not known. */
const DATES = [
  /^(?<year>\d{4})([-/.])(?<month>\d\d?|[a-z]{3,9})\2(?<day>\d\d?)(?!\d)/i,
  // With hyphens, a short year is as likely to come first.
  /^(?<one>\d\d?)([-/.]) ?(?<two>\d\d?)\2 ?(?<year>\d{4}|(?<!- ?)\d\d)(?!\d)/,
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?<month>[a-z]{3,9})\.?,?[-/ ]?(?<year>\d{4}|\d\d)(?!\d)/i,
  /^(?<month>[a-z]{3,9})\.? +(?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})(?!\d)/i,
];
const CLOCK =
  /^(?:(?:,?\s+(?:at )?|[T:])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?)?\s*(?:(Z|UTC|GMT)?(?:([-+])(\d\d?):?(\d\d)?)?)$/i;

function readUsual(text: string, order: DateOrder, toInstant: ToInstant): number {
  const iso = parseIso(text, toInstant);
  if (!Number.isNaN(iso) || text.length > 80) return iso;
  if (/^-?\d+$/.test(text))
    return looksCompact(text) || Math.abs(Number(text)) > TIME_MAX_MS ? NaN : Number(text) + 0;
  const rest = text.replace(WEEKDAY, '');
  for (const pattern of DATES) {
    const date = pattern.exec(rest);
    const clock = date && CLOCK.exec(rest.slice(date[0].length));
    if (!clock) continue;
    const { year, month, day, one, two } = date.groups!;
    const [dayText, monthText] = one ? (order === 'day-first' ? [one, two] : [two, one]) : [day, month];
    const fullYear = Number(year) + (year!.length === 4 ? 0 : Number(year) < 69 ? 2000 : 1900);
    return withClock(
      daysSinceEpoch(fullYear, monthNumber(monthText!), Number(dayText)) * DAY_MS,
      clock,
      toInstant,
    );
  }
  return NaN;
}

function monthNumber(text: string): number {
  return Number(text) || MONTHS.findIndex((name) => name.startsWith(text.toLowerCase())) + 1;
}

function withClock(dayMs: number, clock: RegExpExecArray, toInstant: ToInstant): number {
  const [, hours, minutes = 0, seconds = 0, fraction = '', half, utc, sign, offsetHours, offsetMinutes = 0] =
    clock;
  let hour = Number(hours ?? 0);
  if (half) hour = hour > 12 ? NaN : (hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0);
  const inRange = hour < 24 && Number(minutes) < 60 && Number(seconds) < 60 && Number(offsetMinutes) < 60;
  if (!inRange || Number.isNaN(dayMs) || (sign && (!hours || Number(offsetHours) > 23))) return NaN;
  const ms = Number(fraction.padEnd(3, '0').slice(0, 3));
  const wallMs = dayMs + ((hour * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000 + ms;
  if (!sign) return utc ? wallMs : toInstant(wallMs);
  return wallMs - (sign === '-' ? -60_000 : 60_000) * (Number(offsetHours) * 60 + Number(offsetMinutes));
}

/** Whether digits could as well be `yyyyMMdd`, with or without a time, as epoch milliseconds. */
const looksCompact = (digits: string): boolean =>
  /^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$/.test(digits);

/** Such a time, or count, is the same whether the day or the month is taken to come first. */
export const startsWithYear = (text: string): boolean => /^\d{4}/.test(text);

/** Whether a date such as `24/03/01` could have its year first. */
export const fitsYearFirst = (text: string): boolean =>
  /^\d\d([/.]) ?(0?[1-9]|1[0-2])\1 ?(0[1-9]|[12]\d|3[01])(?!\d)/.test(text);

/** Whether a date that can be read shows that its year comes last, as `3/23/19` and `23/03/2019` do. */
export const showsYearLast = (text: string): boolean => /^\d\d?[-/.] ?\d/.test(text) && !fitsYearFirst(text);

/** Whether a text is a whole number that, as milliseconds, is near 1970 or centuries away. */
export const isOddCount = (text: string): boolean => /^-?(\d{1,11}|\d{14,})$/.test(text);

export const isCount = (text: string): boolean => /^-?\d+$/.test(text);

export function adviseOnTime(text: string, format: string | undefined): string {
  if (format !== undefined) return `The format is ${preview(format)}.`;
  const give = (name: string): string => `{ type: 'time', format: '${name}' }`;
  if (looksCompact(text)) {
    return `Give the column as ${give('yyyyMMddHHmmss'.slice(0, text.length))}, or with the format 'milliseconds'.`;
  }
  if (/^\d{5}[.,]\d+$/.test(text))
    return `For a spreadsheet's day numbers, give the column as ${give('excel')}.`;
  if (/^\d+[.,]\d+$/.test(text)) return `For epoch seconds, give the column as ${give('seconds')}.`;
  return `If it is one, give the column a format, such as ${give('dd/MM/yyyy HH:mm')}.`;
}

/** What a whole number more likely counts than epoch milliseconds, and the format for that. */
export function likelierUnit(text: string, nearTop: boolean): { unit: string; format: string } | undefined {
  if (/^\d{10}$/.test(text)) return { unit: 'seconds', format: 'seconds' };
  if (/^\d{16}$/.test(text)) return { unit: 'microseconds', format: 'microseconds' };
  // Milliseconds that count up from zero pass through this range too, but further down.
  return nearTop && /^[2-5]\d{4}$/.test(text)
    ? { unit: "a spreadsheet's day numbers", format: 'excel' }
    : undefined;
}
