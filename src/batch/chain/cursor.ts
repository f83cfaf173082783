import { NO_TIME } from '../protocol.ts';

/** What a run of rows has in common: the start of their order, and of their origin. */
export interface Lane {
  readonly order: string;
  readonly prefix: string;
  /** Who set them going in this batch: a source task, or the timers of one step on one clock. */
  readonly wave: number;
  /** Their place in that wave. Rows that a keyed step makes of a row keep its wave and turn. */
  readonly turn: number;
  /** Under a table or `newValues()`: the encoded key whose value they are made of. */
  readonly key?: string | undefined;
  /** Under `changes()`, where they may become dead letters: a hash of that value. */
  readonly stamp?: number | undefined;
  /** For a retried row: the states and sinks that have it already. */
  readonly counted?: readonly string[] | undefined;
  /** In a source task: the input that a row was made of, by its line and offset. */
  readonly textOf?: ((line: number, offset: number) => string | undefined) | undefined;
}

/** Below every character of a name, so that joined parts sort as their parts do. */
export const SEPARATOR = '\x01';

export const NO_LINE = -1;

/** Describes the row that is passing through the fused operators, so that rows need no wrapper. */
export class Cursor {
  time: number = NO_TIME;
  lane: Lane = { order: '', prefix: '', wave: 0, turn: 0 };
  offset = 0;
  line: number = NO_LINE;

  get origin(): string {
    return originOf(this.lane.prefix, this.line);
  }

  moveTo(lane: Lane, offset: number, line: number, time: number): void {
    this.lane = lane;
    this.offset = offset;
    this.line = line;
    this.time = time;
  }
}

export function originOf(prefix: string, line: number): string {
  return line === NO_LINE ? prefix : prefix + line;
}

/** A whole number as text that sorts as the number does: its length as a letter, then its digits. */
export function sortable(count: number): string {
  return count < SMALL.length ? SMALL[count]! : spell(count);
}

function spell(count: number): string {
  const digits = String(count);
  return String.fromCharCode(0x60 + digits.length) + digits;
}

const SMALL = Array.from({ length: 256 }, (_, count) => spell(count));
