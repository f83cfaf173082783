// Turns a chunk of JSON Lines into values: by a compiled parser where it can, and by `JSON.parse` elsewhere.
import { parseJson, parseTogether } from '../../json.ts';
import { type Chunk, DAMAGED, endsLine, numbersOf, type Parsed, type Rejected } from '../format.ts';
import { canLoad, load } from '../loaded.ts';
import { decodeText, isDamaged, repaired, splitLines } from '../text.ts';
import type { Learner } from './learner.ts';
import { escapedStrings } from './values.ts';

export type Values = Parsed<unknown, never>;

/** What handing one string to `JSON.parse` wastes, in lines. */
const ESCAPED_WASTE = 0.125;

export function parseChunk(chunk: Chunk, limit: number, learner: Learner): Values {
  if (!learner.isResting && canLoad(chunk.utf8)) return parseByShape(chunk, chunk.utf8, limit, learner);
  const parsed = parsePlainly(chunk, limit);
  if (learner.isResting) learner.settle(parsed.lines, 0);
  return parsed;
}

function parsePlainly(chunk: Chunk, limit: number): Values {
  const lines = splitLines(chunk.text);
  // Other text takes longer to join than is saved.
  const rows = chunk.isAscii ? parseTogether(lines.slice(0, limit), chunk.text) : undefined;
  if (rows)
    return { rows, numbers: chunk.firstLine, rejected: [], lines: rows.length, whole: lines.length <= limit };
  const taken = new Taken(chunk);
  const unended = endsLine(chunk.text) ? -1 : lines.length - 1;
  for (let i = 0; i < lines.length && taken.size < limit; i++) {
    if (taken.add(lines[i]!, i !== unended) === 'waits') break;
  }
  return taken.result(taken.lines === lines.length);
}

function parseByShape(chunk: Chunk, block: Buffer, limit: number, learner: Learner): Values {
  const { readRows } = learner;
  const taken = new Taken(chunk);
  const { rows, rejected } = taken;
  const latin1 = load(block);
  const find = (char: string, from: number): number => latin1.indexOf(char, from) >>> 0;
  const escapedBefore = escapedStrings;
  let missed = 0;
  let at = 0;
  // The next of each, found once and not for every line.
  let lf = -1;
  let cr = -1;
  for (;;) {
    const before = rows.length;
    if (readRows) at = readRows(at, rows, limit - rejected.length);
    if (at >= block.length || taken.size >= limit) break;
    if (lf < at) lf = find('\n', at);
    if (cr < at) cr = find('\r', at);
    const end = Math.min(lf, cr, block.length);
    const isCrlf = end === cr && lf === cr + 1;
    const line = chunk.isAscii ? latin1.slice(at, end) : decodeText(block.subarray(at, end)).text;
    const run = rows.length - before;
    const outcome = taken.add(line, end < block.length);
    if (outcome === 'waits') break;
    if (outcome === 'row' && (end === lf || isCrlf)) learner.missed(line, isCrlf ? '\r\n' : '\n', run);
    if (outcome !== 'blank') missed++;
    at = Math.min(end + (isCrlf ? 2 : 1), block.length);
  }
  learner.settle(taken.lines, missed + (escapedStrings - escapedBefore) * ESCAPED_WASTE);
  return { ...taken.result(at === block.length), length: at };
}

export const noticeBigints = (file: Pick<Chunk, 'name' | 'notice'>): void =>
  file.notice(`${file.name} has integers beyond 2^53, which are read as bigints.`);

export const causeOf = (error: Error): string =>
  error instanceof SyntaxError ? `It is not valid JSON: ${error.message}` : error.message;

/** What the lines of a chunk have given so far. */
class Taken {
  readonly rows: unknown[] = [];
  readonly rejected: Rejected[] = [];
  readonly #chunk: Chunk;
  /** The numbers of the lines that gave no row. */
  readonly #skipped: number[] = [];
  readonly #onBigint = (): void => noticeBigints(this.#chunk);

  constructor(chunk: Chunk) {
    this.#chunk = chunk;
  }

  get size(): number {
    return this.rows.length + this.rejected.length;
  }

  get lines(): number {
    return this.rows.length + this.#skipped.length;
  }

  /** Takes the next line, unless it may be half written. */
  add(text: string, isEnded: boolean): 'row' | 'blank' | 'rejected' | 'waits' {
    const { firstLine, damaged, closed } = this.#chunk;
    const line = firstLine + this.lines;
    if (text[0] !== '{' && text.trim() === '') {
      this.#skipped.push(line);
      return 'blank';
    }
    try {
      if (damaged && isDamaged(text)) throw new RangeError(DAMAGED);
      this.rows.push(parseJson(text, this.#onBigint));
      return 'row';
    } catch (error) {
      if (!isEnded && !closed) return 'waits';
      this.rejected.push({ line, cause: causeOf(error as Error), text: repaired(text) });
      this.#skipped.push(line);
      return 'rejected';
    }
  }

  result(whole: boolean): Values {
    const { rows, rejected, lines } = this;
    const numbers = numbersOf(this.#chunk.firstLine, rows.length, this.#skipped);
    return { rows, numbers, rejected, lines, whole };
  }
}
