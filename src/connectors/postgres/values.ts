// A row's values as JSON text, from which the server reads each by its column's type.
import { preview } from '../../base/errors.ts';
import { isBytes, isDate, isPlainObject, isSet } from '../../base/realm.ts';
import { isDateDigits, partDay, Unfit } from '../sql-rows.ts';

/** An interval's kind is the unit in which the server reads a bare number. */
type Unit = 'years' | 'months' | 'days' | 'hours' | 'minutes' | 'seconds';

/** How a column, or each item of it, takes a value. A composite type has a kind for each field. */
export type ColumnKind =
  'json' | 'timestamp' | 'date' | 'time' | Unit | 'shape' | 'other' | ReadonlyMap<string, ColumnKind>;

/** Hears how a value is read, where that may be a surprise. */
type Tell = (text: string) => void;

const isUnit = (kind: ColumnKind): kind is Unit => typeof kind === 'string' && kind.endsWith('s');

function tellOfBare(value: number | bigint | string, kind: ColumnKind, tell: Tell): void {
  if (kind === 'time')
    tell(`reads the number ${value} as digits, HHMMSS or HHMM. Give text, such as '15:00:00'.`);
  else if (isUnit(kind))
    tell(`reads the number ${value} as ${kind}. For milliseconds give text, such as '${value} ms'.`);
}

function numberToJson(value: number | bigint, kind: ColumnKind, tell: Tell): string {
  if (typeof value === 'number' && !Number.isFinite(value)) {
    if (kind === 'json') throw new Unfit(`${value} has no form in JSON`);
    return `"${value}"`;
  }
  if (kind === 'date' && isDateDigits(value))
    tell(`reads the number ${value} as the digits of a date. For epoch milliseconds give a Date.`);
  // Leister's own times, such as a window's bounds, are epoch milliseconds.
  else if (kind === 'date' || kind === 'timestamp') return timeToJson(new Date(Number(value)), kind, tell);
  else tellOfBare(value, kind, tell);
  return String(value);
}

export function toJson(value: unknown, kind: ColumnKind, tell: Tell): string {
  switch (typeof value) {
    case 'string':
      if (/[\0\p{Cs}]/u.test(value)) {
        throw new Unfit(`${preview(value, 60)} has a NUL or a lone surrogate, which PostgreSQL cannot hold`);
      }
      if (isUnit(kind) && /^\s*[-+]?[\d.]+\s*$/.test(value)) tellOfBare(value, kind, tell);
      return JSON.stringify(value);
    case 'number':
    case 'bigint':
      return numberToJson(value, kind, tell);
    case 'boolean':
      return String(value);
  }
  if (value === null || value === undefined) return 'null';
  if (isDate(value)) return timeToJson(value, kind, tell);
  if (isBytes(value)) return `"\\\\x${Buffer.from(value).toString('hex')}"`;
  if (Array.isArray(value) || isSet(value))
    return `[${Array.from(value, (item) => toJson(item, kind, tell))}]`;
  if (!isPlainObject(value)) throw new Unfit(`${preview(value, 60)} has no form in PostgreSQL`);
  // The server would pick the digits out of the JSON, and read 8 hours as 8 seconds.
  if (isUnit(kind)) return `"${intervalText(value)}"`;
  if (kind === 'shape') return `"${shapeText(value)}"`;
  if (kind === 'date' || kind === 'timestamp' || kind === 'time')
    throw new Unfit(`${preview(value, 60)} is an object, and no ${kind}`);
  const kindOf = (name: string): ColumnKind =>
    typeof kind === 'string' ? 'json' : (kind.get(name) ?? 'json');
  const fields = Object.entries(value).filter(([, child]) => child !== undefined);
  return `{${fields.map(([name, child]) => `${toJson(name, 'json', tell)}:${toJson(child, kindOf(name), tell)}`)}}`;
}

const INTERVAL_FIELDS = ['years', 'months', 'days', 'hours', 'minutes', 'seconds', 'milliseconds'];

/** From the object that `pg` and `readPostgresChanges` give. Each part has its sign, so no IntervalStyle spreads one. */
function intervalText(value: Record<string, unknown>): string {
  const parts = Object.entries(value).flatMap(([unit, amount]) => {
    if (amount === undefined) return [];
    if (!INTERVAL_FIELDS.includes(unit) || typeof amount !== 'number' || !Number.isFinite(amount))
      throw new Unfit(
        `${preview(value, 60)} is no interval. Give text, or numbers of ${INTERVAL_FIELDS.join(', ')}`,
      );
    return `${amount < 0 ? '' : '+'}${amount} ${unit}`;
  });
  return parts.join(' ') || '0';
}

function shapeText(value: Record<string, unknown>): string {
  const { x, y, radius, ...rest } = value;
  if ([x, y, radius ?? 0].some((part) => typeof part !== 'number') || Object.keys(rest).length > 0)
    throw new Unfit(`${preview(value, 60)} is no point or circle. Give { x, y } or { x, y, radius }`);
  return radius === undefined ? `(${x},${y})` : `<(${x},${y}),${radius}>`;
}

function timeToJson(date: Date, kind: ColumnKind, tell: Tell): string {
  const text = timeText(date);
  const doubt = kind === 'date' && partDay(date);
  if (doubt) tell(`keeps only the day in UTC, and the value ${doubt}.`);
  return `"${text}"`;
}

/** In UTC. PostgreSQL has no signed years, and no year 0. */
function timeText(date: Date): string {
  if (Number.isNaN(date.getTime())) throw new Unfit('is an invalid date');
  const year = date.getUTCFullYear();
  const rest = date.toISOString().replace(/^[-+]?\d+/, '');
  return `${String(year > 0 ? year : 1 - year).padStart(4, '0')}${rest}${year > 0 ? '' : ' BC'}`;
}
