// A row's values as JSON text, from which the server reads each by its column's type.
import { preview } from '../../base/errors.ts';
import { isDate, isSet } from '../../base/realm.ts';

/** How a column takes a value. */
export type ColumnKind = 'json' | 'timestamp' | 'other';

/** A value that would not come back as it was written. The message completes "the value ...". */
export class Unfit extends Error {}

export function toJson(value: unknown, kind: ColumnKind): string {
  switch (typeof value) {
    case 'string':
      if (/[\0\p{Cs}]/u.test(value)) {
        throw new Unfit(`${preview(value, 60)} has a NUL or a lone surrogate, which PostgreSQL cannot hold`);
      }
      return JSON.stringify(value);
    case 'number':
      // Leister's own times, such as a window's bounds, are epoch milliseconds.
      if (kind === 'timestamp' && Number.isFinite(value)) return toJson(new Date(value), kind);
      if (Number.isFinite(value)) return String(value);
      if (kind === 'json') throw new Unfit(`${value} has no form in JSON`);
      return `"${value}"`;
    case 'bigint':
    case 'boolean':
      return String(value);
  }
  if (value === null || value === undefined) return 'null';
  if (isDate(value)) return `"${timeText(value)}"`;
  if (value instanceof Uint8Array) return `"\\\\x${Buffer.from(value).toString('hex')}"`;
  if (Array.isArray(value) || isSet(value)) return `[${Array.from(value, (item) => toJson(item, kind))}]`;
  if (!isRecord(value)) throw new Unfit(`${preview(value, 60)} has no form in PostgreSQL`);
  const fields = Object.entries(value).filter(([, child]) => child !== undefined);
  return `{${fields.map(([name, child]) => `${toJson(name, 'json')}:${toJson(child, 'json')}`)}}`;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** In UTC. PostgreSQL has no signed years, and no year 0. */
function timeText(date: Date): string {
  if (Number.isNaN(date.getTime())) throw new Unfit('is an invalid date');
  const year = date.getUTCFullYear();
  const rest = date.toISOString().replace(/^[-+]?\d+/, '');
  return `${String(year > 0 ? year : 1 - year).padStart(4, '0')}${rest}${year > 0 ? '' : ' BC'}`;
}
