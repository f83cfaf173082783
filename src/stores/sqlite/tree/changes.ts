// A write set's entries and timers as sorted lines. They are made in the task's own thread.
import { total } from '../../../base/total.ts';
import type { EntryWrites, TimerWrites } from '../../../contracts/store.ts';
import { writeEntry, type Entry } from './entry-lines.ts';
import { LINE_END, LineBuffer } from './lines.ts';
import { PackWriter, type Pack } from './pack-writer.ts';
import { placesOf } from './places.ts';
import { placesOfTimers, writeTimerValue } from './timer-lines.ts';
import type { Part } from './tree.ts';

/** What one task changed in one tree. No two tasks change one place. */
export interface Changes {
  readonly name: string;
  readonly part: Part;
  readonly count: number;
  readonly lines: Uint8Array;
  readonly packs: readonly Pack[];
}

/** Changes whose lines come a buffer at a time. They and the packs can be read once. */
export interface ChangeStream extends Omit<Changes, 'lines' | 'packs'> {
  /** Of the lines. */
  readonly bytes: number;
  readonly buffers: Iterable<Buffer>;
  readonly packBytes: number;
  readonly packs: Iterable<Pack>;
}

/** A `Buffer` that has crossed threads is a plain array. */
export const bufferOf = (bytes: Uint8Array): Buffer =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export function streamOf({ lines, ...rest }: Changes): ChangeStream {
  const packBytes = total(rest.packs, ({ body }) => body.length);
  return { ...rest, bytes: lines.length, buffers: [bufferOf(lines)], packBytes };
}

/** Only the places are sorted, so that a value is written once. */
function changesOfEntries(writes: EntryWrites): Changes {
  const { name, keys, details } = writes;
  const count = keys.length;
  const places = placesOf(keys, details?.subkeys);
  const { starts, order } = places;
  const lines = new LineBuffer(starts[count]! + (typeof writes.values[0] === 'number' ? 8 : 48) * count);
  const packs = new PackWriter();
  for (let next = 0; next < count; next++) {
    const i = order[next]!;
    const start = lines.length;
    lines.append(places, starts[i]!, starts[i + 1]!);
    writeEntry(lines, start, writes, i, packs);
  }
  return { name, part: 'entries', count, lines: lines.written, packs: packs.finish() };
}

function changesOfTimers({ name, clock, set, deleted }: TimerWrites): Changes {
  const count = set.length + deleted.length;
  const places = placesOfTimers([...set, ...deleted]);
  const { starts, order } = places;
  const lines = new LineBuffer(starts[count]! + 2 * count + total(set, ({ value }) => value?.length ?? 0));
  for (const i of order) {
    lines.append(places, starts[i]!, starts[i + 1]!);
    if (i < set.length) writeTimerValue(lines, set[i]!);
    lines.byte(LINE_END);
  }
  return { name, part: clock, count, lines: lines.written, packs: [] };
}

export function changesOf(entries: readonly EntryWrites[], timers: readonly TimerWrites[]): Changes[] {
  return [...entries.map(changesOfEntries), ...timers.map(changesOfTimers)];
}

export const entryWrites = (name: string, entries: readonly Entry[]): EntryWrites => ({
  name,
  keys: entries.map(({ key }) => key),
  values: entries.map(({ value }) => value),
  details: {
    subkeys: entries.map(({ subkey }) => subkey),
    shown: entries.map(({ shown }) => shown),
    starts: entries.map(({ start }) => start),
    ends: entries.map(({ end }) => end),
  },
});
