// A place in one column of one row group. It holds one decoded page, or the next part of one.
import { bytesOf, endOf, gather, slice, startOf, type Values } from './encodings.ts';
import { demand } from './faults.ts';
import type { Chunk } from './footer.ts';
import {
  countOf,
  findPage,
  type Input,
  type Leaf,
  type Page,
  readDictionary,
  readSlots,
  type Slots,
} from './pages.ts';

/** Makes a value of its bytes. */
export type Convert = (data: Buffer, start: number, end: number) => unknown;

export interface Owner {
  readonly input: Input;
  /** Told after a page is decoded. It may trim any cursor. */
  onDecoded(cursor: Cursor): void;
}

const NONE: Slots = {
  count: 0,
  repetitions: undefined,
  definitions: undefined,
  values: { data: Buffer.alloc(0), count: 0, width: 0 },
  places: undefined,
};

export class Cursor {
  readonly #leaf: Leaf;
  readonly #chunks: readonly Chunk[];
  readonly #owner: Owner;
  #group = 0;
  #page: Page | undefined;
  /** The slots in later pages. */
  #later = 0;
  #dictionary: Values | undefined;
  #held = NONE;
  /** The place in the page of the first slot that is held. */
  #first = 0;
  /** The next of the held slots, and of their values. */
  #slot = 0;
  #value = 0;

  constructor(leaf: Leaf, chunks: readonly Chunk[], owner: Owner) {
    this.#leaf = leaf;
    this.#chunks = chunks;
    this.#owner = owner;
  }

  get chunk(): Chunk {
    return this.#chunks[this.#group]!;
  }

  /** The memory that it holds. */
  get bytes(): number {
    const { definitions, repetitions, values, places } = this.#held;
    const levels = (definitions?.length ?? 0) + (repetitions?.length ?? 0) + (places?.byteLength ?? 0);
    return levels + bytesOf(values) + (values === this.#dictionary ? 0 : bytesOf(this.#dictionary));
  }

  get isAtEnd(): boolean {
    return this.#later === 0 && this.#inPage() === 0;
  }

  /** Goes to the start of a row group. */
  open(group: number): void {
    this.#group = group;
    this.#later = this.chunk.slots;
    this.#page = this.#dictionary = undefined;
    this.#hold(NONE, 0);
  }

  /** How much of the next slot's path is there. */
  definition(): number {
    if (this.#slot === this.#held.count) this.#decode();
    const { definitions } = this.#held;
    return definitions ? definitions[this.#slot]! : this.#leaf.definition;
  }

  /** Which list the next slot goes on with, or 0 if the row has ended. */
  repetition(): number {
    if (this.#leaf.repetition === 0) return 0;
    if (this.#slot === this.#held.count) {
      if (this.isAtEnd) return 0;
      this.#decode();
    }
    return this.#held.repetitions![this.#slot]!;
  }

  /** Goes past a null or an empty list. */
  pass(): void {
    demand(this.definition() < this.#leaf.definition, 'the columns of one field disagree');
    this.#slot++;
  }

  /** Goes past a value, and gives it. */
  take(convert: Convert): unknown {
    demand(this.definition() === this.#leaf.definition, 'the columns of one field disagree');
    const { values, places } = this.#held;
    const i = places ? places[this.#value++]! : this.#value++;
    this.#slot++;
    return convert(values.data, startOf(values, i), endOf(values, i));
  }

  skip(rows: number): void {
    if (this.#leaf.repetition > 0) {
      for (; rows > 0; rows--) {
        do this.#step();
        while (this.repetition() > 0);
      }
    } else if (rows <= this.#held.count - this.#slot) {
      for (; rows > 0; rows--) this.#step();
    } else {
      // Each slot is a row, so the headers are enough to find the page.
      while (rows > this.#inPage()) {
        rows -= this.#inPage();
        this.#turnPage();
      }
      this.#hold(NONE, this.#first + this.#slot + rows);
    }
  }

  /** Keeps about so many bytes of what comes next, and at least one slot. The rest is decoded again in its turn. */
  trim(bytesMax: number): void {
    if (this.bytes <= bytesMax) return;
    const { count, definitions, repetitions, values, places } = this.#held;
    const keepsDictionary = places !== undefined && bytesOf(values) <= bytesMax / 2;
    const levelBytes = (definitions ? 1 : 0) + (repetitions ? 1 : 0);
    const [slot, value] = [this.#slot, this.#value];
    let [slotEnd, valueEnd] = [slot, value];
    for (let room = bytesMax - (keepsDictionary ? bytesOf(values) : 0); slotEnd < count; slotEnd++) {
      const isValue = !definitions || definitions[slotEnd] === this.#leaf.definition;
      room -= levelBytes;
      if (isValue) room -= keepsDictionary ? 4 : costOf(values, places ? places[valueEnd]! : valueEnd);
      if (room < 0 && slotEnd > slot) break;
      if (isValue) valueEnd++;
    }
    const kept = valueEnd - value;
    this.#dictionary = keepsDictionary ? values : undefined;
    this.#hold(
      {
        count: slotEnd - slot,
        repetitions: repetitions?.slice(slot, slotEnd),
        definitions: definitions?.slice(slot, slotEnd),
        values: keepsDictionary
          ? values
          : places
            ? gather(values, kept, (i) => places[value + i]!)
            : slice(values, value, kept),
        places: keepsDictionary ? places.slice(value, valueEnd) : undefined,
      },
      this.#first + slot,
    );
  }

  #step(): void {
    if (this.definition() === this.#leaf.definition) this.#value++;
    this.#slot++;
  }

  #inPage(): number {
    return (this.#page?.slots ?? 0) - this.#first - this.#slot;
  }

  #hold(slots: Slots, first: number): void {
    this.#held = slots;
    this.#first = first;
    this.#slot = this.#value = 0;
  }

  #turnPage(): void {
    this.#page = findPage(this.#owner.input, this.chunk, this.#page?.end ?? this.chunk.start);
    this.#later -= this.#page.slots;
    demand(this.#later >= 0, 'a column has more values than its footer says');
    this.#hold(NONE, 0);
  }

  #decode(): void {
    while (this.#inPage() === 0) this.#turnPage();
    const { input } = this.#owner;
    const slot = this.#first + this.#slot;
    const dictionary = (): Values => (this.#dictionary ??= readDictionary(input, this.chunk, this.#leaf));
    const slots = readSlots(input, this.chunk, this.#leaf, this.#page!, dictionary);
    this.#hold(slots, 0);
    this.#slot = slot;
    this.#value = slots.definitions ? countOf(slots.definitions, 0, slot, this.#leaf.definition) : slot;
    this.#owner.onDecoded(this);
  }
}

const costOf = (values: Values, i: number): number =>
  values.starts ? 4 + values.starts[i + 1]! - values.starts[i]! : values.width;
