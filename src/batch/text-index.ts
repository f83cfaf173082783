import type { Steps } from '../base/slicer.ts';

/** A record is its value, its header, and its text packed into words. */
const RECORD_WORDS = 2;
const FIRST_WORDS = 16;
/** Long work yields after so many records. */
const STEP_RECORDS = 2048;

/** The header and the words of the text that was last packed. */
let packed = new Int32Array(64);
let packedBytes = new Uint8Array(packed.buffer);

/** Up to here, words are put together by shifts. Those agree with the bytes only if the lowest comes first. */
const SHORT_LENGTH = new Uint8Array(Int32Array.of(1).buffer)[0] === 1 ? 12 : -1;

/** So many texts are looked up side by side. */
const GROUP = 64;
const groupStarts = new Int32Array(GROUP);
const groupSlots = new Int32Array(GROUP);

/** A header is the text's length, negated where a character needs two bytes. */
const wordsOf = (header: number): number => (header >= 0 ? (header + 3) >> 2 : (1 - header) >> 1);

/** Packs a text, and any `more` after a line break, at `at`. It keeps what is before, and gives where it ends. */
function pack(text: string, more = '', at = 0): number {
  const length = more === '' ? text.length : text.length + 1 + more.length;
  if (length > 2 * (packed.length - at - 2)) {
    const larger = new Int32Array(2 * at + length);
    larger.set(packed.subarray(0, at));
    packed = larger;
    packedBytes = new Uint8Array(larger.buffer);
  }
  const from = 4 * (at + 1);
  // The last word may be filled only in part.
  packed[at + wordsOf(length)] = 0;
  let any = copy(text, from);
  if (more !== '') {
    packedBytes[from + text.length] = 0x0a;
    any |= copy(more, from + text.length + 1);
  }
  packed[at] = any <= 0xff ? length : -length;
  if (any > 0xff) {
    packed[at + wordsOf(-length)] = 0;
    const whole = more === '' ? text : `${text}\n${more}`;
    for (let i = 0; i < length; i++) {
      const code = whole.charCodeAt(i);
      packedBytes[from + 2 * i] = code;
      packedBytes[from + 2 * i + 1] = code >> 8;
    }
  }
  return at + 1 + wordsOf(packed[at]!);
}

/** Copies each character's low byte, and gives all the bits that any has. */
function copy(text: string, to: number): number {
  const bytes = packedBytes;
  let any = 0;
  for (let i = 0; i < text.length; i++) any |= bytes[to + i] = text.charCodeAt(i);
  return any;
}

function mixed(hash: number, word: number): number {
  hash = Math.imul(hash ^ word, 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

/**
 * A map from text to a whole number, in two typed arrays. Against a `Map` it takes under half the memory, gives the
 * collector nothing to trace, and finds a newly made string faster.
 */
export class TextIndex {
  readonly #seed: number;
  /** Where each record starts, or 0. At most half are taken. */
  #slots = new Int32Array(FIRST_WORDS);
  #records = new Int32Array(FIRST_WORDS);
  #end = 1;
  #size = 0;

  /** The seed keeps input from choosing its collisions. It changes nothing else. */
  constructor(seed: number) {
    this.#seed = seed | 0;
  }

  get bytes(): number {
    return 4 * (this.#end + 3 * this.#size);
  }

  /** The text's value, or -1. `more` is a second line of the text, which spares joining the two. */
  get(text: string, more = ''): number {
    if (text.length <= SHORT_LENGTH && more === '') return this.#getShort(text);
    return this.#getPacked(text, more);
  }

  #getPacked(text: string, more: string): number {
    pack(text, more);
    return this.#find(0, this.#hash(packed, 0) & (this.#slots.length - 1));
  }

  /** The same for a text whose words fit in variables, as most keys do. */
  #getShort(text: string): number {
    const { length } = text;
    let any = 0;
    let first = 0;
    let second = 0;
    let third = 0;
    for (let i = 0; i < length; i++) {
      const code = text.charCodeAt(i);
      any |= code;
      // A shift goes by its low five bits.
      if (i < 4) first |= code << (8 * i);
      else if (i < 8) second |= code << (8 * i);
      else third |= code << (8 * i);
    }
    if (any > 0xff) return this.#getPacked(text, '');
    let hash = this.#seed ^ length;
    if (length > 8) hash = mixed(hash, third);
    if (length > 4) hash = mixed(hash, second);
    if (length > 0) hash = mixed(hash, first);
    const slots = this.#slots;
    const records = this.#records;
    for (let mask = slots.length - 1, slot = hash & mask; ; slot = (slot + 1) & mask) {
      const at = slots[slot]!;
      if (at === 0) return -1;
      if (records[at + 1] !== length || (length > 0 && records[at + 2] !== first)) continue;
      if ((length <= 4 || records[at + 3] === second) && (length <= 8 || records[at + 4] === third))
        return records[at]!;
    }
  }

  /**
   * Each text's value, or -1. In a large index a lookup mostly waits for memory. These short loops let the processor
   * wait for many at once.
   */
  getAll(texts: readonly string[]): Int32Array {
    const values = new Int32Array(texts.length);
    const slots = this.#slots;
    const records = this.#records;
    for (let from = 0; from < texts.length; from += GROUP) {
      const count = Math.min(GROUP, texts.length - from);
      for (let i = 0, at = 0; i < count; i++) {
        at = pack(texts[from + i]!, '', (groupStarts[i] = at));
        groupSlots[i] = this.#hash(packed, groupStarts[i]!) & (slots.length - 1);
      }
      // These two only fetch slots and records. They store what they read so that the reads are not optimised away.
      for (let i = 0; i < count; i++) values[from + i] = slots[groupSlots[i]!]!;
      for (let i = 0; i < count; i++) {
        const next = slots[(groupSlots[i]! + 1) & (slots.length - 1)]!;
        values[from + i] = records[values[from + i]! + 1]! ^ records[next + 1]!;
      }
      for (let i = 0; i < count; i++) values[from + i] = this.#find(groupStarts[i]!, groupSlots[i]!);
    }
    return values;
  }

  /** Looks for the text that is packed at `from`. */
  #find(from: number, slot: number): number {
    const words = packed;
    const header = words[from]!;
    const count = wordsOf(header);
    const slots = this.#slots;
    const records = this.#records;
    for (const mask = slots.length - 1; ; slot = (slot + 1) & mask) {
      const at = slots[slot]!;
      if (at === 0) return -1;
      if (records[at + 1] !== header) continue;
      let i = count;
      while (i > 0 && records[at + 1 + i] === words[from + i]) i--;
      if (i === 0) return records[at]!;
    }
  }

  /** The text must be new. */
  add(text: string, value: number, more = ''): void {
    pack(text, more);
    this.#append(packed, 0, value);
  }

  /** A copy with other values, in which -1 leaves a text out. It goes through them in the order they were added. */
  *renumbered(valueFor: (value: number) => number): Steps<TextIndex> {
    const copy = new TextIndex(this.#seed);
    const records = this.#records;
    const take = (at: number): void => {
      const value = valueFor(records[at]!);
      if (value >= 0) copy.#append(records, at + 1, value);
    };
    for (let at = 1; at < this.#end; yield) {
      yield* copy.makeRoom(STEP_RECORDS);
      at = this.#visit(at, take);
    }
    return copy;
  }

  /** Does now, in steps, what adding so many texts would do at once. The index must not be used meanwhile. */
  *makeRoom(texts: number): Steps {
    if (this.#size < STEP_RECORDS || 2 * (this.#size + texts) <= this.#slots.length) return;
    this.#slots = new Int32Array(2 * this.#slots.length);
    const place = (at: number): void => this.#place(at);
    for (let at = 1; at < this.#end; yield) at = this.#visit(at, place);
  }

  /** Goes through one step's records, and gives the start of the next. */
  #visit(at: number, visit: (at: number) => void): number {
    for (let left = STEP_RECORDS; left > 0 && at < this.#end; left--) {
      visit(at);
      at += RECORD_WORDS + wordsOf(this.#records[at + 1]!);
    }
    return at;
  }

  #append(words: Int32Array, from: number, value: number): void {
    const at = this.#end;
    const count = wordsOf(words[from]!);
    if (2 * ++this.#size > this.#slots.length) this.#spread();
    this.#end += RECORD_WORDS + count;
    if (this.#end > this.#records.length) {
      const records = new Int32Array(2 * this.#end);
      records.set(this.#records.subarray(0, at));
      this.#records = records;
    }
    const records = this.#records;
    records[at] = value;
    for (let i = 0; i <= count; i++) records[at + 1 + i] = words[from + i]!;
    this.#place(at);
  }

  #spread(): void {
    this.#slots = new Int32Array(2 * this.#slots.length);
    for (let at = 1; at < this.#end; at += RECORD_WORDS + wordsOf(this.#records[at + 1]!)) this.#place(at);
  }

  #place(at: number): void {
    const slots = this.#slots;
    const mask = slots.length - 1;
    let slot = this.#hash(this.#records, at + 1) & mask;
    while (slots[slot] !== 0) slot = (slot + 1) & mask;
    slots[slot] = at;
  }

  #hash(words: Int32Array, from: number): number {
    let hash = this.#seed ^ words[from]!;
    for (let i = wordsOf(words[from]!); i > 0; i--) hash = mixed(hash, words[from + i]!);
    return hash;
  }
}
