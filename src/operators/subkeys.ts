// Subkeys that sort by time, and helpers that every operator uses.
import { decode, encode } from '../base/codec.ts';

export const TIME_TEXT_LENGTH = 17;

/** ASCII of a fixed length that sorts as the times do, before 1970 too. */
export function timeText(ms: number): string {
  const digits = ms < 0 ? Math.max(Number.MAX_SAFE_INTEGER + ms, 0) : Math.min(ms, Number.MAX_SAFE_INTEGER);
  return (ms < 0 ? 'n' : 'p') + String(digits).padStart(TIME_TEXT_LENGTH - 1, '0');
}

/** The time whose `timeText` stands in `text` at `at`. */
export function timeAt(text: string, at: number): number {
  const digits = Number(text.slice(at + 1, at + TIME_TEXT_LENGTH));
  return text[at] === 'n' ? digits - Number.MAX_SAFE_INTEGER : digits;
}

/** The same JSON in printable ASCII, so that it can be the bound of a range. */
export function asciiJson(json: string): string {
  return json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A private copy, for a value that user code gets more than once and may change. */
export function copy<T>(value: T): T {
  return typeof value === 'object' && value !== null ? (decode(encode(value)) as T) : value;
}
