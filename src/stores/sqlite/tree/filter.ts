// Stored: Bloom filters over a run's keys and places, so that looking for a new key reads no block.
import { boundBetween } from './block-writer.ts';
import type { Layer } from './layer.ts';
import { separatorsOf, UNIT, viewOf, wordAt, type Bytes, type Line } from './lines.ts';

/** About one lookup in five hundred then reads a block in vain. */
const HASHES_PER_GROUP = 8;
/** A hash sets two bits in each word of one group, so that a lookup touches one cache line. */
const GROUP_BYTES = 16;
/** With its bounds, a filter fills half a page. */
const HASHES_MAX = 3990;

const SEED = 0x811c9dc5 | 0;

function addWord(hash: number, word: number): number {
  hash = Math.imul(hash ^ word, 0x9e3779b1);
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  return hash ^ (hash >>> 13);
}

/** Hashes a line's key, and then its subkey into that. With the empty subkey, the two are the same. */
export class PlaceHash {
  key = 0;
  place = 0;
  #end = 0;

  of(source: Bytes, start: number): this {
    this.key = this.place = this.#addText(SEED, source, start);
    if (source.bytes[this.#end + 1] !== UNIT) this.place = this.#addText(~this.key, source, this.#end + 1);
    return this;
  }

  #addText(hash: number, source: Bytes, at: number): number {
    for (; ; at += 4) {
      const word = wordAt(source, at);
      const marks = separatorsOf(word);
      if (marks !== 0) {
        const bits = Math.clz32(marks);
        this.#end = at + (bits >> 3);
        return addWord(hash, word & ~(-1 >>> bits));
      }
      hash = addWord(hash, word);
    }
  }
}

const groupOf = (hash: number, bytes: number): number =>
  GROUP_BYTES * (((hash >>> 16) * (bytes / GROUP_BYTES)) >>> 16);

function bitsOf(hash: number, salt: number): number {
  const probe = Math.imul(hash, salt);
  return (1 << (probe >>> 27)) | (1 << (probe >>> 22));
}

const SALTS = [0x47b6137b, 0x44974d91, 0x705495c7, 0x2df1424b] as const;

export function mayHave({ bytes, view }: Bytes, hash: number): boolean {
  const at = groupOf(hash, bytes.length);
  for (let word = 0; word < SALTS.length; word++)
    if ((bitsOf(hash, SALTS[word]!) & ~view.getInt32(at + 4 * word, true)) !== 0) return false;
  return true;
}

function filterOf(hashes: Int32Array, count: number): Buffer {
  const bytes = Buffer.alloc(GROUP_BYTES * (1 + Math.floor(count / HASHES_PER_GROUP)));
  const view = viewOf(bytes);
  for (let i = 0; i < count; i++) {
    const hash = hashes[i]!;
    for (let word = 0, at = groupOf(hash, bytes.length); word < SALTS.length; word++, at += 4)
      view.setInt32(at, view.getInt32(at, true) | bitsOf(hash, SALTS[word]!), true);
  }
  return bytes;
}

/** Takes a run's lines in order, and writes their filters as the blocks of a layer. */
export class FilterWriter {
  readonly #layer: Layer;
  readonly #hashes = new Int32Array(HASHES_MAX + 1);
  readonly #hash = new PlaceHash();
  #count = 0;
  #first: string;
  #keyHash = 0;
  #lastBytes!: Buffer;
  #lastStart = 0;

  constructor(layer: Layer, first: string) {
    this.#layer = layer;
    this.#first = first;
  }

  add(line: Line): void {
    const { bytes, start } = line;
    if (this.#count >= HASHES_MAX) this.finish(boundBetween(this.#lastBytes, this.#lastStart, bytes, start));
    const { key, place } = this.#hash.of(line, start);
    if (this.#count === 0 || key !== this.#keyHash) this.#hashes[this.#count++] = this.#keyHash = key;
    if (place !== key) this.#hashes[this.#count++] = place;
    this.#lastBytes = bytes;
    this.#lastStart = start;
  }

  finish(end: string): void {
    this.#layer.put({ first: this.#first, end, body: filterOf(this.#hashes, this.#count) });
    this.#first = end;
    this.#count = 0;
  }
}
