import { DEPTH_MAX } from './codec.ts';

const TOO_DEEP = new Error('too deep');

/**
 * A copy of a row's data, to keep while user code may change the row. It is many times faster than encoding.
 * What cannot be stored, such as an instance of a class, is shared and not copied.
 */
export function snapshot<T>(row: T): T {
  if (typeof row !== 'object' || row === null) return row;
  try {
    return copyOf(row, 0) as T;
  } catch {
    // It is circular, or a getter threw.
    return row;
  }
}

function copyOf(value: unknown, depth: number): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (depth > DEPTH_MAX) throw TOO_DEEP;
  const prototype = Object.getPrototypeOf(value) as object | null;
  // By name too, so that objects from another realm count.
  const type = prototype === Object.prototype || prototype === null ? 'Object' : prototype.constructor?.name;
  if (type !== 'Object') return instanceCopyOf(value, type, depth + 1);
  const copy: Record<string, unknown> = { ...value };
  for (const field in copy) {
    const child = copy[field];
    if (typeof child === 'object' && child !== null) copy[field] = copyOf(child, depth + 1);
  }
  return copy;
}

function instanceCopyOf(value: object, type: string, depth: number): unknown {
  const items = (): unknown[] => Array.from(value as Iterable<unknown>, (item) => copyOf(item, depth));
  switch (type) {
    case 'Array':
      return items();
    case 'Date':
      return new Date(value as Date);
    case 'Map':
      return new Map(items() as [unknown, unknown][]);
    case 'Set':
      return new Set(items());
    case 'Buffer':
      return Buffer.from(value as Buffer);
    case 'Uint8Array':
      return (value as Uint8Array).slice();
    default:
      return value;
  }
}
