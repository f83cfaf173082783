import type { Node } from '../../contracts/plan.ts';

const FIRST_ROWS = 1024;
const ROWS_MAX = 500_000;

/** The rows that a source task may take in one batch. A trickle never fills it, so those batches stay small. */
export class BatchSize {
  rows: number;
  readonly #timeoutMs: number;

  constructor(timeoutMs: number, nodes: readonly Node[]) {
    // Async calls may be slow and cost money, so the first batch makes only a few rounds of them.
    const rounds = nodes.flatMap((node) => (node.kind === 'mapAsync' ? 4 * node.concurrency : []));
    this.rows = Math.min(FIRST_ROWS, ...rounds);
    this.#timeoutMs = timeoutMs;
  }

  /** A batch left work behind. Growth stops while a batch twice as long would still be well inside the timeout. */
  onFull(tookMs: number): void {
    const factor = tookMs < this.#timeoutMs / 100 ? 4 : tookMs < this.#timeoutMs / 6 ? 2 : 1;
    this.rows = Math.min(ROWS_MAX, this.rows * factor);
  }

  /** The retry goes row by row, which takes more memory a row. */
  onFailure(): void {
    this.rows = Math.min(this.rows, FIRST_ROWS);
  }

  /** So that a slow batch cannot replay for ever. */
  onTimeout(): void {
    this.rows = Math.max(1, Math.floor(this.rows / 8));
  }
}
