// Root and edge ids have 64 bits. They travel as two int32 halves, which V8 keeps unboxed.
import Long from 'long';
import type { Random } from '../base/clock.ts';
import { preview } from '../base/errors.ts';

/** Random halves from the sfc32 generator, which stays in integers. It is seeded from the host's randomness. */
export class IdSource {
  readonly #state: Int32Array;

  constructor(random: Random) {
    this.#state = Int32Array.from({ length: 4 }, () => random() * 0x1_0000_0000);
    // Spreads out a poor seed.
    for (let i = 0; i < 12; i++) this.next();
  }

  next(): number {
    const state = this.#state;
    const b = state[1]!;
    const c = state[2]!;
    const half = (state[0]! + b + state[3]!) | 0;
    state[0] = b ^ (b >>> 9);
    state[1] = c + (c << 3);
    state[2] = ((c << 21) | (c >>> 11)) + half;
    state[3]!++;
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
