import type { OutboxPart } from '../../contracts/store.ts';

/** A longer text would be a large object to V8, which costs fresh pages of memory each time. */
const PART_LENGTH = 100_000;

/** Cuts one sink's encoded rows into parts of the outbox. They are bytes at once, so that no row's text lives long. */
export class PartWriter {
  readonly #sink: string;
  readonly #rowsMax: number;
  readonly #onPart: (part: OutboxPart, rows: number) => void;
  #texts: string[] = [];
  #length = 0;

  constructor(sink: string, rowsMax: number, onPart: (part: OutboxPart, rows: number) => void) {
    this.#sink = sink;
    this.#rowsMax = rowsMax;
    this.#onPart = onPart;
  }

  add(text: string): void {
    this.#length += text.length;
    if (this.#texts.push(text) >= this.#rowsMax || this.#length >= PART_LENGTH) this.seal();
  }

  seal(): void {
    const texts = this.#texts;
    if (texts.length === 0) return;
    this.#texts = [];
    this.#length = 0;
    const text = texts.join(',');
    const rows = Buffer.allocUnsafeSlow(Buffer.byteLength(text) + 2);
    rows[0] = 0x5b;
    rows.write(text, 1);
    rows[rows.length - 1] = 0x5d;
    this.#onPart({ sink: this.#sink, rows }, texts.length);
  }
}
