import type { EventTimeNode } from '../../contracts/plan.ts';
import type { PartitionWatermark } from '../chain/watermark.ts';
import { NO_TIME } from '../protocol.ts';

/** A partition that has given so many rows, and none with a time that counts, is waited for no longer. */
const TIMELESS_ROWS_MAX = 10_000;

/** How one partition has been moving through event time. */
export class Trail {
  /** The least of its watermarks that lead to a timed state. */
  time: number = NO_TIME;
  /** Its time between one stride of bytes ago and two. */
  behind: number = NO_TIME;
  /** When its last read found nothing, if it did. */
  emptyMs: number | undefined;
  readonly #nodes: readonly EventTimeNode[];
  readonly #watermarks: readonly (PartitionWatermark | undefined)[];
  #mark: number;
  /** Its first time in this attempt, and those between the last batches. */
  #first: number;
  #ends: number[];
  #bytes = 0;
  #onTime = 0;
  #timeless = 0;

  constructor(nodes: readonly EventTimeNode[], watermarks: readonly (PartitionWatermark | undefined)[]) {
    this.#nodes = nodes;
    this.#watermarks = watermarks;
    this.time = this.#mark = this.#first = this.#least();
    this.#ends = [this.time];
  }

  /** Reading it would not raise its watermark, for all that is known. */
  get isStuck(): boolean {
    return this.emptyMs !== undefined || this.time === NO_TIME || this.#timeless >= TIMELESS_ROWS_MAX;
  }

  /** It has given a piece of so many rows, which came to so many bytes of the batch. */
  moved(rows: number, bytes: number, stride: number): void {
    const onTime = this.#nodes.reduce((sum, { slot }) => sum + (this.#watermarks[slot]?.onTime ?? 0), 0);
    this.#timeless = onTime > this.#onTime ? 0 : this.#timeless + rows;
    this.#onTime = onTime;
    this.emptyMs = undefined;
    this.time = this.#least();
    if (this.#first === NO_TIME) this.#first = this.time;
    if ((this.#bytes += bytes) < stride) return;
    [this.behind, this.#mark, this.#bytes] = [this.#mark, this.time, 0];
  }

  endBatch(): void {
    this.#ends = [...this.#ends.slice(-2), this.time];
  }

  /** Whether one of the last batches left it at that time. */
  wasAt(time: number): boolean {
    return this.#ends.includes(time);
  }

  /** How far it goes in a batch. It may have waited in the last, and tasks that go by that would read by turns. */
  get pace(): number {
    const times = this.#ends.map((time) => Math.max(time, this.#first));
    return Math.max(0, ...times.slice(1).map((time, i) => time - times[i]! || 0));
  }

  #least(): number {
    return Math.min(...this.#nodes.map(({ slot }) => this.#watermarks[slot]?.watermark ?? NO_TIME));
  }
}
