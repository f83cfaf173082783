// The text that a row was made of. It is looked for only when asked, so a row that is on time costs nothing.
import { Records } from './csv/records.ts';
import type { Chunk, TextOf } from './format.ts';

/** A row is its line, unless the format knows better. Lines are mostly asked for in order. */
export function textsIn(chunk: Chunk, own: TextOf | undefined): TextOf {
  let lines: Records | undefined;
  return (line, index) => {
    const text = own?.(line, index);
    if (text !== undefined) return text;
    const before = line - chunk.firstLine;
    if (!lines || lines.lines > before) lines = new Records(chunk.text, { delimiter: '\n' }, false);
    lines.skipTo(before);
    return lines.next() ? lines.source : undefined;
  };
}

const turns = new WeakMap<Buffer, number>();

/** Call it before reading into `scratch`. What it then wraps gives no text once a later read has begun there. */
export function whileIn(scratch: Buffer): (textOf: TextOf | undefined) => TextOf {
  const turn = (turns.get(scratch) ?? 0) + 1;
  turns.set(scratch, turn);
  return (textOf) => (line, index) => (turns.get(scratch) === turn ? textOf?.(line, index) : undefined);
}
