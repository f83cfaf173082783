import { compareText, hashText } from '../../base/key.ts';
import { pieces } from '../../base/pieces.ts';
import { NO_TIME } from '../protocol.ts';
import type { Work } from '../stage-bolt.ts';
import { SortedSpill } from './sorted-spill.ts';

const KEY_BYTES = 64;

/** A set of keys of any size, each with the latest time that it was given. */
export class KeyTimes {
  /** Of those in memory. */
  bytes = 0;
  #recent = new Map<string, number>();
  /** JSON has no infinity, so `null` stands for no time. */
  readonly #spilled: SortedSpill<string, number | null>;

  constructor(work: Work) {
    this.#spilled = new SortedSpill<string, number | null>(work, {
      compare: compareText,
      hashesOf: (key) => [hashText(key)],
      join: (a, b) => Math.max(a ?? NO_TIME, b ?? NO_TIME),
    });
  }

  add(key: string, time: number = NO_TIME): void {
    const before = this.#recent.get(key);
    if (before === undefined) this.bytes += KEY_BYTES + key.length;
    this.#recent.set(key, Math.max(time, before ?? time));
  }

  has(key: string): boolean {
    return this.#recent.has(key) || this.#spilled.find(key, hashText(key)) !== undefined;
  }

  async spill(): Promise<void> {
    await this.#spilled.add([...this.#takeRecent()]);
  }

  /** All the keys, so many at a time. It can be called once. */
  async *take(count: number): AsyncIterable<(readonly [key: string, time: number | null])[]> {
    if (!this.#spilled.isEmpty) await this.spill();
    yield* pieces<readonly [string, number | null]>(
      this.#spilled.isEmpty ? this.#takeRecent() : this.#spilled.from(),
      () => 1,
      count,
    );
  }

  #takeRecent(): Map<string, number> {
    const recent = this.#recent;
    [this.#recent, this.bytes] = [new Map(), 0];
    return recent;
  }
}
