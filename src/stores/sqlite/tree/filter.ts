// Stored: Bloom filters over a run's keys and places, so that looking for a new key reads no block.
import { boundBetween } from './block-writer.ts';
import type { Layer } from './layer.ts';
import { TAB, UNIT } from './lines.ts';

/** About one lookup in a thousand then reads a block in vain. */
const HASHES_PER_GROUP = 16;
/** A hash sets one bit in each four bytes of one group, so that a lookup touches one cache line. */
const GROUP_BYTES = 32;
/** With its bounds, a filter fills two pages. */
const HASHES_MAX = 3990;

// FNV-1a, then mixed.
const SEED = 0x811c9dc5 | 0;
const addByte = (hash: number, byte: number): number => Math.imul(hash ^ byte, 0x01000193);

function mix(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  return hash ^ (hash >>> 13);
}

/** It leaves out the tab, so that a key's own hash is that of its place with the empty subkey. */
export function hashPlace(bytes: Buffer, at: number): number {
  let hash = SEED;
  for (let byte; (byte = bytes[at++]!) !== UNIT;) if (byte !== TAB) hash = addByte(hash, byte);
  return mix(hash);
}

const groupOf = (hash: number, filter: Buffer): number =>
  GROUP_BYTES * Math.floor(((hash >>> 0) / 2 ** 32) * (filter.length / GROUP_BYTES));

/** Its top five bits choose the next bit. */
const nextProbe = (probe: number): number => (Math.imul(probe, 0x9e3779b1) + 1) | 0;

export function mayHave(filter: Buffer, hash: number): boolean {
  for (let at = groupOf(hash, filter), end = at + GROUP_BYTES; at < end; at += 4) {
    hash = nextProbe(hash);
    if ((filter[at + (hash >>> 30)]! & (1 << ((hash >>> 27) & 7))) === 0) return false;
  }
  return true;
}

function setBits(filter: Buffer, hash: number): void {
  for (let at = groupOf(hash, filter), end = at + GROUP_BYTES; at < end; at += 4) {
    hash = nextProbe(hash);
    filter[at + (hash >>> 30)]! |= 1 << ((hash >>> 27) & 7);
  }
}

/** Takes a run's lines in order, and writes their filters as the blocks of a layer. */
export class FilterWriter {
  readonly #layer: Layer;
  readonly #hashes = new Int32Array(HASHES_MAX + 1);
  #count = 0;
  #first: string;
  #keyHash = 0;
  #lastBytes!: Buffer;
  #lastStart = 0;

  constructor(layer: Layer, first: string) {
    this.#layer = layer;
    this.#first = first;
  }

  add(bytes: Buffer, start: number): void {
    if (this.#count >= HASHES_MAX) this.finish(boundBetween(this.#lastBytes, this.#lastStart, bytes, start));
    let hash = SEED;
    let at = start;
    for (let byte; (byte = bytes[at++]!) !== TAB;) hash = addByte(hash, byte);
    if (this.#count === 0 || hash !== this.#keyHash)
      this.#hashes[this.#count++] = mix((this.#keyHash = hash));
    if (bytes[at] !== UNIT) this.#hashes[this.#count++] = hashPlace(bytes, start);
    this.#lastBytes = bytes;
    this.#lastStart = start;
  }

  finish(end: string): void {
    const body = Buffer.alloc(GROUP_BYTES * (1 + Math.floor(this.#count / HASHES_PER_GROUP)));
    for (let i = 0; i < this.#count; i++) setBits(body, this.#hashes[i]!);
    this.#layer.put({ first: this.#first, end, body });
    this.#first = end;
    this.#count = 0;
  }
}
