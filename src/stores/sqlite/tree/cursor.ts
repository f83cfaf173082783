// Going through sorted lines, from one source or several.
import { compareLines, isDeletion, lineEnd, placeAt, type Line } from './lines.ts';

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

/** Several sources in one order. Of lines at one place it gives that of the first source, and it may end early. */
export class MergedCursor implements Cursor {
  bytes: Buffer = NOTHING;
  start = 0;
  end = 0;
  /** Of the lines that it has gone past, hidden ones too. */
  weight = 0;
  /** The first place that it left, if it ended at `weightMax`. */
  stoppedAt: string | undefined;
  readonly #weightMax: number;
  readonly #sources: readonly BufferCursor[];
  /** The indexes of the sources that have lines left, as a heap with the least line on top. */
  readonly #heap: number[];

  constructor(sources: readonly Iterable<Buffer>[], weightMax: number = Infinity) {
    this.#weightMax = weightMax;
    this.#sources = sources.map((buffers) => new BufferCursor(buffers)).filter((source) => source.next());
    this.#heap = this.#sources.map((_, i) => i).sort((a, b) => (this.#isBefore(a, b) ? -1 : 1));
  }

  next(): boolean {
    let top = this.#top;
    if (top && this.end > 0 && this.stoppedAt === undefined) {
      do top = this.#advance(top);
      while (
        top &&
        this.#sources.length > 1 &&
        compareLines(top.bytes, top.start, this.bytes, this.start) === 0
      );
    }
    if (!top) return false;
    if (this.weight >= this.#weightMax) {
      this.stoppedAt = placeAt(top.bytes, top.start);
      return false;
    }
    this.bytes = top.bytes;
    this.start = top.start;
    this.end = top.end;
    return true;
  }

  get #top(): BufferCursor | undefined {
    return this.#heap.length > 0 ? this.#sources[this.#heap[0]!] : undefined;
  }

  #advance(top: BufferCursor): BufferCursor | undefined {
    const heap = this.#heap;
    this.weight += weightOf(1, top.end - top.start);
    const moved = top.next() ? heap[0]! : heap.pop()!;
    if (heap.length === 0) return undefined;
    let at = 0;
    for (let child; (child = 2 * at + 1) < heap.length; at = child) {
      if (child + 1 < heap.length && this.#isBefore(heap[child + 1]!, heap[child]!)) child++;
      if (this.#isBefore(moved, heap[child]!)) break;
      heap[at] = heap[child]!;
    }
    heap[at] = moved;
    return this.#top;
  }

  #isBefore(i: number, j: number): boolean {
    const a = this.#sources[i]!;
    const b = this.#sources[j]!;
    return (compareLines(a.bytes, a.start, b.bytes, b.start) || i - j) < 0;
  }
}

/** As `MergedCursor`, without the deletions. */
export class LiveCursor extends MergedCursor {
  override next(): boolean {
    while (super.next()) if (!isDeletion(this)) return true;
    return false;
  }
}
