const LITTLE_ENDIAN = new Uint8Array(Uint16Array.of(1).buffer)[0] === 1;
const [INDEX, CODE] = LITTLE_ENDIAN ? [0, 1] : [1, 0];
/** Keys this close together share a page of any B-tree, so their order does not matter. */
const RUN_MIN = 16;
const DEPTH_MAX = 128;

/**
 * The indexes of `keys`, nearly in the keys' order: good for locality in a store, and for nothing else. Equal keys
 * keep their order. It sorts four characters at a time as integers, several times faster than comparing strings.
 */
export function nearKeyOrder(keys: readonly string[]): Uint32Array {
  const pairs = new BigUint64Array(keys.length);
  const words = new Uint32Array(pairs.buffer);
  for (let i = 0; i < keys.length; i++) words[2 * i + INDEX] = i;

  /** Where the keys first differ, at `depth` or later. */
  function sharedLength(from: number, to: number, depth: number): number {
    const first = keys[words[2 * from + INDEX]!]!;
    let end = first.length;
    for (let i = from + 1; i < to && end > depth; i++) {
      const key = keys[words[2 * i + INDEX]!]!;
      let at = depth;
      while (at < end && at < key.length && key.charCodeAt(at) === first.charCodeAt(at)) at++;
      end = at;
    }
    return Math.max(depth, end);
  }

  function sort(from: number, to: number, known: number): void {
    const depth = sharedLength(from, to, known);
    let sorted = true;
    let any = 0;
    for (let i = from, before = 0; i < to; i++) {
      const key = keys[words[2 * i + INDEX]!]!;
      let code = 0;
      for (let at = depth; at < depth + 4; at++) {
        code = (code << 8) | (at < key.length ? Math.min(key.charCodeAt(at), 0xff) : 0);
      }
      words[2 * i + CODE] = code >>>= 0;
      sorted &&= code >= before;
      any |= before = code;
    }
    if (!sorted) pairs.subarray(from, to).sort();
    if (any === 0 || depth >= DEPTH_MAX) return;
    for (let start = from, end = from; start < to; start = end) {
      while (end < to && words[2 * end + CODE] === words[2 * start + CODE]) end++;
      if (end - start > RUN_MIN) sort(start, end, depth + 4);
    }
  }

  if (keys.length > RUN_MIN) sort(0, keys.length, 0);
  const order = new Uint32Array(keys.length);
  for (let i = 0; i < order.length; i++) order[i] = words[2 * i + INDEX]!;
  return order;
}
