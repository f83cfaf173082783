// Addition without rounding, so that a sum does not depend on the order or grouping of its terms.

/** A sum that includes bigints, or numbers so large that adding them could overflow. */
interface Wide {
  readonly whole: bigint;
  readonly parts: number[];
  /** Whether any term was a bigint. */
  readonly bigint: boolean;
}

/**
 * An exact value. A number array is an expansion (Shewchuk, 1997): parts that do not overlap, smallest first,
 * whose true sum is the value. Sums that a number holds exactly, such as those of integers, stay numbers.
 */
export type Exact = number | bigint | number[] | Wide;

/** Far enough below the largest number that no count of rows can overflow an expansion. */
const NARROW_MAX = 2 ** 900;

/** The term for a finite number. */
export function exactOf(value: number): Exact {
  return Math.abs(value) < NARROW_MAX ? value + 0 : { whole: BigInt(value), parts: [], bigint: false };
}

/** May change and return `a`; never changes or keeps `b`'s parts. */
export function addExact(a: Exact, b: Exact): Exact {
  if (typeof b === 'number') {
    if (typeof a === 'number') {
      const sum = a + b;
      const error = roundingError(a, b, sum);
      return error === 0 ? sum : [error, sum];
    }
    if (Array.isArray(a)) return grow(a, b);
    if (b === 0) return a;
  } else if (typeof b === 'bigint' && (typeof a === 'bigint' || a === 0)) {
    return BigInt(a) + b;
  }
  const left = widen(a);
  const right = widen(b);
  const parts = right.parts.reduce(grow, left.parts);
  const whole = left.whole + right.whole;
  const bigint = left.bigint || right.bigint;
  return bigint || whole !== 0n ? { whole, parts, bigint } : parts;
}

/** As `addExact`. Whether any term was a bigint is not taken back. */
export function subtractExact(a: Exact, b: Exact): Exact {
  if (typeof b === 'number') return addExact(a, 0 - b);
  const { whole, parts, bigint } = widen(b);
  return addExact(a, { whole: -whole, parts: parts.map((part) => 0 - part), bigint });
}

function widen(value: Exact): Wide {
  if (typeof value === 'bigint') return { whole: value, parts: [], bigint: true };
  if (typeof value === 'number') return { whole: 0n, parts: [value], bigint: false };
  return Array.isArray(value) ? { whole: 0n, parts: value, bigint: false } : value;
}

function roundingError(a: number, b: number, sum: number): number {
  const fromB = sum - a;
  return a - (sum - fromB) + (b - fromB);
}

function grow(parts: number[], term: number): number[] {
  let kept = 0;
  for (let i = 0; i < parts.length; i++) {
    const sum = term + parts[i]!;
    const error = roundingError(term, parts[i]!, sum);
    if (error !== 0) parts[kept++] = error;
    term = sum;
  }
  parts[kept++] = term;
  if (parts.length > kept) parts.length = kept;
  return parts;
}

/** The nearest number, or a bigint when a term was one and the sum is whole. */
export function roundExact(value: Exact): number | bigint {
  if (typeof value !== 'object') return value;
  // One addition rounds correctly by itself.
  if (Array.isArray(value) && value.length <= 2) return (value[0] ?? 0) + (value[1] ?? 0);
  const wide = widen(value);
  const [top, bottom] = asFraction(wide);
  return wide.bigint && top % bottom === 0n ? top / bottom : nearest(top, bottom);
}

/** The number nearest to `value / count`. */
export function divideExact(value: Exact, count: number): number {
  if (typeof value === 'number') return value / count + 0;
  const [top, bottom] = asFraction(widen(value));
  return nearest(top, bottom * BigInt(count));
}

const bits = new DataView(new ArrayBuffer(8));

function asFraction({ whole, parts }: Wide): [top: bigint, bottom: bigint] {
  let top = whole;
  let scale = 0;
  for (const part of parts) {
    if (part === 0) continue;
    bits.setFloat64(0, part);
    const exponent = Math.max((bits.getUint16(0) >> 4) & 0x7ff, 1) - 1075;
    if (exponent < -scale) {
      top <<= BigInt(-exponent - scale);
      scale = -exponent;
    }
    top += BigInt(part / powerOfTwo(exponent)) << BigInt(exponent + scale);
  }
  return [top, 1n << BigInt(scale)];
}

/** Built from bits, because `2 ** n` is not exact for every n on every version of V8. */
export function powerOfTwo(exponent: number): number {
  if (exponent > 1023) return Infinity;
  if (exponent < -1022) return powerOfTwo(exponent + 64) / powerOfTwo(64);
  bits.setUint32(0, (exponent + 1023) << 20);
  bits.setUint32(4, 0);
  return bits.getFloat64(0);
}

/** Rounds a fraction once, ties to even. */
export function nearest(top: bigint, bottom: bigint): number {
  if (top === 0n) return 0;
  if (top < 0n) return 0 - nearest(-top, bottom);
  const scaled = (exponent: number): [bigint, bigint] =>
    exponent < 0 ? [top << BigInt(-exponent), bottom] : [top, bottom << BigInt(exponent)];
  let exponent = top.toString(2).length - bottom.toString(2).length - 53;
  const [roughTop, roughBottom] = scaled(exponent);
  if (roughTop >= roughBottom << 53n) exponent++;
  exponent = Math.max(exponent, -1074);
  const [dividend, divisor] = scaled(exponent);
  const quotient = dividend / divisor;
  const twiceRest = (dividend % divisor) * 2n;
  const up = twiceRest > divisor || (twiceRest === divisor && quotient % 2n === 1n);
  return Number(up ? quotient + 1n : quotient) * powerOfTwo(exponent);
}
