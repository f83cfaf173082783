// Dates and times as literals, in UTC. MySQL rounds a fraction that is too long and MariaDB cuts it, so it is cut here.
import { preview } from '../../base/errors.ts';
import { isDate } from '../../base/realm.ts';
import { isDateDigits, partDay, Unfit } from '../sql-rows.ts';
import type { Lose } from './numbers.ts';

const INSTANT =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)?(?:Z|([-+])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/;
const TIME = /^(-?\d{1,3}:\d\d(?::\d\d(?=\.|$))?)(?:(?<=:\d\d:\d\d)\.(\d+))?$/;

function parse(value: unknown): { date: Date; fraction?: string } {
  if (isDate(value)) return { date: value };
  // Leister's own times, such as a window's bounds, are epoch milliseconds.
  if (typeof value === 'number' || typeof value === 'bigint') return { date: new Date(Number(value)) };
  const [, day, minutes = '00:00', seconds = ':00', fraction = '', sign, hours = 0, rest = 0] =
    (typeof value === 'string' && INSTANT.exec(value)) || [];
  const local = `${day}T${minutes}${seconds}.000Z`;
  // Parsing alone would take the 30th of February.
  const ms = new Date(local).toJSON() === local ? Date.parse(local) : NaN;
  const offsetMs = (sign === '-' ? -60_000 : 60_000) * (Number(hours) * 60 + Number(rest));
  return { date: new Date(ms - offsetMs), fraction };
}

/** As `2024-03-01 12:00:00`, and the digits after that. */
function partsOf(value: unknown): { date: Date; seconds: string; fraction: string } {
  const { date, fraction } = parse(value);
  const year = date.getUTCFullYear();
  if (!(year >= 1 && year <= 9999)) {
    throw new Unfit(
      `${preview(value, 60)} is no time in the years 1 to 9999. Give a Date, epoch milliseconds or ISO 8601 text`,
    );
  }
  const text = date.toISOString();
  return {
    date,
    seconds: `${text.slice(0, 10)} ${text.slice(11, 19)}`,
    fraction: fraction ?? text.slice(20, 23),
  };
}

function withFraction(value: unknown, seconds: string, fraction: string, digits: number, lose: Lose): string {
  if (/[1-9]/.test(fraction.slice(digits)))
    lose(`${preview(value, 60)} has more than ${digits} decimals of a second`);
  return digits > 0 && fraction ? `'${seconds}.${fraction.slice(0, digits)}'` : `'${seconds}'`;
}

export function dateLiteral(value: unknown, lose: Lose): string {
  if ((typeof value === 'number' || typeof value === 'bigint') && isDateDigits(value))
    throw new Unfit(
      `${value} may be a date's digits or epoch milliseconds. Give a Date, or text such as '2024-03-01'`,
    );
  const { date, seconds } = partsOf(value);
  const doubt = partDay(date);
  if (doubt) lose(doubt);
  return `'${seconds.slice(0, 10)}'`;
}

export function instantLiteral(value: unknown, digits: number, lose: Lose): string {
  const { seconds, fraction } = partsOf(value);
  return withFraction(value, seconds, fraction, digits, lose);
}

/** The server would read the number 1500 as a quarter of an hour. */
export function timeLiteral(value: unknown, digits: number, lose: Lose): string {
  const [, seconds, fraction = ''] = (typeof value === 'string' && TIME.exec(value)) || [];
  if (!seconds) throw new Unfit(`${preview(value, 60)} is no TIME. Give text, such as '15:00:00'`);
  return withFraction(value, seconds, fraction, digits, lose);
}
