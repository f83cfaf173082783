import type { Layer } from './layer.ts';
import { LineBuffer, type Line } from './lines.ts';

/** The shortest bound above the line at `i` and not above the later one at `j`. */
export function boundBetween(a: Buffer, i: number, b: Buffer, j: number): string {
  let end = j;
  while (a[i++] === b[end++]);
  // It is stored as text, so it ends with a whole character.
  while ((b[end]! & 0xc0) === 0x80) end++;
  return b.toString('utf8', j, end);
}

/** Cuts sorted lines into a layer's blocks. It cuts only once half a block is left over, so that none is tiny. */
export class BlockWriter {
  readonly #layer: Layer;
  readonly #lines = new LineBuffer();
  #first: string;
  #weight = 0;
  #lastStart = 0;
  /** Where the block that is full ends, where its last line starts, and what it weighs. */
  #cut: { at: number; lastStart: number; weight: number } | undefined;
  #hasWritten = false;

  constructor(layer: Layer, first: string) {
    this.#layer = layer;
    this.#first = first;
  }

  /** Whether all its lines together are too few for a block. */
  get isSmall(): boolean {
    return !this.#hasWritten && this.#weight < this.#layer.size.weight / 4;
  }

  add(line: Line): void {
    const { start, end } = line;
    const { size } = this.#layer;
    const lines = this.#lines;
    const weight = this.#weight + end - start + size.lineWeight;
    if (weight > size.weight && lines.length > 0)
      this.#cut ??= { at: lines.length, lastStart: this.#lastStart, weight: this.#weight };
    this.#weight = weight;
    this.#lastStart = lines.length;
    lines.append(line, start, end);
    if (this.#cut && weight > 1.5 * size.weight) this.#writeFull();
  }

  #writeFull(): void {
    const { at, lastStart, weight } = this.#cut!;
    const lines = this.#lines;
    const end = boundBetween(lines.bytes, lastStart, lines.bytes, at);
    this.#layer.put({ first: this.#first, end, body: lines.bytes.subarray(0, at) });
    lines.bytes.copyWithin(0, at, lines.length);
    lines.length -= at;
    this.#lastStart -= at;
    this.#weight -= weight;
    this.#first = end;
    this.#cut = undefined;
    this.#hasWritten = true;
  }

  finish(end: string): void {
    this.#layer.put({ first: this.#first, end, body: this.#lines.written });
  }
}
