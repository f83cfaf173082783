// Stored: some of one key's rows in a join, as `[length of the index, index, ...left rows, ...right rows]`. The rows
// stay as they were encoded for the shuffle, so reading a block parses only its index.
import { decode, encode } from '../base/codec.ts';
import type { Opened } from './operator.ts';

export const SIDES = ['left', 'right'] as const;

/** What a row costs beside its text: in the index, and beyond that in an open block. */
const INDEX_LENGTH = 40;
const ROW_BYTES = 32;
const BLOCK_BYTES = 128;

export interface JoinRow {
  readonly time: number;
  /** Its order id, in two parts. */
  readonly lane: string;
  readonly place: string;
  readonly text: string;
  /** Set only while the row has no partner, and is to be emitted if it finds none. */
  origin: string | undefined;
  /** While its block is open: how many pairs it has been in, and its decoded value. */
  pairs: number;
  value: unknown;
}

/** Four items a row: its time or `null`, its lane, the rest of its order id, its length. */
type SideIndex = (number | string | null)[];
type Index = [
  lanes: string[],
  left: SideIndex,
  right: SideIndex,
  origins: (string | null)[],
  sealed: [left: number, right: number],
  due: number | null,
];

export const joinRow = (
  time: number,
  lane: string,
  place: string,
  text: string,
  origin?: string,
): JoinRow => ({
  time,
  lane,
  place,
  text,
  origin,
  pairs: 0,
  value: undefined,
});

const lengthOf = ({ text }: JoinRow): number => INDEX_LENGTH + text.length;

export class JoinBlock implements Opened {
  readonly rows: [left: JoinRow[], right: JoinRow[]] = [[], []];
  /** Of each side's part of the text, roughly: now, and when the block was read. */
  readonly lengths: [left: number, right: number] = [0, 0];
  readonly storedLengths: [left: number, right: number] = [0, 0];
  /** In a key's head: how many other blocks each side has, and the time of the head's timer. */
  sealed: [left: number, right: number] = [0, 0];
  due: number = Infinity;

  static read(this: void, text: string): JoinBlock {
    const block = new JoinBlock();
    const indexAt = text.indexOf(',') + 1;
    let at = indexAt + Number(text.slice(1, indexAt - 1));
    const [lanes, left, right, origins, sealed, due] = JSON.parse(text.slice(indexAt, at)) as Index;
    let count = 0;
    for (let side = 0; side < 2; side++) {
      const items = side === 0 ? left : right;
      for (let i = 0; i < items.length; i += 4) {
        const time = (items[i] as number | null) ?? -Infinity;
        const lane = lanes[items[i + 1] as number]!;
        const row = text.slice(++at, (at += items[i + 3] as number));
        block.add(side, joinRow(time, lane, items[i + 2] as string, row, origins[count++] ?? undefined));
      }
      block.storedLengths[side] = block.lengths[side]!;
    }
    block.sealed = sealed;
    block.due = due ?? Infinity;
    return block;
  }

  /** Format 1 gave each row an entry of its own, with its side, time and order id in the subkey. */
  static ofEntry(text: string, side: number, time: number, order: string): JoinBlock {
    const { row, origin } = decode(text) as { row: unknown; origin?: string };
    const block = new JoinBlock();
    block.add(side, joinRow(time, '', order, encode(row), origin));
    return block;
  }

  static isBlock(text: string): boolean {
    return text[0] === '[';
  }

  get size(): number {
    return this.rows[0].length + this.rows[1].length;
  }

  get bytes(): number {
    return BLOCK_BYTES + this.size * ROW_BYTES + this.lengths[0] + this.lengths[1];
  }

  add(side: number, row: JoinRow): void {
    this.rows[side]!.push(row);
    this.lengths[side]! += lengthOf(row);
  }

  /** Takes out the rows of a side that pass the test. */
  take(side: number, test: (row: JoinRow) => boolean): JoinRow[] {
    if (this.rows[side]!.length === 0) return [];
    const kept: JoinRow[] = [];
    const taken: JoinRow[] = [];
    for (const row of this.rows[side]!) (test(row) ? taken : kept).push(row);
    this.rows[side] = kept;
    for (const row of taken) this.lengths[side]! -= lengthOf(row);
    this.storedLengths[side] = Math.min(this.storedLengths[side]!, this.lengths[side]!);
    return taken;
  }

  text(): string {
    const index: Index = [[], [], [], [], this.sealed, this.due < Infinity ? this.due : null];
    const [lanes, , , origins] = index;
    const texts = ['', ''];
    for (let side = 0; side < 2; side++) {
      const items = index[1 + side] as SideIndex;
      for (const { time, lane, place, text, origin } of this.rows[side]!) {
        const known = lanes.lastIndexOf(lane);
        items.push(
          time === -Infinity ? null : time,
          known < 0 ? lanes.push(lane) - 1 : known,
          place,
          text.length,
        );
        if (origin !== undefined) origins[texts.length - 2] = origin;
        texts.push(text);
      }
    }
    texts[1] = JSON.stringify(index);
    texts[0] = `[${texts[1].length}`;
    texts[texts.length - 1] += ']';
    return texts.join(',');
  }
}

export interface HeldRow {
  readonly port: number;
  readonly time: number;
  /** Empty where it is not shown. */
  readonly order: string;
  /** Encoded: `{ side, time, row }`. */
  readonly shown: string;
}

/** The rows in what a store shows of a join. An as-of join's entries, and those of format 1, are shown singly. */
export function heldRows(shown: string): HeldRow[] {
  if (!JoinBlock.isBlock(shown)) {
    const { side, time } = JSON.parse(shown) as { side: string; time: number };
    return [{ port: side === SIDES[0] ? 0 : 1, time, order: '', shown }];
  }
  return JoinBlock.read(shown).rows.flatMap((rows, port) =>
    rows.map(({ time, lane, place, text }) => {
      const shown = `{"side":"${SIDES[port]}","time":${JSON.stringify(time)},"row":${text}}`;
      return { port, time, order: lane + place, shown };
    }),
  );
}
