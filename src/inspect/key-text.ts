import { decode } from '../base/codec.ts';
import { preview, refuse } from '../base/errors.ts';
import { encodeKey } from '../base/key.ts';
import type { KeyRange } from '../contracts/store.ts';
import { rangesOf, type Prefix } from './prefix.ts';

/** The encoded keys that an argument may stand for, likeliest first: text, JSON, a bigint, then text with escapes. */
export function keysFor(text: string, jsonOnly: boolean): string[] {
  const keys = new Set<string>();
  const add = (read: () => unknown): void => {
    try {
      keys.add(encodeKey(read()));
    } catch {
      // It is not JSON, or not a key.
    }
  };
  if (!jsonOnly) add(() => text);
  // The codec knows a tag only without the space that the page prints before it.
  if (!wouldRound(text)) add(() => decode(text.replace(/\{\s+"\$/g, () => '{"$')));
  if (/^-?(0|[1-9]\d*)n?$/.test(text)) add(() => BigInt(text.replace('n', '')));
  if (/^-?Infinity$/.test(text)) add(() => Number(text));
  if (!jsonOnly) add(() => unescaped(text));
  return [...keys];
}

/** JSON would round 9007199254740993, and so find its neighbour. */
function wouldRound(json: string): boolean {
  const words = json.replace(/"(?:[^"\\]|\\.)*"/g, '').split(/[\s,[\]]+/);
  return words.some((word) => /^-?\d+$/.test(word) && word !== '-0' && String(Number(word)) !== word);
}

/** The text with JSON's escapes, such as `\n`, undone. `undefined` if it has a backslash that starts none. */
export function unescaped(text: string): string | undefined {
  try {
    return text.replace(/\\(u.{0,4}|.|$)/gs, (escape) => JSON.parse(`"${escape}"`) as string);
  } catch {
    return undefined;
  }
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
