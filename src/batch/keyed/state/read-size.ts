/** How many of the things that are missing one read asks for, so that its values fit. It learns from the reads before. */
export class ReadSize {
  readonly #bytesMax: number;
  readonly #onTooLarge: () => void;
  #most = Infinity;

  constructor(bytesMax: number, onTooLarge: () => void) {
    this.#bytesMax = bytesMax;
    this.#onTooLarge = onTooLarge;
  }

  /** Reads the first `count` of so many, and at least one, which may be of any size. */
  async read<T>(
    missing: number,
    read: (count: number, bytesMax: number | undefined) => Promise<T | undefined>,
    lengthOf: (found: T) => number,
  ): Promise<T> {
    for (;;) {
      const count = Math.min(missing, this.#most);
      const found = await read(count, count > 1 ? this.#bytesMax : undefined);
      if (found) {
        if (count < missing && 3 * lengthOf(found) < this.#bytesMax) this.#most *= 2;
        return found;
      }
      this.#onTooLarge();
      this.#most = Math.ceil(count / 4);
    }
  }
}
