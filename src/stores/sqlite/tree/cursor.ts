// Going through sorted lines, from one source or several.
import { compareLines, isDeletion, lineEnd, placeAt, UNIT, type Line } from './lines.ts';

/** It starts before its first line. A line's bytes stay as they are after it has moved on. */
export interface Cursor extends Line {
  next(): boolean;
}

const NOTHING = Buffer.alloc(0);

/** What lines count for in a limit: their bytes, and the work that any line takes. */
export const weightOf = (lines: number, bytes: number): number => 64 * lines + bytes;

/** The lines of buffers that hold whole lines. */
export class BufferCursor implements Cursor {
  bytes: Buffer = NOTHING;
  start = 0;
  end = 0;
  readonly #buffers: Iterator<Buffer>;

  constructor(buffers: Iterable<Buffer>) {
    this.#buffers = buffers[Symbol.iterator]();
  }

  next(): boolean {
    while (this.end === this.bytes.length) {
      const { done, value } = this.#buffers.next();
      if (done) return false;
      this.bytes = value;
      this.end = 0;
    }
    this.end = lineEnd(this.bytes, (this.start = this.end));
    return true;
  }
}

/** A place's first so many bytes are compared as two numbers, which settles nearly every comparison. */
const HEAD_BYTES = 12;

/** Several sources in one order. Of lines at one place it gives that of the first source, and it may end early. */
export class MergedCursor implements Cursor {
  bytes: Buffer = NOTHING;
  start = 0;
  end = 0;
  /** The first place that it left, if it ended at `weightMax`. */
  stoppedAt: string | undefined;
  /** What is left of `weightMax`. Hidden lines count too. */
  #weightLeft: number;
  readonly #sources: readonly BufferCursor[];
  /** The two numbers of each source's line. A source that has ended has `Infinity`. */
  readonly #heads: number[];
  /** A tournament of the sources: its winner, and then each match's loser. */
  readonly #matches: number[];

  constructor(sources: readonly Iterable<Buffer>[], weightMax: number = Infinity) {
    this.#weightLeft = weightMax;
    this.#sources = sources.map((buffers) => new BufferCursor(buffers));
    this.#heads = new Array<number>(2 * sources.length).fill(Infinity);
    this.#matches = sources.map(() => -1);
    sources.forEach((_, i) => this.#advance(i));
  }

  next(): boolean {
    const heads = this.#heads;
    let winner = this.#matches[0]!;
    let line = this.#sources[winner]!;
    if (this.end > 0 && this.stoppedAt === undefined) {
      const high = heads[2 * winner]!;
      const low = heads[2 * winner + 1]!;
      if (high === Infinity) return false;
      do {
        this.#weightLeft -= weightOf(1, line.end - line.start);
        line = this.#sources[(winner = this.#advance(winner))]!;
      } while (
        heads[2 * winner + 1] === low &&
        heads[2 * winner] === high &&
        compareAfterHead(line, this, low) === 0
      );
    }
    if (heads[2 * winner] === Infinity) return false;
    if (this.#weightLeft <= 0) {
      this.stoppedAt = placeAt(line.bytes, line.start);
      return false;
    }
    this.bytes = line.bytes;
    this.start = line.start;
    this.end = line.end;
    return true;
  }

  /** Moves a source on and plays its matches again. Gives the winner. */
  #advance(source: number): number {
    const heads = this.#heads;
    const matches = this.#matches;
    const line = this.#sources[source]!;
    let high = Infinity;
    let low = Infinity;
    if (line.next()) {
      const { bytes } = line;
      // Past the end of the place, its separator is read again and again.
      let at = line.start;
      high = low = 0;
      for (let i = 0, byte; i < HEAD_BYTES / 2; i++, at += byte === UNIT ? 0 : 1)
        high = 256 * high + (byte = bytes[at]!);
      for (let i = 0, byte; i < HEAD_BYTES / 2; i++, at += byte === UNIT ? 0 : 1)
        low = 256 * low + (byte = bytes[at]!);
    }
    heads[2 * source] = high;
    heads[2 * source + 1] = low;
    for (let match = (source + matches.length) >> 1; match > 0; match >>= 1) {
      const rival = matches[match]!;
      // While the tournament is set up, the first to reach a match waits there.
      if (rival < 0) return (matches[match] = source);
      const rivalHigh = heads[2 * rival]!;
      const rivalLow = heads[2 * rival + 1]!;
      if (rivalHigh > high || (rivalHigh === high && rivalLow > low)) continue;
      if (rivalHigh === high && rivalLow === low) {
        const order =
          high === Infinity ? 0 : compareAfterHead(this.#sources[rival]!, this.#sources[source]!, low);
        if ((order || rival - source) > 0) continue;
      }
      matches[match] = source;
      source = rival;
      high = rivalHigh;
      low = rivalLow;
    }
    return (matches[0] = source);
  }
}

/** For lines with the same head, whose second number is `low`. */
function compareAfterHead(a: Line, b: Line, low: number): number {
  return (low & 0xff) === UNIT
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
