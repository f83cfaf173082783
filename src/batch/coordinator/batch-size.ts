import type { Slicer } from '../../base/slicer.ts';
import type { Node } from '../../contracts/plan.ts';

const FIRST_ROWS = 1024;
const ROWS_MAX = 500_000;
/** On a shared thread: how many slices a batch's longest bulk step should take, and the fewest rows that this leads to. */
const BULK_SLICES = 2;
const BULK_ROWS_MIN = 64;

/** The rows that a source task may take in one batch. A trickle never fills it, so those batches stay small. */
export class BatchSize {
  rows: number;
  readonly #timeoutMs: number;
  readonly #slicer: Slicer | undefined;

  constructor(timeoutMs: number, nodes: readonly Node[], slicer?: Slicer) {
    // Async calls may be slow and cost money, so the first batch makes only a few rounds of them.
    const rounds = nodes.flatMap((node) => (node.kind === 'mapAsync' ? 4 * node.concurrency : []));
    this.rows = Math.min(FIRST_ROWS, ...rounds);
    this.#timeoutMs = timeoutMs;
    this.#slicer = slicer;
  }

  /** A batch left work behind. Growth stops while a batch twice as long would still be well inside the timeout. */
  onFull(tookMs: number): void {
    const factor = tookMs < this.#timeoutMs / 100 ? 4 : tookMs < this.#timeoutMs / 6 ? 2 : 1;
    this.rows = Math.min(ROWS_MAX, this.rows * factor, this.#rowsThatFit());
  }

  /** It goes only part of the way: a step's time may be that of a garbage collection, and a sink's may come late. */
  #rowsThatFit(): number {
    if (!this.#slicer) return Infinity;
    const room = (BULK_SLICES * this.#slicer.sliceMs) / this.#slicer.takeLongestBulkMs();
    return Math.max(BULK_ROWS_MIN, Math.round(this.rows * Math.min(2, Math.sqrt(room))));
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
