import { Queue } from '../../base/queue.ts';

/** One partition's records from its committed offset on: which are acked, and so how far it may be committed. */
export class OffsetWindow {
  /** Where reading goes on. */
  next: number;
  committed: number | undefined;
  /** Records read and not yet committed. */
  size = 0;
  /** In the order read, which a Set keeps. */
  readonly #unacked = new Set<number>();
  readonly #uncommitted = new Queue<number>();
  #oldest: number | undefined;

  constructor(next: number, committed: number | undefined) {
    this.next = next;
    this.committed = committed;
  }

  /** Every record before this is acked. */
  get safe(): number {
    for (const offset of this.#unacked) return offset;
    return this.next;
  }

  read(offsets: readonly number[], next: number): void {
    for (const offset of offsets) {
      this.#unacked.add(offset);
      this.#uncommitted.push(offset);
    }
    this.size += offsets.length;
    this.next = next;
  }

  ack(offset: number): void {
    this.#unacked.delete(offset);
  }

  commit(offset: number): void {
    this.committed = offset;
    while ((this.#oldest ??= this.#uncommitted.shift()) !== undefined && this.#oldest < offset) {
      this.#oldest = undefined;
      this.size--;
    }
  }
}
