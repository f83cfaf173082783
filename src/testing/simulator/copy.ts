// Nearly all that crosses threads is plain data, which is copied by hand several times faster.
import { snapshot } from '../../base/snapshot.ts';

const NOT_PLAIN = Symbol('not plain');

/** As `structuredClone`. */
export function copyMessage<T>(message: T): T {
  const copy = plainCopy(message, []);
  if (copy !== NOT_PLAIN) return copy as T;
  const clone = structuredClone(message);
  // Under Jest a clone is of Node's realm, and the test's own `instanceof` would not know it.
  return clone instanceof Object ? clone : snapshot(clone);
}

/** Beyond so many objects, looking for one that comes twice would cost more than is saved. */
const OBJECTS_MAX = 200;

function plainCopy(value: unknown, seen: unknown[]): unknown {
  if (typeof value === 'function' || typeof value === 'symbol') return NOT_PLAIN;
  if (typeof value !== 'object' || value === null) return value;
  if (seen.includes(value) || seen.push(value) > OBJECTS_MAX) return NOT_PLAIN;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Array.prototype) {
    const copy: unknown[] = [];
    for (const item of value as unknown[]) {
      const own = plainCopy(item, seen);
      if (own === NOT_PLAIN || (own === undefined && !(copy.length in value))) return NOT_PLAIN;
      copy.push(own);
    }
    return copy;
  }
  if (prototype !== Object.prototype) return NOT_PLAIN;
  const copy: Record<string, unknown> = {};
  for (const field of Object.keys(value)) {
    const own = plainCopy((value as Record<string, unknown>)[field], seen);
    if (own === NOT_PLAIN || field === '__proto__') return NOT_PLAIN;
    copy[field] = own;
  }
  return copy;
}
