// Zero bytes stand where a file is not written yet, and where what was written is gone.
import { readSync } from 'node:fs';
import { QUIET_MS } from './limits.ts';

const ZEROS = Buffer.alloc(1024 * 1024);
const SHORTEST = ZEROS.subarray(0, 8);
/** Inside a line, fewer zeros than this are padding. */
const INNER_BYTES_MIN = 64;

/** A run of zeros in a block. */
export interface Hole {
  readonly from: number;
  /** The block's length, if it goes on beyond. */
  readonly to: number;
  readonly startsLine: boolean;
}

function endOfZeros(bytes: Buffer, from: number): number {
  let at = from;
  for (let step = Math.min(bytes.length, ZEROS.length); step > 0; step >>= 1) {
    while (at + step <= bytes.length && ZEROS.compare(bytes, at, at + step, 0, step) === 0) at += step;
  }
  return at;
}

/** The first hole that starts at `from` or later, in whole characters of `unit` bytes. */
export function holeIn(bytes: Buffer, from: number, unit: number, atEnd: boolean): Hole | undefined {
  const holeAt = (start: number): Hole => {
    const [first, end] = [start + (start % unit), endOfZeros(bytes, start)];
    const startsLine =
      first === 0 || bytes.subarray(first - unit, first).some((byte) => byte === 0x0a || byte === 0x0d);
    return { from: first, to: end - (end % unit), startsLine };
  };
  for (let at = bytes.indexOf(SHORTEST, from); at >= 0;) {
    const hole = holeAt(at);
    if (hole.startsLine || hole.to - hole.from >= INNER_BYTES_MIN || hole.to + unit > bytes.length)
      return hole;
    at = bytes.indexOf(SHORTEST, hole.to);
  }
  let start = bytes.length;
  while (atEnd && start > from && bytes[start - 1] === 0) start--;
  const last = start < bytes.length ? holeAt(start) : undefined;
  return last && last.to > last.from ? last : undefined;
}

/** Looks through long runs of zeros, and remembers what it found, since a poll would come to the same one again. */
export class ZeroRuns {
  readonly #runs = new Map<string, { version: string; atMs: number; from: number; to: number }>();

  /** Whether the file holds nothing but zeros from an offset on. Of one that is being written, that may be old news. */
  reachEnd(fd: number, id: string, version: string, from: number): boolean {
    const known = this.#runs.get(id);
    if (known && from >= known.from && from < known.to) {
      if (known.version === version || performance.now() - known.atMs < QUIET_MS)
        return known.to === Infinity;
    }
    const block = Buffer.allocUnsafe(ZEROS.length);
    let to = from;
    for (let zeros = block.length; zeros === block.length;) {
      const size = readSync(fd, block, 0, block.length, to);
      zeros = endOfZeros(block.subarray(0, size), 0);
      to = zeros === size && size < block.length ? Infinity : to + zeros;
    }
    if (this.#runs.size >= 1000) this.#runs.clear();
    this.#runs.set(id, { version, atMs: performance.now(), from, to });
    return to === Infinity;
  }
}
