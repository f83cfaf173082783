import { decode } from '../base/codec.ts';
import { preview, refuse } from '../base/errors.ts';
import { encodeKey } from '../base/key.ts';
import type { KeyRange } from '../contracts/store.ts';
import { rangesOf, type Prefix } from './prefix.ts';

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

/** The keys that a prefix given as text may stand for: strings that start with it, and arrays, if it is the JSON of one. */
export function rangesFor(text: string, jsonOnly: boolean): KeyRange[] {
  const ranges = jsonOnly ? [] : rangesOf(text);
  try {
    const prefix = decode(text);
    if (jsonOnly || Array.isArray(prefix)) ranges.push(...rangesOf(prefix as Prefix));
  } catch {
    if (jsonOnly)
      refuse(
        'USAGE',
        `The prefix ${preview(text)} is not the JSON of a string, or of a key's first elements.`,
      );
  }
  return ranges;
}
