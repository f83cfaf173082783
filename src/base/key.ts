import { decode, encode } from './codec.ts';
import { preview, refuse } from './errors.ts';
import { isBytes, isDate } from './realm.ts';

type KeyPart = string | number | bigint | boolean | null;

/** What rows are grouped by. `1` and `'1'` are different keys. */
export type Key = KeyPart | readonly KeyPart[];

const KEY_LENGTH_MAX = 65_536;

export function isKeyPart(value: unknown): value is KeyPart {
  const type = typeof value;
  if (type === 'number') return !Number.isNaN(value);
  return type === 'string' || type === 'bigint' || type === 'boolean' || value === null;
}

/** The one JSON text of a key. Equal keys have equal texts, and `decode` reads it back. */
export function encodeKey(key: unknown): string {
  const text = Array.isArray(key) ? listText(key) : partText(key, key);
  if (text.length <= KEY_LENGTH_MAX) return text;
  refuse(
    'BAD_KEY',
    `The key ${preview(key, 60)} is over ${KEY_LENGTH_MAX} characters long. Group by a part of it, or by its hash.`,
  );
}

function listText(parts: readonly unknown[]): string {
  let text = '[';
  for (let i = 0; i < parts.length; i++) text += (i > 0 ? ',' : '') + partText(parts[i], parts);
  return `${text}]`;
}

function partText(part: unknown, key: unknown): string {
  if (typeof part === 'string') return /[^ !#-[\]-\ud7ff]/.test(part) ? JSON.stringify(part) : `"${part}"`;
  // -0 and 0 are one key, as in a Map.
  if (Number.isSafeInteger(part)) return String(part);
  return isKeyPart(part) ? encode(part) : refuseKey(key);
}

/** As `decode`, and quicker for the usual keys. */
export function decodeKey(text: string): unknown {
  const first = text.charCodeAt(0);
  return first >= 0x30 && first <= 0x39 ? Number(text) : decode(text);
}

function refuseKey(key: unknown): never {
  const parts: unknown[] = Array.isArray(key) ? key : [key];
  const advice = parts.some((part) => isDate(part) || isBytes(part))
    ? 'turn a Date or bytes into a number or text, as with getTime() or toString("hex")'
    : 'for a field that may be missing, write "?? null"';
  refuse(
    'BAD_KEY',
    `${preview(key)} is not a key. A key is a string, number, bigint, boolean or null, or an array of those; ${advice}.`,
  );
}

/** A copy that keeps no longer text alive. V8 makes a slice of 13 characters or more a view of the whole. */
export const detached = (text: string): string => (text.length < 13 ? text : ` ${text}`.slice(1));

/** A 30-bit hash (FNV-1a, then mixed). Timers are stored with it, so it is part of the storage format. */
export function hashText(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  return (hash ^ (hash >>> 13)) & 0x3fffffff;
}

/** Orders well-formed text by code point, as a database orders UTF-8 bytes. `<` differs above U+D7FF. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  if (a.length > 12 && !/[\ud800-\uffff]/.test(a)) return a < b ? -1 : 1;
  const length = Math.min(a.length, b.length);
  for (let i = 0; i < length; i++) {
    if (a.charCodeAt(i) !== b.charCodeAt(i)) return a.codePointAt(i)! - b.codePointAt(i)!;
  }
  return a.length - b.length;
}
