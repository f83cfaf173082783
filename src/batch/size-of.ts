import { isMap, isSet } from '../base/realm.ts';

const SLOT_BYTES = 8;
const DEPTH_MAX = 32;

/**
 * Roughly the memory of a value that is not encoded yet. Objects in `seen` count for nothing, and are added to it:
 * rows may share a large table. An instance of the user's own class is not looked into.
 */
export function sizeOf(value: unknown, seen?: WeakSet<object>, depth = 0): number {
  if (typeof value === 'string') return SLOT_BYTES + 2 * value.length;
  if (typeof value !== 'object' || value === null || depth > DEPTH_MAX || seen?.has(value)) return SLOT_BYTES;
  seen?.add(value);
  let bytes = 2 * SLOT_BYTES;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) {
      const item: unknown = value[i];
      bytes += typeof item === 'number' || item === null ? SLOT_BYTES : sizeOf(item, seen, depth + 1);
    }
  } else if (isSet(value) || isMap(value)) {
    for (const item of value) bytes += 2 * SLOT_BYTES + sizeOf(item, seen, depth + 1);
  } else if (ArrayBuffer.isView(value)) bytes += 2 * value.byteLength;
  else {
    try {
      const { constructor } = value as { constructor?: { name: string } };
      if (constructor !== Object && (constructor?.name ?? 'Object') !== 'Object') return bytes;
      for (const field in value) bytes += sizeOf((value as Record<string, unknown>)[field], seen, depth + 1);
    } catch {
      // A getter threw, which is for the step that reads it to report.
    }
  }
  return bytes;
}
