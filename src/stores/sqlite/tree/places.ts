// Stored: a key and a subkey as a line's place.
import { LineBuffer, valueStart, type Bytes } from './lines.ts';
import { sortLines } from './sort.ts';

/** So many places are joined at a time, which is far quicker than writing each. */
const GROUP = 1024;

/** A space and all below it become a space and a letter, which keeps the order and frees the separators. */
function escapeSubkey(subkey: string): string {
  let text = '';
  let copied = 0;
  for (let i = 0; i < subkey.length; i++) {
    const code = subkey.charCodeAt(i);
    if (code > 0x20) continue;
    text += `${subkey.slice(copied, i)} ${String.fromCharCode(0x40 + code)}`;
    copied = i + 1;
  }
  return copied === 0 ? subkey : text + subkey.slice(copied);
}

export const unescapeSubkey = (text: string): string =>
  text.replace(/ (.)/g, (_, letter: string) => String.fromCharCode(letter.charCodeAt(0) - 0x40));

export const placeOf = (key: string, subkey: string): string =>
  subkey === '' ? key : `${key}\t${escapeSubkey(subkey)}`;

/** Places, each with its separator. One more start marks their end. */
export interface Places extends Bytes {
  readonly starts: Uint32Array;
  /** Their indexes, sorted. */
  readonly order: Uint32Array;
}

export function placesOf(keys: readonly string[], subkeys?: readonly string[]): Places {
  const lines = new LineBuffer(24 * keys.length);
  const starts = new Uint32Array(keys.length + 1);
  if (subkeys?.every((subkey) => subkey === '')) subkeys = undefined;
  const end = subkeys ? '\x1f' : '\t\x1f';
  for (let from = 0; from < keys.length; from += GROUP) {
    let texts = keys.slice(from, from + GROUP);
    if (subkeys) texts = texts.map((key, i) => `${key}\t${escapeSubkey(subkeys[from + i]!)}`);
    let at = lines.length;
    const text = texts.join(end);
    lines.text(text);
    const isAscii = lines.length - at === text.length;
    lines.text(end);
    for (let i = 0; i < texts.length; i++)
      starts[from + i + 1] = at = isAscii ? at + texts[i]!.length + end.length : valueStart(lines.bytes, at);
  }
  const { bytes, view } = lines;
  return { bytes, view, starts, order: sortLines({ bytes, view }, starts.subarray(0, keys.length)) };
}
