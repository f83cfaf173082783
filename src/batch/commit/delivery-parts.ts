import { decode } from '../../base/codec.ts';
import { pieces } from '../../base/pieces.ts';
import type { Slicer } from '../../base/slicer.ts';
import type { OutboxEntry } from '../../contracts/store.ts';

/** The rows of so much text are gone before the garbage collector has to copy them. */
const PART_LENGTH = 1 << 18;

/** One txid's rows, read from the outbox a page at a time, and from the start in each loop. */
export class DeliveryParts implements AsyncIterable<unknown[]> {
  /** The most that one loop has taken. */
  rows = 0;
  readonly #first: OutboxEntry;
  readonly #pageAt: (part: number) => Promise<OutboxEntry>;
  readonly #onTaken: () => void;
  readonly #slicer: Slicer | undefined;
  #failure: { readonly error: unknown } | undefined;

  /** `pageAt` throws if the page is gone, so a loop never ends early in silence. */
  constructor(
    first: OutboxEntry,
    pageAt: (part: number) => Promise<OutboxEntry>,
    onTaken: () => void,
    slicer?: Slicer,
  ) {
    this.#first = first;
    this.#pageAt = pageAt;
    this.#onTaken = onTaken;
    this.#slicer = slicer;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<unknown[], void, void> {
    for (let page = this.#first, count = 0; ;) {
      for (const parts of pieces(page.parts, ({ length }) => length, PART_LENGTH)) {
        if (this.#slicer?.isOver) await this.#slicer.next();
        const rows = rowsOf({ parts });
        this.rows = Math.max(this.rows, (count += rows.length));
        this.#onTaken();
        yield rows;
      }
      if (page.next === undefined) return this.#onTaken();
      try {
        page = await this.#pageAt(page.next);
      } catch (error) {
        this.#failure ??= { error };
        throw error;
      }
    }
  }

  /** Throws what a loop has thrown, whatever the sink made of it. */
  check(): void {
    if (this.#failure) throw this.#failure.error;
  }
}

export function rowsOf({ parts }: Pick<OutboxEntry, 'parts'>): unknown[] {
  const rows: unknown[] = [];
  for (const part of parts) for (const row of decode(part) as unknown[]) rows.push(row);
  return rows;
}
