// Which keys a search finds, given what was typed or pasted.
import { dataText } from '../base/data-text.ts';
import { compareText } from '../base/key.ts';
import { keysFor, unescaped } from './key-text.ts';

/** The keys that the text stands for as a whole. The one that is printed so comes first. */
export function exactKeys(text: string): string[] {
  if (text === '') return [];
  const keys = [...new Set([...keysFor(text, false), ...keysFor(text.trim() || text, false)])];
  const isPrintedSo = (key: string): number => Number(dataText(JSON.parse(key)) === text);
  return keys.sort((a, b) => isPrintedSo(b) - isPrintedSo(a));
}

/** How a stored key may start with some text: as a string, as an array's first string, or in its JSON. In order. */
export function prefixStarts(text: string): string[] {
  if (text === '') return [''];
  const quoted = JSON.stringify(text).slice(0, -1);
  const starts = [quoted, `[${quoted}`, ...(/\p{Cc}/u.test(text) ? [] : [text])];
  if (/^-?\d+$/.test(text)) starts.push(`[${text}`, `{"$bigint":"${text}`);
  return apart(starts);
}

/** As `prefixStarts`, and also for the start of a key as it is printed: with spaces, escapes or an ellipsis. */
export function searchStarts(text: string): string[] {
  const uncut = text.replace(/(?<=.)…$/s, '');
  const starts = [...prefixStarts(text), ...prefixStarts(uncut), ...prefixStarts(unescaped(uncut) ?? uncut)];
  if (/^["[{]/.test(uncut)) starts.push(asStored(uncut));
  return apart(starts.filter((start) => !/[^ -\uffff]/.test(start)));
}

/** The start of some JSON, without its spaces, and with the escapes that a stored key has. */
function asStored(json: string): string {
  return json.replace(
    /\s+|"((?:[^"\\]|\\u[\da-f]{4}|\\[^u])*)("|\\.{0,4}$|$)/gis,
    (all, body?: string, end?: string) => {
      if (body === undefined) return '';
      const text = unescaped(body);
      return text === undefined ? all : JSON.stringify(text).slice(0, end === '"' ? undefined : -1);
    },
  );
}

function apart(starts: readonly string[]): string[] {
  return [...new Set(starts)]
    .filter((start) => !starts.some((other) => other !== start && start.startsWith(other)))
    .sort(compareText);
}
