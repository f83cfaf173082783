import { isBytes, isDate, isMap, isSet } from '../base/realm.ts';

/** Equal values have equal texts. */
export function canonical(value: unknown, depth = 0): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (depth > 250) return '…';
  const each = (items: Iterable<unknown>): string[] =>
    Array.from(items, (item) => canonical(item, depth + 1));
  if (Array.isArray(value)) return `[${each(value).join()}]`;
  if (isDate(value)) return `Date(${value.getTime()})`;
  if (isBytes(value)) return `Bytes(${value.join()})`;
  if (isMap(value)) return `Map(${each(value).sort().join()})`;
  if (isSet(value)) return `Set(${each(value).sort().join()})`;
  return `{${each(Object.entries(value)).sort().join()}}`;
}
