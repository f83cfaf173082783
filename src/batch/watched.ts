// Tasks say which keys they have written under the names that are watched, and only that they have written the others.
import { hashText } from '../base/key.ts';
import type { Written } from '../contracts/events.ts';
import type { EntryWrites } from '../contracts/store.ts';

const SLOTS = 1024;
/** Of one task in one batch. Beyond it, a watch reads its range again. */
const KEYS_MAX = 50_000;

/** Counts of watches, in memory that threads share. Names may share a count, which costs only time. */
export class WatchedNames {
  readonly counts: Int32Array;

  constructor(counts: Int32Array = new Int32Array(new SharedArrayBuffer(4 * SLOTS))) {
    this.counts = counts;
  }

  add(name: string): void {
    Atomics.add(this.counts, hashText(name) % SLOTS, 1);
  }

  remove(name: string): void {
    Atomics.sub(this.counts, hashText(name) % SLOTS, 1);
  }

  has(name: string): boolean {
    return Atomics.load(this.counts, hashText(name) % SLOTS) > 0;
  }
}

/** A piece is part of a batch that is too large for memory, so its keys are never kept. */
export function writtenOf(
  entries: readonly EntryWrites[],
  watched: WatchedNames,
  isPiece: boolean,
): Written['states'] {
  return entries.map(({ name, keys }) => [
    name,
    !isPiece && keys.length <= KEYS_MAX && watched.has(name) ? keys : null,
  ]);
}
