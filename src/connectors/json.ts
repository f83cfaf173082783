// JSON text that other programs read and write: numbers keep every digit, and dates are ISO 8601.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { randomUUID } from 'node:crypto';
import { encode } from '../base/codec.ts';
import { isDate } from '../base/realm.ts';

/** Half of what a checkpoint can store, so that a row still fits inside a state's value. */
const NESTING_MAX = 100;

/** Like `JSON.parse`, but integers beyond 2^53 become bigints, of which `onBigint` is told. */
export function parseJson(text: string, onBigint: () => void): unknown {
  const value: unknown = JSON.parse(text);
  return hasHugeNumber(value, 0) ? parseExactly(text, onBigint) : value;
}

/**
 * Parses many lines in one call, which is faster, or gives `undefined` if any needs a closer look. If no line
 * holds two objects side by side and there are as many objects as lines, then each line was exactly one. `text`
 * holds the lines.
 */
export function parseTogether(lines: readonly string[], text: string): unknown[] | undefined {
  if (!lines[0]?.startsWith('{') || /\}[ \t]*,[ \t]*\{/.test(text)) return undefined;
  try {
    const values = JSON.parse(`[${lines.join('\n,')}]`) as unknown[];
    if (values.length !== lines.length) return undefined;
    for (const value of values) {
      if (typeof value !== 'object' || !value || Array.isArray(value) || hasHugeNumber(value, 0))
        return undefined;
    }
    return values;
  } catch {
    return undefined;
  }
}

// Walking the result costs less than searching the text for long runs of digits.
function hasHugeNumber(value: unknown, depth: number): boolean {
  if (typeof value !== 'object')
    return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (value === null) return false;
  if (depth >= NESTING_MAX)
    throw new RangeError(`It is nested deeper than the limit of ${NESTING_MAX} levels.`);
  let found = false;
  if (Array.isArray(value)) {
    for (const item of value) if (hasHugeNumber(item, depth + 1)) found = true;
    return found;
  }
  for (const field in value) {
    const item = (value as Record<string, unknown>)[field];
    if (typeof item !== 'string' && hasHugeNumber(item, depth + 1)) found = true;
  }
  return found;
}

const MARK = randomUUID();

function parseExactly(text: string, onBigint: () => void): unknown {
  let inString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    if (inString || token === '"') return token;
    const number = Number(token);
    if (!Number.isFinite(number)) throw new RangeError(`The number ${token.slice(0, 40)} is too large.`);
    return Number.isSafeInteger(number) || /[.eE]/.test(token) ? token : `"${MARK}${token}"`;
  });
  return JSON.parse(marked, (_field, value: unknown) => {
    if (typeof value !== 'string' || !value.startsWith(MARK)) return value;
    onBigint();
    return BigInt(value.slice(MARK.length));
  });
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** A bigint is written as its digits and a date in ISO 8601. What else JSON cannot hold takes its tagged form. */
export function toJson(value: unknown): string {
  return isOrdinary(value) ? JSON.stringify(value) : spell(value);
}

function isOrdinary(value: unknown): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value === 'number') return Number.isFinite(value);
  if (Array.isArray(value)) return value.every(isOrdinary);
  if (typeof value !== 'object' || Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const field in value) if (!isOrdinary((value as Record<string, unknown>)[field])) return false;
  return true;
}

function spell(value: unknown): string {
  if (typeof value === 'bigint') return String(value);
  if (value === undefined) return 'null';
  if (isDate(value) && !Number.isNaN(value.getTime())) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${Array.from(value, toJson).join(',')}]`;
  if (!isRecord(value)) return encode(value);
  const fields = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${fields.map(([field, item]) => `${JSON.stringify(field)}:${toJson(item)}`).join(',')}}`;
}

/** Why a schema refused a value, as the cause of a dead letter. */
export function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const parts = issues.slice(0, 5).map(({ message, path = [] }) => {
    const field = path.map((step) => String(isRecord(step) ? step.key : step)).join('.');
    return field ? `${field}: ${message}` : message;
  });
  return `It does not fit the schema: ${parts.join('; ')}`;
}
