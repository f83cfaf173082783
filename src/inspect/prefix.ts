// The ranges of encoded keys that have a prefix.
import { preview, refuse } from '../base/errors.ts';
import { encodeKey, isKeyPart, type Key } from '../base/key.ts';
import type { KeyRange } from '../contracts/store.ts';

/** A string's first characters, or an array's first elements. */
export type Prefix = string | Extract<Key, readonly unknown[]>;

/** The first text that is above all those which start with this one. */
function past(text: string): string {
  const characters = Array.from(text);
  let last = characters.pop()!.codePointAt(0)!;
  while (last === 0x10ffff) last = characters.pop()!.codePointAt(0)!;
  return characters.join('') + String.fromCodePoint(last === 0xd7ff ? 0xe000 : last + 1);
}

const startingWith = (text: string): KeyRange => [text, past(text)];

/** A string's or an array's key without its closing character. */
const opened = (key: Prefix): string => encodeKey(key).slice(0, -1);

export function rangesOf(prefix: Prefix): KeyRange[] {
  if (typeof prefix === 'string') {
    const ranges = [startingWith(opened(prefix))];
    // Half of a surrogate pair is escaped, and a whole pair is not.
    if (/[\ud800-\udbff]$/.test(prefix))
      ranges.push([opened(`${prefix}\udc00`), past(opened(`${prefix}\udfff`))]);
    return ranges;
  }
  if (!Array.isArray(prefix) || !Array.from(prefix).every(isKeyPart)) {
    refuse(
      'USAGE',
      `The prefix is ${preview(prefix, 80)}. Give a string's first characters, or an array with a key's first elements.`,
    );
  }
  // The next character ends the element, which tells [1] from [10].
  return (prefix.length === 0 ? [''] : [',', ']']).map((next) => startingWith(opened(prefix) + next));
}
