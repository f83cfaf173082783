import type { Steps } from '../../../base/slicer.ts';

/** So many are sorted or merged between two yields. */
export const STEP_ITEMS = 512;

type Compare<T> = (a: T, b: T) => number;

/** Gives the items of both lists in order. It takes the lists apart. */
export function* sortInSteps<T>(sorted: T[], unsorted: T[], compare: Compare<T>): Steps<T[]> {
  const runs: T[][] = [];
  for (; unsorted.length > 0; yield) runs.push(unsorted.splice(-STEP_ITEMS).sort(compare));
  while (runs.length > 1) runs.push(yield* merged(runs.shift()!, runs.shift()!, compare));
  return yield* merged(sorted, runs[0] ?? [], compare);
}

/** From the ends, so that a few which belong near the end of a long list cost few comparisons. */
function* merged<T>(a: T[], b: T[], compare: Compare<T>): Steps<T[]> {
  const tail: T[] = [];
  while (a.length > 0 && b.length > 0) {
    const later = compare(a[a.length - 1]!, b[b.length - 1]!) > 0 ? a : b;
    if (tail.push(later.pop()!) % STEP_ITEMS === 0) yield;
  }
  return a.concat(b, tail.reverse());
}
