// A write set's entries and timers as sorted lines. They are made in the task's own thread.
import type { EntryWrites, TimerWrites } from '../../../contracts/store.ts';
import { writeEntry } from './entry-lines.ts';
import { LineBuffer } from './lines.ts';
import { sortLines } from './sort.ts';
import { writeTimer } from './timer-lines.ts';
import type { Part } from './tree.ts';

/** What one task changed in one tree. No two tasks change one place. */
export interface Changes {
  readonly name: string;
  readonly part: Part;
  readonly count: number;
  readonly lines: Uint8Array;
}

/** Changes whose lines come a buffer at a time, and can be read once. */
export interface ChangeStream extends Omit<Changes, 'lines'> {
  readonly bytes: number;
  readonly buffers: Iterable<Buffer>;
}

/** A `Buffer` that has crossed threads is a plain array. */
export const bufferOf = (bytes: Uint8Array): Buffer =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export function streamOf({ lines, ...tree }: Changes): ChangeStream {
  return { ...tree, bytes: lines.length, buffers: [bufferOf(lines)] };
}

/** The lines that `write` makes, unsorted, and where each starts. One more start marks their end. */
export function writeLines(
  count: number,
  write: (lines: LineBuffer, i: number) => void,
): { bytes: Buffer; starts: Uint32Array; order: Uint32Array } {
  const lines = new LineBuffer(32 * count);
  const starts = new Uint32Array(count + 1);
  for (let i = 0; i < count; starts[++i] = lines.length) write(lines, i);
  return { bytes: lines.written, starts, order: sortLines(lines.bytes, starts.subarray(0, count)) };
}

function sorted(
  name: string,
  part: Part,
  count: number,
  write: (lines: LineBuffer, i: number) => void,
): Changes {
  const { bytes, starts, order } = writeLines(count, write);
  const lines = new LineBuffer(bytes.length);
  for (const i of order) lines.copy(bytes, starts[i]!, starts[i + 1]!);
  return { name, part, count, lines: lines.bytes };
}

export function changesOf(entries: readonly EntryWrites[], timers: readonly TimerWrites[]): Changes[] {
  return [
    ...entries.map((writes) =>
      sorted(writes.name, 'entries', writes.keys.length, (lines, i) => writeEntry(lines, writes, i)),
    ),
    ...timers.map(({ name, clock, set, deleted }) =>
      sorted(name, clock, set.length + deleted.length, (lines, i) =>
        writeTimer(lines, set[i] ?? deleted[i - set.length]!, i < set.length),
      ),
    ),
  ];
}
