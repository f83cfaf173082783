// A few numbers in shared memory, which say what one thread is doing even while it cannot answer.

/** Only its own thread writes it, but for the dashboard setting `WATCHED`. */
export type Spot = Int32Array;

/** 1 once someone looks. Until then, a pipeline's functions are called bare. */
export const WATCHED = 0;
/** Changes for as long as the event loop turns. It is 0 while there is no thread. */
export const BEAT = 1;
/** The number of the place that the thread is in, from 1, or else 0. A place is a step, or a topology's task. */
export const AT = 2;
/** The cell that is 1 while the thread waits for a place's async call. */
export const awaiting = (place: number): number => AT + place;

export const BEAT_MS = 200;
/** So that no two threads write to one cache line. */
const PADDING_BYTES = 64;

/** The main thread's comes first, and then one for each worker thread. */
export function createSpots(threads: number, places: number): Spot[] {
  const bytes = 4 * (awaiting(places) + 1) + PADDING_BYTES;
  return Array.from({ length: threads + 1 }, () => new Int32Array(new SharedArrayBuffer(bytes)));
}

export function beat(spot: Spot): void {
  spot[BEAT] = (spot[BEAT]! % 2 ** 30) + 1;
}

/** The same function, which shows as `place` while it runs. */
export function marked<A extends unknown[], R>(spot: Spot, place: number, fn: (...args: A) => R): typeof fn {
  return (...args) => {
    const before = spot[AT]!;
    spot[AT] = place;
    try {
      return fn(...args);
    } finally {
      spot[AT] = before;
    }
  };
}
