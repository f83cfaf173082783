// Stored: Bloom filters over a run's keys and places, so that looking for a new key reads no block.
import { boundBetween } from './block-writer.ts';
import type { Layer } from './layer.ts';
import { TAB, UNIT } from './lines.ts';

/** One lookup in a thousand then reads a block in vain. */
const BYTES_PER_HASH = 2;
const PROBES = 6;
/** With its bounds, a filter fills two pages. */
const HASHES_MAX = 3990;

/** FNV-1a of the line's bytes before the first `stop`, then mixed. */
function hashTo(bytes: Buffer, at: number, stop: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let byte; (byte = bytes[at++]!) !== stop;) if (byte !== TAB) hash = Math.imul(hash ^ byte, 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  return hash ^ (hash >>> 13);
}

export const hashKey = (bytes: Buffer, at: number): number => hashTo(bytes, at, TAB);

/** With an empty subkey, this is the key's hash. */
export const hashPlace = (bytes: Buffer, at: number): number => hashTo(bytes, at, UNIT);

const nextProbe = (hash: number): number => (Math.imul(hash, 0x9e3779b1) + 1) | 0;

/** From the hash's high bits, which the probes mix best. */
const bitOf = (hash: number, filter: Buffer): number => Math.floor(((hash >>> 0) / 2 ** 29) * filter.length);

export function mayHave(filter: Buffer, hash: number): boolean {
  for (let probe = 0; probe < PROBES; probe++) {
    const bit = bitOf((hash = nextProbe(hash)), filter);
    if ((filter[bit >> 3]! & (1 << (bit & 7))) === 0) return false;
  }
  return true;
}

/** Takes a run's lines in order, and writes their filters as the blocks of a layer. */
export class FilterWriter {
  readonly #layer: Layer;
  #hashes: number[] = [];
  #first: string;
  #keyHash = 0;
  #lastBytes!: Buffer;
  #lastStart = 0;

  constructor(layer: Layer, first: string) {
    this.#layer = layer;
    this.#first = first;
  }

  add(bytes: Buffer, start: number): void {
    if (this.#hashes.length >= HASHES_MAX)
      this.finish(boundBetween(this.#lastBytes, this.#lastStart, bytes, start));
    const hashes = this.#hashes;
    let tab = start;
    while (bytes[tab] !== TAB) tab++;
    const keyHash = hashKey(bytes, start);
    if (hashes.length === 0 || keyHash !== this.#keyHash) hashes.push((this.#keyHash = keyHash));
    if (bytes[tab + 1] !== UNIT) hashes.push(hashPlace(bytes, start));
    this.#lastBytes = bytes;
    this.#lastStart = start;
  }

  finish(end: string): void {
    const body = Buffer.alloc(BYTES_PER_HASH * (this.#hashes.length + 4));
    for (let hash of this.#hashes) {
      for (let probe = 0; probe < PROBES; probe++) {
        const bit = bitOf((hash = nextProbe(hash)), body);
        body[bit >> 3]! |= 1 << (bit & 7);
      }
    }
    this.#layer.put({ first: this.#first, end, body });
    this.#first = end;
    this.#hashes = [];
  }
}
