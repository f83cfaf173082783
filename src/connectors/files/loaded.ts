// The block that is being parsed, at a fixed place in memory, where V8 reads it fastest. A thread has one, so a
// parser must not wait or call a user's code between `load` and its last look.
import { BLOCK_BYTES } from './limits.ts';

/** A zero byte follows the block, and a word may be read from there. */
const bytes = Buffer.alloc(BLOCK_BYTES + 16);

/** Take these into constants of your own module. V8 compiles such a constant in, but looks up an import each time. */
export const memory: { readonly bytes: Buffer; readonly words: DataView } = {
  bytes,
  words: new DataView(bytes.buffer, bytes.byteOffset, bytes.length),
};

/** V8 copies a slice of up to this length. A longer one points into its parent, and keeps all of it alive. */
const COPIED_MAX = 12;

let latin1 = '';

export const canLoad = (block: Buffer | undefined): block is Buffer =>
  block !== undefined && block.length <= BLOCK_BYTES;

/** Takes valid UTF-8. Gives it as a character for each byte, to search in. */
export function load(block: Buffer): string {
  bytes.set(block);
  bytes[block.length] = 0;
  return (latin1 = block.toString('latin1'));
}

/** Text that is only looked at, and not kept. */
export const peek = (from: number, to: number): string => latin1.slice(from, to);

/** Text that may be kept for ever without keeping the block. */
export function asciiAt(from: number, to: number): string {
  if (to - from <= COPIED_MAX) return latin1.slice(from, to);
  if (to - from > 2 * COPIED_MAX) return bytes.toString('latin1', from, to);
  return latin1.slice(from, from + COPIED_MAX) + latin1.slice(from + COPIED_MAX, to);
}

export const utf8At = (from: number, to: number): string => bytes.toString(undefined, from, to);
