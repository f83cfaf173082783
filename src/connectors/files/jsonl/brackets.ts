// Finds where JSON values end, without parsing them. It is ours because streaming parsers cannot start in the middle
// of an array, and give up at the first bad element.

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const LF = 0x0a;
const CR = 0x0d;
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** `open`: the text ends first. `garbled`: it does, and the quotes do not pair up. `crossed`: a wrong bracket closes. */
export type NoEnd = 'open' | 'garbled' | 'crossed';

const isSpace = (code: number): boolean => code === 0x20 || code === LF || code === CR || code === 0x09;

export function pastSpaces(text: string, at: number): number {
  while (isSpace(text.charCodeAt(at))) at++;
  return at;
}

/** Where the element that starts at `from` ends: after its closing bracket, or else before the array's next comma or end. */
export function elementEnd(text: string, from: number): number | NoEnd {
  const first = text.charCodeAt(from);
  const isBracketed = first === OPEN_ARRAY || first === OPEN_OBJECT;
  const closers: number[] = [];
  let isGarbled = false;
  for (let at = from; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      at = stringEnd(text, at);
      isGarbled ||= text.charCodeAt(at) === QUOTE && !mayFollowString(text, at + 1);
    } else if (code === OPEN_ARRAY) closers.push(CLOSE_ARRAY);
    else if (code === OPEN_OBJECT) closers.push(CLOSE_OBJECT);
    else if (closers.length === 0 && (code === COMMA || code === CLOSE_ARRAY)) {
      while (isSpace(text.charCodeAt(at - 1))) at--;
      return at;
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) {
      if (closers.pop() !== code) return 'crossed';
      if (closers.length === 0 && isBracketed) return at + 1;
    }
  }
  return isGarbled ? 'garbled' : 'open';
}

/** The place of the closing quote. A string that has lost it ends with its line, so that it spoils one element only. */
function stringEnd(text: string, from: number): number {
  let lineEnd: number | undefined;
  for (let at = from + 1; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) return lineEnd === undefined || mayFollowString(text, at + 1) ? at : lineEnd;
    if (code === BACKSLASH) at++;
    else if (code === LF || code === CR) lineEnd ??= at;
  }
  return lineEnd ?? text.length;
}

function mayFollowString(text: string, at: number): boolean {
  const next = text[pastSpaces(text, at)];
  return next === undefined || next === ',' || next === ':' || next === '}' || next === ']';
}

/** The bounds of each element after `from`, up to the array's end or the first that has none. */
export function* elementsAfter(
  text: string,
  from: number,
): Generator<[number, number], { at: number; why: Stop }> {
  for (let at = from; ;) {
    let start = pastSpaces(text, at);
    const isSeparated = text[at - 1] === '[' || text[start] === ',';
    // A comma too many stands for no element.
    while (text[start] === ',') start = pastSpaces(text, start + 1);
    if (start >= text.length) return { at: start, why: 'open' };
    if (text[start] === ']') return { at: start + 1, why: 'closed' };
    const end = isSeparated ? elementEnd(text, start) : 'unseparated';
    if (typeof end === 'string') return { at: start, why: end };
    yield [start, (at = end)];
  }
}

export type Stop = NoEnd | 'closed' | 'unseparated';
