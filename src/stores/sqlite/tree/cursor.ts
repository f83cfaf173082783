// Going through sorted lines, from one source or several.
import { compareLines, headAt, isDeletion, lineEndIn, placeAt, UNIT, viewOf, type Line } from './lines.ts';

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

/** A place's first so many bytes are compared as two numbers, which settles nearly every comparison. */
const HEAD_BYTES = 12;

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
  readonly #weightMax: number;
  readonly #sources: readonly BufferCursor[];
  /** The two numbers of each source's line. A source that has ended has `Infinity`. */
  readonly #heads: Float64Array;
  /** A tournament of the sources: its winner, and then each match's loser. */
  readonly #matches: Int32Array;
  readonly #onHidden: ((line: Line) => void) | undefined;

  constructor(
    sources: readonly Iterable<Buffer>[],
    weightMax: number = Infinity,
    onHidden?: (line: Line) => void,
  ) {
    this.#onHidden = onHidden;
    this.#weightMax = weightMax;
    this.#sources = sources.map((buffers) => new BufferCursor(buffers));
    this.#heads = new Float64Array(2 * sources.length).fill(Infinity);
    this.#matches = new Int32Array(sources.length).fill(-1);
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
      for (;;) {
        this.#weight += weightOf(1, line.end - line.start);
        line = this.#sources[(winner = this.#advance(winner))]!;
        if (
          heads[2 * winner + 1] !== low ||
          heads[2 * winner] !== high ||
          compareAfterHead(line, this, low) !== 0
        )
          break;
        this.#onHidden?.(line);
      }
    }
    if (heads[2 * winner] === Infinity) return false;
    if (this.#weight >= this.#weightMax) {
      this.stoppedAt = placeAt(line.bytes, line.start);
      return false;
    }
    this.bytes = line.bytes;
    this.view = line.view;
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
      const first = headAt(line, line.start, 0);
      const second = headAt(line, line.start + 4, first);
      high = (first >>> 0) * 0x10000 + (second >>> 16);
      low = (second & 0xffff) * 0x100000000 + (headAt(line, line.start + 8, second) >>> 0);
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
