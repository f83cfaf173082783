// A file that starts with a bracket is one JSON array, or JSON Lines whose first line is an array.
import { type Piece, STDIN_NAME } from '../format.ts';
import { elementEnd, pastSpaces } from './brackets.ts';

/** Takes the start of a file as `unitsOf` gives it, and the place of the bracket. Gives nothing if it cannot tell yet. */
export function isOneArray(text: string, from: number, piece: Piece): boolean | undefined {
  const { name, exhausted, final, atLimit } = piece;
  const [first, second, third] = firstLines(text, from);
  const end = elementEnd(first!, 0);
  const isWhole = typeof end === 'number';
  if (isWhole && (second !== undefined || end < first!.length)) return false;
  const isNamedSo = /\.json(\.|$)/i.test(name);
  if (second === undefined) {
    if (!exhausted) return undefined;
    if (isNamedSo || atLimit || first === '[') return true;
    if (name !== STDIN_NAME && !/^\[\s*\{/.test(first!)) return !isWhole && !final ? undefined : false;
    if (final) return true;
    piece.notice(
      `${name} starts with an array on one line. It waits until its end or a second line shows whether that is one row.`,
    );
    return undefined;
  }
  if (first === '[') return true;
  if (!isNamedSo && !/^\[\s*([-[{"\d]|true|false|null)/.test(first!)) return false;
  // The first of many lines may have been cut short. No comma then joins the next two.
  if (third !== undefined) return /^[,\]}]/.test(third) || !isValue(second);
  if (!exhausted || (!final && isValue(second))) return undefined;
  return !isValue(second) || first!.endsWith(',');
}

/** Up to three that are not blank, without spaces around them. */
function firstLines(text: string, from: number): string[] {
  const lines: string[] = [];
  const lineEnd = /[\r\n]|$/g;
  for (let at = from; lines.length < 3 && at < text.length; at = pastSpaces(text, lineEnd.lastIndex)) {
    lineEnd.lastIndex = at;
    lines.push(text.slice(at, lineEnd.exec(text)!.index).trimEnd());
  }
  return lines;
}

function isValue(line: string): boolean {
  try {
    JSON.parse(line);
    return true;
  } catch {
    return false;
  }
}
