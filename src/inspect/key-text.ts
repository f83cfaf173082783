import { decode } from '../base/codec.ts';
import { encodeKey } from '../base/key.ts';

/** The encoded keys that an argument may stand for, likeliest first: text, JSON, then a bigint. */
export function keysFor(text: string, jsonOnly: boolean): string[] {
  const keys = jsonOnly ? [] : [encodeKey(text)];
  // JSON would round 9007199254740993, and so find its neighbour.
  const rounds = /^-?\d+$/.test(text) && text !== '-0' && String(Number(text)) !== text;
  try {
    if (!rounds) keys.push(encodeKey(decode(text)));
  } catch {
    // It is not JSON, or not the JSON of a key.
  }
  if (/^-?(0|[1-9]\d*)n?$/.test(text)) keys.push(encodeKey(BigInt(text.replace('n', ''))));
  return keys;
}
