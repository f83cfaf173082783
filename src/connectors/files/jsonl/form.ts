// Tells from its first lines whether a file is JSON Lines, one array, or another document.
import { refuse } from '../../../base/errors.ts';
import { type Chunk, type Piece, STDIN_NAME } from '../format.ts';
import { elementEnd, pastSpaces } from './brackets.ts';

const NAMED_JSON = /\.json(\.|$)/i;
/** Comments, and the fence of a Markdown block. */
const PREAMBLE = /^(?:\s*(?:(?:\/\/|#|```)[^\r\n]*|\/\*[^]*?\*\/)){0,100}\s*/;

/** Takes the start of a file as `unitsOf` gives it, and the place of the bracket. Gives nothing if it cannot tell yet. */
export function isOneArray(text: string, from: number, piece: Piece): boolean | undefined {
  const { name, exhausted, final, atLimit } = piece;
  const [first, second, third] = firstLines(text, from);
  const end = elementEnd(first!, 0);
  const isWhole = typeof end === 'number';
  if (isWhole && (second !== undefined || end < first!.length)) return false;
  const isNamedSo = NAMED_JSON.test(name);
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

/**
 * Refuses a document that is spread over lines, of which some would pass for rows. Takes the first chunk of a file that
 * is not one array. Gives false if it takes more lines to tell.
 */
export function isLineByLine({ text, name, exhausted }: Chunk): boolean {
  const preamble = PREAMBLE.exec(text)![0];
  const [first = '', second] = firstLines(text, preamble.length);
  const isOpen = /^[[{]/.test(first) && /[[{,]$/.test(first);
  if (second === undefined && !exhausted && (isOpen || first === '')) return false;
  const isSpread =
    isOpen &&
    second !== undefined &&
    (first === '[' || /^"|[[{,]$/.test(second)) &&
    !(first.length > 1 && isValue(second));
  if (preamble.trim() !== '' && first.startsWith('[')) {
    const isAlone = NAMED_JSON.test(name) && exhausted && (second ?? '```') === '```';
    if (!isSpread && !isAlone) return true;
    refuse(
      'INPUT_FORMAT',
      `${name} has text that is not JSON above its array. Remove that, and any below it.`,
    );
  }
  if (!isSpread || first.startsWith('[')) return true;
  refuse(
    'INPUT_FORMAT',
    `${name} is JSON spread over many lines, but readJsonl needs one value on each line, or one array. ` +
      `Convert it with "jq -c .", or with "jq -c '.FIELD[]'" if a field holds the rows.`,
  );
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
