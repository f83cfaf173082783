// Jest runs a test, and Leister with it, in a realm of its own. What Node makes there, such as a structured clone or
// the error of a system call, is of Node's realm and fails `instanceof`. These tests hold for both.
import { types } from 'node:util';

/** Asked first, since Node's tests are native calls and too slow for each row. */
const isForeign = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !(value instanceof Object);

export const isDate = (value: unknown): value is Date =>
  value instanceof Date || (isForeign(value) && types.isDate(value));

export const isMap = (value: unknown): value is Map<unknown, unknown> =>
  value instanceof Map || (isForeign(value) && types.isMap(value));

export const isSet = (value: unknown): value is Set<unknown> =>
  value instanceof Set || (isForeign(value) && types.isSet(value));

export const isBytes = (value: unknown): value is Uint8Array =>
  value instanceof Uint8Array || (isForeign(value) && types.isUint8Array(value));

export const isNativePromise = (value: unknown): value is Promise<unknown> =>
  value instanceof Promise || (isForeign(value) && types.isPromise(value));

/** By its prototypes, since SQLite's errors and a `DOMException` only inherit from `Error`. */
export function isError(value: unknown): value is Error {
  if (!isForeign(value)) return value instanceof Error;
  for (let at: object | null = value; (at = Object.getPrototypeOf(at) as object | null);)
    if (at.constructor?.name === 'Error') return true;
  return false;
}

/** An object of no class. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === Object.prototype || prototype === null) return true;
  return Object.getPrototypeOf(prototype) === null && prototype.constructor?.name === 'Object';
}
