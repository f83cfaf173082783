import { compareLines, headAt, UNIT, type Bytes } from './lines.ts';

/** So few lines are quicker to sort by insertion. */
const FEW = 24;
/** How many bytes of each place one pass looks at. */
const WIDTH = 8;
const NUMBERS_MAX = 2 ** 30 - 1;

const NO_NUMBERS = new Int32Array(FEW);

/** For each of those bytes and each value: first whether any line has it, and then what it adds to a line's number. */
const worths = new Int32Array(256 * WIDTH);

/**
 * The indexes of the lines that start at `starts`, in the order of their places. Keys use few of a byte's values, so a
 * pass counts in just those: that makes a dense number of a place's next bytes, which picks one of as many buckets as
 * there are lines. It is several times faster than comparing strings.
 */
export function sortLines(source: Bytes, starts: Uint32Array): Uint32Array {
  const order = new Uint32Array(starts.length);
  for (let i = 0; i < order.length; i++) order[i] = i;
  if (order.length <= FEW) insert(source.bytes, starts, order, NO_NUMBERS, 0, order.length, 0);
  else new Sorter(source, starts, order).sort();
  return order;
}

class Sorter {
  readonly #source: Bytes;
  readonly #starts: Uint32Array;
  readonly #order: Uint32Array;
  /** By position in the order: a line's bytes as two words, and then its number and its index. */
  readonly #first: Int32Array;
  readonly #second: Int32Array;
  readonly #ends: Uint32Array;
  /** The numbers, once the lines are in their buckets. */
  readonly #numbers: Int32Array;

  constructor(source: Bytes, starts: Uint32Array, order: Uint32Array) {
    this.#source = source;
    this.#starts = starts;
    this.#order = order;
    this.#first = new Int32Array(order.length);
    this.#second = new Int32Array(order.length);
    this.#numbers = new Int32Array(order.length);
    this.#ends = new Uint32Array(order.length);
  }

  sort(): void {
    // Each stretch is its start, its end, and how many bytes its lines are known to share.
    for (const stretches = [0, this.#order.length, 0]; stretches.length > 0;) {
      const known = stretches.pop()!;
      const to = stretches.pop()!;
      const from = stretches.pop()!;
      const depth = this.#sharedLength(from, to, known);
      this.#load(from, to, depth);
      weigh();
      const [least, most] = this.#number(from, to);
      // Otherwise the lowest and the highest get different buckets.
      if (least === most) continue;
      this.#spread(from, to, least, (to - from - 1) / (most - least));
      this.#sortBuckets(from, to, depth, stretches);
    }
  }

  #sharedLength(from: number, to: number, known: number): number {
    const { bytes, view } = this.#source;
    const [starts, order] = [this.#starts, this.#order];
    const first = starts[order[from]!]!;
    let shared = bytes.indexOf(UNIT, first) - first;
    for (let i = from + 1; i < to && shared > known; i++) {
      const other = starts[order[i]!]!;
      const last = Math.min(shared, bytes.length - other) - 4;
      let depth = known;
      while (depth <= last && view.getInt32(first + depth) === view.getInt32(other + depth)) depth += 4;
      while (depth < shared && bytes[first + depth] === bytes[other + depth]) depth++;
      shared = depth;
    }
    return shared;
  }

  #load(from: number, to: number, depth: number): void {
    const [source, starts, order] = [this.#source, this.#starts, this.#order];
    const [first, second] = [this.#first, this.#second];
    worths.fill(0);
    for (let i = from; i < to; i++) {
      const at = starts[order[i]!]! + depth;
      const a = (first[i] = headAt(source, at, 0));
      const b = (second[i] = headAt(source, at + 4, a));
      worths[a >>> 24] = worths[256 + ((a >> 16) & 255)] = worths[512 + ((a >> 8) & 255)] = 1;
      worths[768 + (a & 255)] = worths[1024 + (b >>> 24)] = worths[1280 + ((b >> 16) & 255)] = 1;
      worths[1536 + ((b >> 8) & 255)] = worths[1792 + (b & 255)] = 1;
    }
  }

  /** Gives the lowest and the highest, which are the same only if the lines are all one place. */
  #number(from: number, to: number): [number, number] {
    const [order, first, second] = [this.#order, this.#first, this.#second];
    let least = NUMBERS_MAX;
    let most = 0;
    for (let i = from; i < to; i++) {
      const a = first[i]!;
      const b = second[i]!;
      const high = worths[a >>> 24]! + worths[256 + ((a >> 16) & 255)]! + worths[512 + ((a >> 8) & 255)]!;
      const middle =
        worths[768 + (a & 255)]! + worths[1024 + (b >>> 24)]! + worths[1280 + ((b >> 16) & 255)]!;
      const low = worths[1536 + ((b >> 8) & 255)]! + worths[1792 + (b & 255)]!;
      const number = (first[i] = high + middle + low);
      second[i] = order[i]!;
      least = Math.min(least, number);
      most = Math.max(most, number);
    }
    return [least, most];
  }

  #spread(from: number, to: number, least: number, scale: number): void {
    const [order, numbers, ends] = [this.#order, this.#numbers, this.#ends];
    const [given, lines] = [this.#first, this.#second];
    ends.fill(0, from, to);
    for (let i = from; i < to; i++) ends[from + (((given[i]! - least) * scale) | 0)]!++;
    for (let bucket = from, at = from; bucket < to; bucket++) {
      const count = ends[bucket]!;
      ends[bucket] = at;
      at += count;
    }
    for (let i = from; i < to; i++) {
      const at = ends[from + (((given[i]! - least) * scale) | 0)]!++;
      order[at] = lines[i]!;
      numbers[at] = given[i]!;
    }
  }

  #sortBuckets(from: number, to: number, depth: number, stretches: number[]): void {
    const { bytes } = this.#source;
    const [starts, order, numbers, ends] = [this.#starts, this.#order, this.#numbers, this.#ends];
    for (let bucket = from, start = from; bucket < to; bucket++) {
      const end = ends[bucket]!;
      if (end - start > FEW) stretches.push(start, end, depth);
      else if (end - start > 1) insert(bytes, starts, order, numbers, start, end, depth);
      start = end;
    }
  }
}

/** Turns the marks in `worths` into worths. The last bytes may count for nothing. */
function weigh(): void {
  const counts: number[] = [];
  let numbers = 1;
  for (let at = 0; at < worths.length; at += 256) {
    let count = 0;
    for (let i = at; i < at + 256; i++) if (worths[i] !== 0) worths[i] = count++;
    if (numbers * count > NUMBERS_MAX) break;
    numbers *= count;
    counts.push(count);
  }
  worths.fill(0, 256 * counts.length);
  let worth = numbers;
  counts.forEach((count, byte) => {
    worth /= count;
    for (let i = 256 * byte; i < 256 * byte + 256; i++) worths[i]! *= worth;
  });
}

/** By their numbers, and then their bytes. */
function insert(
  bytes: Buffer,
  starts: Uint32Array,
  order: Uint32Array,
  numbers: Int32Array,
  from: number,
  to: number,
  depth: number,
): void {
  for (let i = from + 1; i < to; i++) {
    const line = order[i]!;
    const number = numbers[i]!;
    let at = i;
    for (; at > from && numbers[at - 1]! >= number; at--) {
      const other = order[at - 1]!;
      if (
        numbers[at - 1] === number &&
        compareLines(bytes, starts[other]! + depth, bytes, starts[line]! + depth) <= 0
      )
        break;
      order[at] = other;
      numbers[at] = numbers[at - 1]!;
    }
    numbers[at] = number;
    order[at] = line;
  }
}
