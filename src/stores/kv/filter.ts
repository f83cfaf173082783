// Stored: a Bloom filter over a leaf's ids, so that about 99 in 100 lookups of an absent id fetch no leaf.
import { hashText } from '../../base/key.ts';
import type { Change } from './head.ts';

const BITS_PER_ID = 10;
const PROBES = 6;

const bitOf = (hash: number, probe: number, { length }: Buffer): number =>
  ((hash + Math.imul(probe, Math.imul(hash, 0x9e3779b1) >>> 7)) >>> 1) % (8 * length);

export function filterOf(rows: readonly Change[]): string {
  const bits = Buffer.alloc(Math.ceil((BITS_PER_ID * rows.length) / 8) | 1);
  for (const [id] of rows) {
    const hash = hashText(id);
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(hash, probe, bits);
      bits[bit >> 3]! |= 1 << (bit & 7);
    }
  }
  return bits.toString('base64');
}

export function mayHave(filter: string): (id: string) => boolean {
  const bits = Buffer.from(filter, 'base64');
  return (id) => {
    const hash = hashText(id);
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(hash, probe, bits);
      if (!(bits[bit >> 3]! & (1 << (bit & 7)))) return false;
    }
    return true;
  };
}
