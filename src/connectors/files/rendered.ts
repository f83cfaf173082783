// A delivery as the bytes that it adds to a file.
import { wholeOf, type Parts } from '../parts.ts';
import { readAt } from './content.ts';

/** Up to so many bytes are kept from the first pass over a delivery. A larger one is rendered twice. */
const KEPT_BYTES_MAX = 32 << 20;

/** How one delivery is written. The same rows must give the same text, however they are cut into parts. */
export interface Rendering<T, L> {
  /** What goes before the first row. */
  readonly head: string;
  readonly layout?: L;
  textOf(rows: readonly T[]): string;
}

export interface Rendered {
  readonly length: number;
  /** How much of it an earlier try left in the file, or `undefined` if other bytes are there. */
  readonly written: number | undefined;
  readonly buffers: AsyncIterable<Buffer> | readonly Buffer[];
}

async function* buffersOf<T>(parts: Parts<T>, rendering: Rendering<T, unknown>): AsyncGenerator<Buffer> {
  let { head } = rendering;
  for await (const rows of parts) {
    if (rows.length === 0) continue;
    yield Buffer.from(head + rendering.textOf(rows));
    head = '';
  }
}

/**
 * Goes through all of a delivery, so that a row is refused before any is written, and compares it with the bytes of
 * a file between two places. `fd` is asked anew after each wait.
 */
export async function render<T>(
  parts: Parts<T>,
  rendering: Rendering<T, unknown>,
  { fd, from, to }: { fd: () => number; from: number; to: number },
): Promise<Rendered> {
  let kept: Buffer[] | undefined = [];
  let length = 0;
  let written = 0;
  for await (const bytes of buffersOf(parts, rendering)) {
    const surplus = Math.min(to - from - length, bytes.length);
    if (surplus > 0) {
      const found = readAt(fd(), from + length, surplus);
      const differs = found.equals(bytes.subarray(0, found.length))
        ? -1
        : found.findIndex((byte, i) => byte !== bytes[i]);
      // A power cut can leave zeros where a write had not reached the disk.
      if (differs >= 0 && found.some((byte, i) => byte !== bytes[i] && byte !== 0))
        return { length, written: undefined, buffers: [] };
      if (written === length) written += differs < 0 ? found.length : differs;
    }
    length += bytes.length;
    if (length > KEPT_BYTES_MAX && !wholeOf(parts)) kept = undefined;
    kept?.push(bytes);
  }
  return { length, written, buffers: kept ?? buffersOf(parts, rendering) };
}
