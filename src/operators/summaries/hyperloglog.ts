// HyperLogLog with 2 ** 14 registers, whose standard error is 0.81%. All of it is part of the storage format.

/**
 * While they are few, the hashes themselves: sorted, in hexadecimal, as one text that is cheap to decode. Beyond
 * that, the registers. Either follows from the set of values alone, and so not from their order.
 */
export type Sketch = [hashes: string] | Uint8Array;

const HASH_DIGITS = 13;
/** They take about as much room as the registers do. */
const HASHES_MAX = 1024;
const REGISTERS = 1 << 14;
/** Of a hash's 52 bits, those that do not choose its register. */
const RANK_BITS = 38;

const rotated = (word: number, by: number): number => (word << by) | (word >>> (32 - by));
const hex = (word: number, digits: number): string => word.toString(16).padStart(digits, '0');

function avalanche(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  word = Math.imul(word ^ (word >>> 13), 0xc2b2ae35);
  return word ^ (word >>> 16);
}

/** Hashes with two lanes of MurmurHash3's mixing. The 30 bits of `hashText` would collide within millions. */
export function sketchOf(text: string): Sketch {
  let a = text.length;
  let b = ~text.length;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    a ^= Math.imul(rotated(Math.imul(unit, 0x239b961b), 15), 0xab0e9789);
    a = (Math.imul(rotated(a, 19) + b, 5) + 0x561ccd1b) | 0;
    b ^= Math.imul(rotated(Math.imul(unit, 0x38b34ae5), 17), 0xa1e38b93);
    b = (Math.imul(rotated(b, 15) + a, 5) + 0x0bcaa747) | 0;
  }
  a = avalanche(a + avalanche(b));
  b = avalanche(b + a);
  return [hex(a >>> 4, 7) + hex(b >>> 8, 6)];
}

function union(a: string, b: string): string {
  const hashAt = (i: number): string => a.slice(i * HASH_DIGITS, (i + 1) * HASH_DIGITS);
  let joined = '';
  let copied = 0;
  for (let at = 0; at < b.length; at += HASH_DIGITS) {
    const hash = b.slice(at, at + HASH_DIGITS);
    let [low, high] = [copied, a.length / HASH_DIGITS];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (hashAt(middle) < hash) low = middle + 1;
      else high = middle;
    }
    if (hashAt(low) === hash) continue;
    joined += a.slice(copied * HASH_DIGITS, low * HASH_DIGITS) + hash;
    copied = low;
  }
  return joined + a.slice(copied * HASH_DIGITS);
}

/** A register holds the highest rank among its hashes: the place of the first bit that is set. */
function record(registers: Uint8Array, hashes: string): Uint8Array {
  for (let at = 0; at < hashes.length; at += HASH_DIGITS) {
    const high = parseInt(hashes.slice(at, at + 7), 16);
    const rest = high & (REGISTERS - 1);
    const rank =
      rest > 0 ? Math.clz32(rest) - 17 : Math.clz32(parseInt(hashes.slice(at + 7, at + HASH_DIGITS), 16)) + 7;
    if (rank > registers[high >> 14]!) registers[high >> 14] = rank;
  }
  return registers;
}

/** May change and return `a`. */
export function joinSketches(a: Sketch, b: Sketch): Sketch {
  if (Array.isArray(a)) {
    if (!Array.isArray(b)) return record(b.slice(), a[0]);
    const hashes = union(a[0], b[0]);
    return hashes.length <= HASHES_MAX * HASH_DIGITS ? [hashes] : record(new Uint8Array(REGISTERS), hashes);
  }
  if (Array.isArray(b)) return record(a, b[0]);
  for (let i = 0; i < REGISTERS; i++) if (b[i]! > a[i]!) a[i] = b[i]!;
  return a;
}

/** What the share of empty registers adds to the estimator's sum. */
function sigma(share: number): number {
  let sum = share;
  for (let weight = 1, before = -1; sum !== before; weight *= 2) {
    before = sum;
    share *= share;
    sum += share * weight;
  }
  return sum;
}

/**
 * Ertl's estimator (2017), which needs no table of biases and only arithmetic that every machine rounds alike. Its
 * term for full registers is left out, as it counts only near 2 ** 52 values.
 */
export function estimate(sketch: Sketch): number {
  if (Array.isArray(sketch)) return sketch[0].length / HASH_DIGITS;
  const byRank = new Uint32Array(RANK_BITS + 2);
  for (let i = 0; i < REGISTERS; i++) byRank[sketch[i]!]!++;
  let sum = 0;
  for (let rank = RANK_BITS + 1; rank > 0; rank--) sum = (sum + byRank[rank]!) / 2;
  sum += REGISTERS * sigma(byRank[0]! / REGISTERS);
  // There are known to be more than were kept, and the count must not fall as it changes its form.
  return Math.max(HASHES_MAX + 1, Math.round((REGISTERS * REGISTERS) / (2 * Math.LN2 * sum)));
}
