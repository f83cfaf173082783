import { compareLines, UNIT } from './lines.ts';

/** So few lines are quicker to sort by insertion. */
const FEW = 24;

/**
 * The indexes of the lines that start at `starts`, in the order of their places. It is a radix sort on bytes, which
 * is several times faster than comparing strings.
 */
export function sortLines(bytes: Buffer, starts: Uint32Array): Uint32Array {
  const order = new Uint32Array(starts.length);
  for (let i = 0; i < order.length; i++) order[i] = i;
  if (order.length <= FEW) return insert(bytes, starts, order, 0, order.length, 0);
  const spare = new Uint32Array(order.length);
  const digits = new Uint8Array(order.length);
  const ends = new Uint32Array(256);
  // Each stretch is its start, its end, and how many bytes its lines are known to share.
  for (const stretches = [0, order.length, 0]; stretches.length > 0;) {
    let depth = stretches.pop()!;
    const to = stretches.pop()!;
    const from = stretches.pop()!;
    depth = sharedLength(bytes, starts, order, from, to, depth);
    let [least, most] = [255, 0];
    for (let i = from; i < to; i++) {
      const digit = (digits[i] = bytes[starts[order[i]!]! + depth]!);
      ends[digit]!++;
      if (digit < least) least = digit;
      if (digit > most) most = digit;
    }
    for (let digit = least, at = from; digit <= most; digit++) {
      at += ends[digit]!;
      ends[digit] = at - ends[digit]!;
    }
    for (let i = from; i < to; i++) spare[ends[digits[i]!]!++] = order[i]!;
    for (let i = from; i < to; i++) order[i] = spare[i]!;
    for (let digit = least, start = from; digit <= most; digit++) {
      const end = ends[digit]!;
      ends[digit] = 0;
      if (digit !== UNIT && end - start > FEW) stretches.push(start, end, depth + 1);
      else if (digit !== UNIT) insert(bytes, starts, order, start, end, depth + 1);
      start = end;
    }
  }
  return order;
}

function sharedLength(
  bytes: Buffer,
  starts: Uint32Array,
  order: Uint32Array,
  from: number,
  to: number,
  known: number,
): number {
  const first = starts[order[from]!]!;
  let shared = Infinity;
  for (let i = from + 1; i < to && shared > known; i++) {
    const other = starts[order[i]!]!;
    let depth = known;
    while (depth < shared && bytes[first + depth] === bytes[other + depth] && bytes[first + depth] !== UNIT)
      depth++;
    shared = depth;
  }
  return shared;
}

function insert(
  bytes: Buffer,
  starts: Uint32Array,
  order: Uint32Array,
  from: number,
  to: number,
  depth: number,
): Uint32Array {
  for (let i = from + 1; i < to; i++) {
    const line = order[i]!;
    const start = starts[line]! + depth;
    let at = i;
    for (; at > from && compareLines(bytes, starts[order[at - 1]!]! + depth, bytes, start) > 0; at--)
      order[at] = order[at - 1]!;
    order[at] = line;
  }
  return order;
}
