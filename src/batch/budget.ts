import { Cut } from './failures.ts';
import type { Work } from './stage-bolt.ts';

const BYTES_PER_SLICE_MS = 1 << 20;

/** Estimates the memory that one task holds for one batch, and says when that is too much. */
export class Budget {
  /** Of the task's output, chunks included. A character counts as two. */
  bytes = 0;
  /** The task cuts the batch beyond this. */
  bytesMax: number;
  /**
   * The batch holds something that no cut would make smaller, such as a source's transaction. So the task spills
   * whenever it `isFull`, and so do the tasks after it.
   */
  isWhole = false;
  spillsAt: number;
  readonly #work: Work;
  readonly #stateBytes: () => number;
  #checked = 0;
  #largestStep = 0;

  constructor(work: Work, bytesMax: number, stateBytes: () => number = () => 0) {
    this.#work = work;
    this.bytesMax = bytesMax;
    this.spillsAt = shareOf(work);
    this.#stateBytes = stateBytes;
  }

  get used(): number {
    return this.bytes + this.#stateBytes();
  }

  get isFull(): boolean {
    return this.isWhole && this.used > this.spillsAt;
  }

  /**
   * Goes between two rows. The largest row is left out, since no cut makes it smaller: a large value that every batch
   * touches would otherwise bring batches down to one row. A batch of one row is never cut.
   */
  check(): void {
    if (this.isWhole) return this.#work.pulse();
    const { used } = this;
    if (used - this.#checked > this.#largestStep) this.#largestStep = used - this.#checked;
    this.#checked = used;
    if (used - this.#largestStep <= this.bytesMax || this.#work.batch.rowsMax <= 1) return;
    this.#work.env.limitMet?.('batch bytes');
    this.#work.env.limitMet?.('cut');
    throw new Cut();
  }
}

/** The output at which a source task stops reading. On a shared thread it is less, so that the commit is short. */
export function readBytesOf(work: Work): number {
  const { sliceMs, batchBytes } = work.env.settings;
  return shareOf(work) * (sliceMs > 0 ? Math.min(1, (sliceMs * BYTES_PER_SLICE_MS) / batchBytes) : 1);
}

/** One task's share of `leister.batch.mb`, among those of its component. */
export function shareOf({ env, context }: Work): number {
  return env.settings.batchBytes / context.tasksOf(context.componentId).length;
}
