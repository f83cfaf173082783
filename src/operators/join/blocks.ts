// Where a join keeps one key's rows. New ones go into the key's head, the entry under `''`, which is all that most keys
// have. A side that outgrows it is sealed into blocks, which are found by their time.
import { JoinBlock, type JoinRow } from '../../contracts/join-block.ts';
import { Phase, type Keyed, type Needs, type Reads, type Timer } from '../../contracts/operator.ts';
import { TIME_TEXT_LENGTH, timeAt, timeText } from '../subkeys.ts';
import type { Reach } from './reach.ts';

const HEAD = '';
/** Not `''`, which a drain puts off. */
const HEAD_TIMER = 'h';
const MARKS = ['l', 'r'] as const;

/** Every row of the other side looks through a side's rows in the head. */
const ROWS_MAX = 256;
const LENGTH_MAX = 32 * 1024;
/** Every commit that changes a key writes its head again, so it takes over only so much from the last. */
const CARRIED_LENGTH_MAX = 2048;

const OPEN_ROWS_MIN = 8;

const NONE: readonly string[] = [];

/** Stored: the subkey of a block, by its earliest time and one of its rows, and the id of a row's own timer. */
export const placeOf = (port: number, time: number, order: string): string =>
  MARKS[port]! + timeText(time) + order;

export function rowAt(place: string): { port: number; time: number; order: string } | undefined {
  if (place === HEAD_TIMER) return undefined;
  return {
    port: place[0] === MARKS[0] ? 0 : 1,
    time: timeAt(place, 1),
    order: place.slice(1 + TIME_TEXT_LENGTH),
  };
}

function readSealed(text: string, subkey: string): JoinBlock {
  if (JoinBlock.isBlock(text)) return JoinBlock.read(text);
  const { port, time, order } = rowAt(subkey)!;
  return JoinBlock.ofEntry(text, port, time, order);
}

/** A block has no other, so it is new whenever it is set. */
const timerOf = (id: string, time: number): Timer => ({
  clock: 'event',
  time,
  phase: Phase.Cleanup,
  id,
  isNew: true,
});

interface BlocksOptions {
  readonly reach: Reach;
  /** By port: whether rows go by block. Those of any other side stay, or go one by one through `remove`. */
  readonly sweeps: readonly boolean[];
  /** The state is from format 1, so it may have entries that no head counts. */
  readonly hasUncounted: boolean;
}

export class Blocks {
  readonly #reach: Reach;
  readonly #sweeps: readonly boolean[];
  readonly #hasUncounted: boolean;

  constructor({ reach, sweeps, hasUncounted }: BlocksOptions) {
    this.#reach = reach;
    this.#sweeps = sweeps;
    this.#hasUncounted = hasUncounted;
  }

  /** Wants all of a side's rows from one time to another, inclusive. */
  want(port: number, from: number, to: number, needs: Needs): void {
    // With no head there is nothing sealed, which spares a new key any read of a range.
    const mayHaveSealed = needs.want(HEAD) && needs.open(HEAD, JoinBlock.read)?.sealed[port];
    if (mayHaveSealed || this.#hasUncounted) needs.wantRange(...this.#rangeOf(port, from, to));
  }

  head(reads: Reads): JoinBlock {
    return reads.open(HEAD, JoinBlock.read) ?? new JoinBlock();
  }

  /** The subkeys of the blocks that may have such rows, beside the head. */
  sealed(head: JoinBlock, port: number, from: number, to: number, reads: Reads): readonly string[] {
    return head.sealed[port] || this.#hasUncounted ? reads.subkeys(...this.#rangeOf(port, from, to)) : NONE;
  }

  open(subkey: string, reads: Reads): JoinBlock {
    return reads.open(subkey, readSealed)!;
  }

  /** A block's rows are all in one pane. */
  #rangeOf(port: number, from: number, to: number): [from: string, to: string] {
    return [placeOf(port, this.#reach.pane(from), ''), placeOf(port, to + 1, '')];
  }

  add(head: JoinBlock, port: number, row: JoinRow, keyed: Keyed): void {
    head.add(port, row);
    if (this.#sweeps[port]) this.#armHead(head, this.#reach.last(port, row.time), keyed);
    this.saveHead(head, keyed);
  }

  /** Takes out a row, of which the time was wanted. */
  remove(port: number, time: number, order: string, keyed: Keyed): JoinRow | undefined {
    const head = this.head(keyed);
    const isIt = (row: JoinRow): boolean => row.time === time && row.lane + row.place === order;
    let [found] = head.take(port, isIt);
    if (found) this.saveHead(head, keyed);
    for (const subkey of found ? NONE : this.sealed(head, port, time, time, keyed)) {
      const block = this.open(subkey, keyed);
      [found] = block.take(port, isIt);
      if (!found) continue;
      this.#saveSealed(subkey, block, head, keyed);
      break;
    }
    return found;
  }

  wantSweep({ id }: Timer, needs: Needs): void {
    needs.want(HEAD);
    if (id !== HEAD_TIMER) needs.want(id);
  }

  /** Drops all the rows of the timer's block that can have no more partners, so that it fires once in a batch. */
  sweep({ id }: Timer, keyed: Keyed): void {
    const head = this.head(keyed);
    const block = id === HEAD_TIMER ? head : this.open(id, keyed);
    for (let port = 0; port < 2; port++) {
      if (this.#sweeps[port]) block.take(port, ({ time }) => this.#reach.last(port, time) < keyed.watermark);
    }
    if (block === head) {
      head.due = Infinity;
      this.#armHead(head, this.#dueOf(head), keyed);
      return this.saveHead(head, keyed);
    }
    if (block.size > 0) keyed.setTimer(timerOf(id, this.#dueOf(block)));
    this.#saveSealed(id, block, head, keyed);
  }

  #dueOf({ rows }: JoinBlock): number {
    let due = Infinity;
    for (let port = 0; port < 2; port++) {
      if (this.#sweeps[port])
        for (const { time } of rows[port]!) due = Math.min(due, this.#reach.last(port, time));
    }
    return due;
  }

  #armHead(head: JoinBlock, earliest: number, keyed: Keyed): void {
    // Any time that this batch passes will do, and with one for all a timer seldom moves.
    const due = Math.max(earliest, keyed.nextWatermark - 1);
    if (due >= head.due) return;
    if (head.due < Infinity) keyed.deleteTimer(timerOf(HEAD_TIMER, head.due));
    keyed.setTimer(timerOf(HEAD_TIMER, due));
    head.due = due;
  }

  saveHead(head: JoinBlock, keyed: Keyed): void {
    for (let port = 0; port < 2; port++) {
      const isFull =
        head.rows[port]!.length >= Math.min(ROWS_MAX, keyed.pageRows) ||
        head.lengths[port]! > LENGTH_MAX ||
        head.storedLengths[port]! > CARRIED_LENGTH_MAX;
      if (isFull) this.#seal(head, port, keyed);
    }
    const isEmpty = head.size + head.sealed[0] + head.sealed[1] === 0;
    if (isEmpty && head.due < Infinity) keyed.deleteTimer(timerOf(HEAD_TIMER, head.due));
    keyed.put(HEAD, isEmpty ? undefined : head);
  }

  #seal(head: JoinBlock, port: number, keyed: Keyed): void {
    const panes = new Map<number, JoinBlock>();
    for (const row of head.take(port, () => true)) {
      const pane = this.#reach.pane(row.time);
      if (!panes.has(pane)) panes.set(pane, new JoinBlock());
      panes.get(pane)!.add(port, row);
    }
    for (const block of panes.values()) {
      const { time, lane, place } = block.rows[port]!.reduce((a, b) => (b.time < a.time ? b : a));
      const subkey = placeOf(port, time, lane + place);
      // Open, a block of a few rows would take many times the memory of its text.
      keyed.put(subkey, block.size < OPEN_ROWS_MIN ? block.text() : block, true);
      if (this.#sweeps[port]) keyed.setTimer(timerOf(subkey, this.#dueOf(block)));
    }
    if (!this.#hasUncounted) head.sealed[port]! += panes.size;
  }

  #saveSealed(subkey: string, block: JoinBlock, head: JoinBlock, keyed: Keyed): void {
    keyed.put(subkey, block.size > 0 ? block : undefined);
    if (block.size > 0 || this.#hasUncounted) return;
    head.sealed[rowAt(subkey)!.port]!--;
    this.saveHead(head, keyed);
  }
}
