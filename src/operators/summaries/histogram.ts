// Counts of numbers by bucket, as in DDSketch (Masson, Rim and Lee, 2019). All of it is part of the storage format.
//
// A bucket holds the numbers that round to the same seven significant bits, so it is off by at most 1/128. That takes
// no logarithm, whose last digit may differ between machines. Buckets are never collapsed, which would lose the
// bound on the error and could not be undone. The range of numbers is what limits them.
import { assert } from '../../base/errors.ts';
import { powerOfTwo } from '../exact-sum.ts';

/** A page has the 64 buckets of one power of two. */
const SLOT_BITS = 6;
const SLOTS = 1 << SLOT_BITS;
/** Of a number's upper 32 bits, those below its bucket's. */
const DROPPED_BITS = 20 - SLOT_BITS;
/** Subnormal numbers lack leading bits, so they are scaled up by this many pages. */
const SUBNORMAL_PAGES = 64;
const SUBNORMAL_FACTOR = powerOfTwo(SUBNORMAL_PAGES);
const NORMAL_MIN = powerOfTwo(-1022);
/** The character of a page's first slot. It is above the digits. */
const SLOT_BASE = 0x3f;

const bits = new DataView(new ArrayBuffer(8));

/** A whole number that rises with the finite value. */
export function bucketOf(value: number): number {
  if (value <= 0) return value === 0 ? 0 : -bucketOf(-value);
  const isNormal = value >= NORMAL_MIN;
  bits.setFloat64(0, isNormal ? value : value * SUBNORMAL_FACTOR);
  const rounded = (bits.getUint32(0) + (1 << (DROPPED_BITS - 1))) >>> DROPPED_BITS;
  return isNormal ? rounded + SUBNORMAL_PAGES * SLOTS : rounded;
}

function valueOf(bucket: number): number {
  if (bucket <= 0) return bucket === 0 ? 0 : -valueOf(-bucket);
  const isNormal = bucket >> SLOT_BITS > SUBNORMAL_PAGES;
  bits.setUint32(0, (isNormal ? bucket - SUBNORMAL_PAGES * SLOTS : bucket) << DROPPED_BITS);
  bits.setUint32(4, 0);
  // The largest numbers round up to infinity.
  return isNormal ? Math.min(bits.getFloat64(0), Number.MAX_VALUE) : bits.getFloat64(0) / SUBNORMAL_FACTOR;
}

/** `counts` has a character and a count for each bucket in use. Being text, it is parsed only where it is needed. */
type Page = [index: number, total: number, counts: string];

/** The pages in use, in order. */
export type Histogram = Page[];

/** Counts values in, or out if `change` is negative. */
export function countIn(histogram: Histogram, bucket: number, change: number): void {
  const index = bucket >> SLOT_BITS;
  const at = placeOf(histogram, index);
  if (histogram[at]?.[0] !== index) histogram.splice(at, 0, [index, 0, '']);
  const page = histogram[at]!;
  page[1] += change;
  page[2] = changed(page[2], SLOT_BASE + (bucket & (SLOTS - 1)), change);
  if (page[1] === 0) histogram.splice(at, 1);
}

function placeOf(histogram: Histogram, index: number): number {
  let [low, high] = [0, histogram.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (histogram[middle]![0] < index) low = middle + 1;
    else high = middle;
  }
  return low;
}

function changed(counts: string, slot: number, change: number): string {
  let start = 0;
  while (start < counts.length && counts.charCodeAt(start) < slot) start++;
  let end = start;
  if (counts.charCodeAt(start) === slot) for (end++; counts.charCodeAt(end) < SLOT_BASE;) end++;
  const count = Number(counts.slice(start + 1, end)) + change;
  assert(count >= 0, 'a value was taken back that its histogram does not hold');
  return counts.slice(0, start) + (count > 0 ? String.fromCharCode(slot) + count : '') + counts.slice(end);
}

export function bucketsOf([index, , counts]: Page): [bucket: number, count: number][] {
  return (counts.match(/\D\d+/g) ?? []).map((entry) => [
    index * SLOTS + entry.charCodeAt(0) - SLOT_BASE,
    Number(entry.slice(1)),
  ]);
}

/** The rounded value that has `rank` values before it. */
export function valueAt(histogram: Histogram, rank: number): number {
  let before = rank;
  for (const page of histogram) {
    if (before >= page[1]) before -= page[1];
    else for (const [bucket, count] of bucketsOf(page)) if ((before -= count) < 0) return valueOf(bucket);
  }
  assert(false, 'a rank is beyond its histogram');
}
