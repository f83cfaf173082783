// Going through sorted lines, from one source or several.
import {
  compareLines,
  headAt,
  isDeletion,
  lineEndIn,
  marksOf,
  placeAt,
  UNIT,
  UNITS,
  unitsFrom,
  viewOf,
  type Line,
} from './lines.ts';

/** It starts before its first line. A line's bytes stay as they are after it has moved on. */
export interface Cursor extends Line {
  next(): boolean;
}

const NOTHING = Buffer.alloc(0);
const NO_VIEW = viewOf(NOTHING);

/** What lines count for in a limit: their bytes, and the work that any line takes. */
export const weightOf = (lines: number, bytes: number): number => 64 * lines + bytes;

/** The lines of buffers that hold whole lines. */
export class BufferCursor implements Cursor {
  bytes: Buffer = NOTHING;
  view: DataView = NO_VIEW;
  start = 0;
  end = 0;
  readonly #buffers: Iterator<Buffer>;

  constructor(buffers: Iterable<Buffer>) {
    this.#buffers = buffers[Symbol.iterator]();
  }

  next(): boolean {
    if (this.end === this.bytes.length && !this.#nextBuffer()) return false;
    this.end = lineEndIn(this, (this.start = this.end));
    return true;
  }

  #nextBuffer(): boolean {
    for (;;) {
      const { done, value } = this.#buffers.next();
      if (done) return false;
      if (value.length === 0) continue;
      this.bytes = value;
      this.view = viewOf(value);
      this.end = 0;
      return true;
    }
  }
}

/** A place's first words are compared as numbers, which settles nearly every comparison. Their signs are flipped. */
const HEAD_WORDS = 4;
const HEAD_BYTES = 4 * HEAD_WORDS;
const SIGN = 1 << 31;
/** The first word of a source that has ended. No UTF-8 has such bytes. */
const ENDED = ~SIGN;

/** Several sources in one order. Of lines at one place it gives that of the first source, and it may end early. */
export class MergedCursor implements Cursor {
  bytes: Buffer = NOTHING;
  view: DataView = NO_VIEW;
  start = 0;
  end = 0;
  /** The first place that it left, if it ended at `weightMax`. */
  stoppedAt: string | undefined;
  /** Of the lines that it has passed, hidden ones too. */
  #weight = 0;
  #weightMax: number;
  readonly #more: (() => number) | undefined;
  readonly #sources: readonly BufferCursor[];
  /** The head of each source's line. */
  readonly #heads: Int32Array;
  /** A tournament of the sources: its winner, and then each match's loser. */
  readonly #matches: Int32Array;
  readonly #onHidden: ((line: Line) => void) | undefined;

  constructor(
    sources: readonly Iterable<Buffer>[],
    weightMax: number = Infinity,
    onHidden?: (line: Line) => void,
    /** Asked at `weightMax` for the weight that it may go on by. */
    more?: () => number,
  ) {
    this.#more = more;
    this.#onHidden = onHidden;
    this.#weightMax = weightMax;
    this.#sources = sources.map((buffers) => new BufferCursor(buffers));
    this.#heads = new Int32Array(HEAD_WORDS * sources.length);
    this.#matches = new Int32Array(sources.length).fill(-1);
    for (let source = 0; source < sources.length; source++) {
      this.#advance(source);
      this.#play(source);
    }
  }

  next(): boolean {
    const heads = this.#heads;
    let winner = this.#matches[0]!;
    let line = this.#sources[winner]!;
    if (this.end > 0 && this.stoppedAt === undefined) {
      let at = HEAD_WORDS * winner;
      const a = heads[at]!;
      const b = heads[at + 1]!;
      const c = heads[at + 2]!;
      const d = heads[at + 3]!;
      if (a === ENDED) return false;
      for (;;) {
        this.#weight += weightOf(1, line.end - line.start);
        this.#advance(winner);
        line = this.#sources[(winner = this.#play(winner))]!;
        at = HEAD_WORDS * winner;
        const differs = (heads[at]! ^ a) | (heads[at + 1]! ^ b) | (heads[at + 2]! ^ c) | (heads[at + 3]! ^ d);
        if (differs !== 0 || compareAfterHead(line, this, d) !== 0) break;
        this.#onHidden?.(line);
      }
    }
    if (heads[HEAD_WORDS * winner] === ENDED) return false;
    if (this.#weight >= this.#weightMax && !this.#goesOn()) {
      this.stoppedAt = placeAt(line.bytes, line.start);
      return false;
    }
    this.bytes = line.bytes;
    this.view = line.view;
    this.start = line.start;
    this.end = line.end;
    return true;
  }

  #goesOn(): boolean {
    if (this.stoppedAt === undefined) this.#weightMax = this.#weight + (this.#more?.() ?? 0);
    return this.#weight < this.#weightMax;
  }

  /** Moves a source on, and reads its head. */
  #advance(source: number): void {
    const heads = this.#heads;
    const line = this.#sources[source]!;
    let head = HEAD_WORDS * source;
    const last = head + HEAD_WORDS;
    let at = line.end;
    if (at + HEAD_BYTES > line.bytes.length) return this.#advanceNearEnd(line, head);
    // As `headAt` and `next` would, in one pass.
    line.start = at;
    for (const { view } = line; head < last; at += 4) {
      const word = view.getInt32(at);
      const marks = marksOf(word, UNIT);
      heads[head++] = (marks === 0 ? word : unitsFrom(word, marks)) ^ SIGN;
      if (marks !== 0) break;
    }
    while (head < last) heads[head++] = UNITS ^ SIGN;
    line.end = lineEndIn(line, at);
  }

  #advanceNearEnd(line: BufferCursor, head: number): void {
    const hasLine = line.next();
    for (let i = 0, word = 0; i < HEAD_WORDS; i++) {
      word = hasLine ? headAt(line, line.start + 4 * i, word) : i === 0 ? ENDED ^ SIGN : UNITS;
      this.#heads[head + i] = word ^ SIGN;
    }
  }

  /** Plays a source's matches again, and gives the winner. */
  #play(source: number): number {
    const heads = this.#heads;
    const matches = this.#matches;
    for (let match = (source + matches.length) >> 1; match > 0; match >>= 1) {
      const rival = matches[match]!;
      // While the tournament is set up, the first to reach a match waits there.
      if (rival < 0) return (matches[match] = source);
      const i = HEAD_WORDS * rival;
      const j = HEAD_WORDS * source;
      let a = heads[i]!;
      let b = heads[j]!;
      if (
        a === b &&
        (a = heads[i + 1]!) === (b = heads[j + 1]!) &&
        (a = heads[i + 2]!) === (b = heads[j + 2]!) &&
        (a = heads[i + 3]!) === (b = heads[j + 3]!)
      ) {
        a = compareAfterHead(this.#sources[rival]!, this.#sources[source]!, a) || rival - source;
        b = 0;
      }
      // The two change places if the rival wins. A branch would be guessed wrongly half the time.
      const swap = (source ^ rival) & (0 - +(a < b));
      matches[match] = rival ^ swap;
      source ^= swap;
    }
    return (matches[0] = source);
  }
}

/** For lines with the same head, whose last word is given. */
function compareAfterHead(a: Line, b: Line, word: number): number {
  return (word & 0xff) === UNIT
    ? 0
    : compareLines(a.bytes, a.start + HEAD_BYTES, b.bytes, b.start + HEAD_BYTES);
}

/** As `MergedCursor`, without the deletions. */
export class LiveCursor extends MergedCursor {
  override next(): boolean {
    while (super.next()) if (!isDeletion(this)) return true;
    return false;
  }
}
