// A row's values as JSON text, from which the server reads each by its column's type.
import { preview } from '../../base/errors.ts';
import { isDate, isSet } from '../../base/realm.ts';
import { isDateDigits, isRecord, Unfit } from '../sql-rows.ts';

/** An interval's kind is the unit in which the server reads a bare number. */
type Unit = 'years' | 'months' | 'days' | 'hours' | 'minutes' | 'seconds';

/** How a column, or each item of it, takes a value. A composite type has a kind for each field. */
export type ColumnKind =
  'json' | 'timestamp' | 'date' | 'time' | Unit | 'other' | ReadonlyMap<string, ColumnKind>;

/** Hears how a number is read, where that may be a surprise. */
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
  else if (kind === 'date' || kind === 'timestamp') return `"${timeText(new Date(Number(value)))}"`;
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
  if (isDate(value)) return `"${timeText(value)}"`;
  if (value instanceof Uint8Array) return `"\\\\x${Buffer.from(value).toString('hex')}"`;
  if (Array.isArray(value) || isSet(value))
    return `[${Array.from(value, (item) => toJson(item, kind, tell))}]`;
  if (!isRecord(value)) throw new Unfit(`${preview(value, 60)} has no form in PostgreSQL`);
  const kindOf = (name: string): ColumnKind =>
    typeof kind === 'string' ? 'json' : (kind.get(name) ?? 'json');
  const fields = Object.entries(value).filter(([, child]) => child !== undefined);
  return `{${fields.map(([name, child]) => `${toJson(name, 'json', tell)}:${toJson(child, kindOf(name), tell)}`)}}`;
}

/** In UTC. PostgreSQL has no signed years, and no year 0. */
function timeText(date: Date): string {
  if (Number.isNaN(date.getTime())) throw new Unfit('is an invalid date');
  const year = date.getUTCFullYear();
  const rest = date.toISOString().replace(/^[-+]?\d+/, '');
  return `${String(year > 0 ? year : 1 - year).padStart(4, '0')}${rest}${year > 0 ? '' : ' BC'}`;
}
