// Root and edge ids have 64 bits. They travel as two int32 halves, which V8 keeps unboxed.
import Long from 'long';
import type { Random } from './clock.ts';
import { preview } from './errors.ts';

export function randomHalf(random: Random): number {
  return (random() * 0x1_0000_0000) | 0;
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
