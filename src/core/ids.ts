// Root and edge ids have 64 bits. They travel as two int32 halves, which V8 keeps unboxed.
import Long from 'long';
import type { Random } from '../base/clock.ts';
import { preview } from '../base/errors.ts';

/** Random halves from the sfc32 generator, which stays in integers. It is seeded from the host's randomness. */
export class IdSource {
  #a = 0;
  #b = 0;
  #c = 0;
  #count = 0;

  constructor(random: Random) {
    const seed = (): number => (random() * 0x1_0000_0000) | 0;
    [this.#a, this.#b, this.#c, this.#count] = [seed(), seed(), seed(), seed()];
    // Spreads out a poor seed.
    for (let i = 0; i < 12; i++) this.next();
  }

  next(): number {
    const b = this.#b;
    const c = this.#c;
    const half = (((this.#a + b) | 0) + this.#count) | 0;
    this.#a = b ^ (b >>> 9);
    this.#b = (c + (c << 3)) | 0;
    this.#c = (((c << 21) | (c >>> 11)) + half) | 0;
    this.#count = (this.#count + 1) | 0;
    return half;
  }
}

/** Sixteen hex digits, for traces and logs. Too slow for every tuple. */
export function formatId(high: number, low: number): string {
  return Long.fromBits(low, high, true).toString(16).padStart(16, '0');
}

/** A message id as text: by its own `toString` if it has one. */
export function describeMessageId(id: unknown): string {
  const { toString } = Object(id) as { toString?: unknown };
  return typeof toString === 'function' && toString !== Object.prototype.toString ? String(id) : preview(id);
}
