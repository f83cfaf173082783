/** Equal values have equal texts. */
export function canonical(value: unknown, depth = 0): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (depth > 250) return '…';
  const each = (items: Iterable<unknown>): string[] =>
    Array.from(items, (item) => canonical(item, depth + 1));
  if (Array.isArray(value)) return `[${each(value).join()}]`;
  if (value instanceof Date) return `Date(${value.getTime()})`;
  if (value instanceof Uint8Array) return `Bytes(${value.join()})`;
  if (value instanceof Map) return `Map(${each(value).sort().join()})`;
  if (value instanceof Set) return `Set(${each(value).sort().join()})`;
  return `{${each(Object.entries(value)).sort().join()}}`;
}
