const PATIENCE_MIN = 4;
const PATIENCE_MAX = 256;

/**
 * The most rows for batches of a kind that has been cut. An ack carries nothing, so only another cut can show that
 * there is still no room for more. Each such cut therefore puts the next try off for longer.
 */
export class Ceiling {
  rows: number = Infinity;
  /** The size of the last full batch, unless one was cut since. */
  #fitted = 0;
  /** How many full batches follow a cut before the ceiling rises, and how many of those are left. */
  #patience = PATIENCE_MIN;
  #left = 0;

  onCut(rows: number): void {
    const hadGrown = this.#fitted > 0 && rows > this.#fitted;
    this.rows = Math.max(1, Math.floor(rows / 4), hadGrown ? this.#fitted : 0);
    if (hadGrown) this.#patience = Math.min(PATIENCE_MAX, 8 * this.#patience);
    this.#left = this.#patience;
    this.#fitted = 0;
  }

  onFull(rows: number): void {
    this.#fitted = rows;
    if (rows < this.rows || --this.#left > 0) return;
    this.rows *= 2;
    this.#patience = Math.max(PATIENCE_MIN, this.#patience / 2);
  }
}
