// Reads a file that is one JSON array, element by element. Reading always stops right after an element, and never
// passes the closing bracket, so an array that is saved again with more elements is a file that has grown.
import { isAscii } from 'node:buffer';
import { refuse } from '../../../base/errors.ts';
import { option } from '../../../base/spelling.ts';
import { parseJson } from '../../json.ts';
import { type Cut, DAMAGED, type Piece, type Rejected } from '../format.ts';
import { BLOCK_BYTES, excerpt, RECORD_BYTES_MAX } from '../limits.ts';
import { decodeText, repaired, unitBytes, unitsOf } from '../text.ts';
import { elementsAfter, pastSpaces, type Stop } from './brackets.ts';
import { isOneArray } from './form.ts';
import { causeOf, noticeBigints } from './parse.ts';

/** A storage format: the mark of a file that is one array. */
export interface ArrayLayout {
  /** How many have been read. */
  readonly elements: number;
}

export interface Elements extends Cut<unknown, ArrayLayout> {
  readonly textOf: (line: number, index: number) => string;
}

/** Gives nothing for JSON Lines. */
export function cutArray(piece: Piece, layout: ArrayLayout | undefined, limit: number): Elements | undefined {
  const { again } = piece;
  if (!layout && (piece.lines > 0 || (again && !again.layout))) return undefined;
  // A first reading stopped right after an element, which may be a number that nothing else would end.
  const units = unitsOf(piece.bytes, piece.encoding) + (again?.stopsShort ? ']' : '');
  const taken = new Taken(piece, units, layout?.elements ?? 0);
  let from = 0;
  if (!layout) {
    from = pastSpaces(units, 0);
    if (from * unitBytes(piece.encoding) === piece.bytes.length && !piece.atLimit) return taken.result(true);
    const isArray = units[from] === '[' && (again !== undefined || isOneArray(units, from, piece));
    if (!isArray) return isArray === false ? undefined : taken.result(false);
    from++;
  }
  const elements = elementsAfter(units, from);
  for (let next = elements.next(); ; next = elements.next()) {
    if (next.done) return taken.result(finish(piece, units, taken, next.value));
    const [start, end] = next.value;
    taken.add(start, end);
    if (taken.texts.length >= limit || end > BLOCK_BYTES) return taken.result(false);
  }
}

/** Deals with what follows the last whole element. Says whether that is the array's end and the piece's. */
function finish(piece: Piece, units: string, taken: Taken, { at, why }: { at: number; why: Stop }): boolean {
  const rest = pastSpaces(units, at);
  if (why === 'closed' && rest === units.length) return true;
  // The elements before a fault are given first.
  if (taken.texts.length > 0) return false;
  const stop = (problem: string): never =>
    refuse(
      'INPUT_FORMAT',
      `${piece.name}:${taken.lineAt(rest)}: ${problem} Correct it there, and run again.`,
    );
  const element = `element ${taken.count + 1} of the array`;
  if (why === 'closed') {
    refuse(
      'INPUT_FORMAT',
      `${piece.name}:${taken.lineAt(rest)}: the file was read as one JSON array, but more follows that array's end. ` +
        `Move the rest to a file of its own. If each line is meant as one row, name the file *.jsonl and count it anew with ${option('reset')}.`,
    );
  }
  if (why === 'unseparated') stop(`a comma is missing before ${element}.`);
  if (why === 'crossed' || (why === 'garbled' && piece.exhausted && units.trimEnd().endsWith(']')))
    stop(`the brackets or quotes of ${element} do not pair up, so its end cannot be found.`);
  if (piece.atLimit)
    stop(
      `${element} is longer than the limit of ${RECORD_BYTES_MAX / 2 ** 20} MiB, or lacks a closing bracket or quote.`,
    );
  if (piece.closed && at < units.length) taken.addUnfinished(at, units.length);
  else if (piece.final) {
    piece.notice(
      `${piece.name} ends before its array does. ` +
        (piece.closed ? 'Elements may be missing.' : 'It waits for the rest, which a later run reads.'),
    );
  }
  return false;
}

/** What the elements of a piece have given so far. */
class Taken {
  readonly texts: string[] = [];
  readonly #rows: unknown[] = [];
  readonly #rowTexts: string[] = [];
  readonly #numbers: number[] = [];
  readonly #rejected: Rejected[] = [];
  readonly #piece: Piece;
  readonly #units: string;
  readonly #isAscii: boolean;
  readonly #before: number;
  readonly #onBigint = (): void => noticeBigints(this.#piece);
  readonly #lineEnds = /\r\n?|\n|$/g;
  /** The line that was last asked for, and where it ends. */
  #line: number;
  #lineEnd: number;
  #end = 0;
  #lastLine: number;

  constructor(piece: Piece, units: string, before: number) {
    this.#piece = piece;
    this.#units = units;
    this.#isAscii = unitBytes(piece.encoding) === 1 && isAscii(piece.bytes);
    this.#before = before;
    this.#line = Math.max(piece.lines, 1);
    this.#lastLine = piece.lines;
    this.#lineEnd = this.#lineEnds.exec(units)!.index;
  }

  /** With those of earlier pieces. */
  get count(): number {
    return this.#before + this.texts.length;
  }

  /** Places are asked for in order. */
  lineAt(at: number): number {
    for (; this.#lineEnd < at; this.#line++) this.#lineEnd = this.#lineEnds.exec(this.#units)!.index;
    return this.#line;
  }

  add(start: number, end: number): void {
    const { text, damaged, line } = this.#take(start, end);
    try {
      if (damaged) throw new RangeError(DAMAGED);
      this.#rows.push(parseJson(text, this.#onBigint));
      this.#numbers.push(line);
      this.#rowTexts.push(text);
    } catch (error) {
      this.#reject(line, causeOf(error as Error), text);
    }
  }

  /** Even if it is valid it is no row, since a number may have lost digits. */
  addUnfinished(start: number, end: number): void {
    const { text, line } = this.#take(start, end);
    this.#reject(
      line,
      'The input ends in the middle of it, and any elements after it are missing.',
      excerpt(text),
    );
  }

  #take(start: number, end: number): { text: string; damaged?: boolean; line: number } {
    const { bytes, encoding } = this.#piece;
    const unit = unitBytes(encoding);
    const { text, damaged } = this.#isAscii
      ? { text: this.#units.slice(start, end), damaged: false }
      : decodeText(bytes.subarray(start * unit, end * unit), encoding);
    const line = this.lineAt(start);
    this.texts.push(text);
    this.#lastLine = this.lineAt((this.#end = end));
    return { text, damaged, line };
  }

  #reject(line: number, cause: string, text: string): void {
    this.#rejected.push({
      line,
      cause: `Element ${this.count} of the array: ${cause}`,
      text: repaired(text),
    });
  }

  result(isEnd: boolean): Elements {
    const { texts } = this;
    return {
      rows: this.#rows,
      textOf: (_, index) => this.#rowTexts[index]!,
      numbers: this.#numbers,
      rejected: this.#rejected,
      texts,
      lines: this.#lastLine - this.#piece.lines,
      length: this.#end * unitBytes(this.#piece.encoding),
      layout: texts.length > 0 ? { elements: this.count } : undefined,
      isEnd,
    };
  }
}
