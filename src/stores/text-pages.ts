// A savepoint's pages as the rows of text-rows.ts, and back.
import type { SnapshotPage, SnapshotRows } from '../contracts/snapshot.ts';
import type { Checkpoint, Declared } from '../contracts/store.ts';
import {
  CHECKPOINTS,
  CLOCKS,
  entryOf,
  entryRow,
  jsonRow,
  letterOf,
  LETTERS,
  outboxPartOf,
  outboxRow,
  outboxTable,
  partitionOf,
  partitionRow,
  PARTITIONS,
  stateTable,
  timerOf,
  timerRow,
  timerTable,
  type Rewind,
  type Row,
} from './text-rows.ts';

/** `sinks` are given apart from the names, since an outbox outlives its sink's name. */
export async function* pagesOf(
  head: { readonly names: readonly Declared[]; readonly rewinds: readonly Rewind[] },
  sinks: readonly string[],
  scan: (table: string) => AsyncIterable<readonly Row[]>,
): AsyncGenerator<SnapshotPage> {
  async function* read<T extends keyof SnapshotRows>(
    table: T,
    from: string,
    convert: (row: Row) => SnapshotRows[T],
  ): AsyncGenerator<SnapshotPage> {
    for await (const rows of scan(from)) yield { table, rows: rows.map(convert) } as SnapshotPage;
  }
  for (const { name } of head.names) {
    yield* read('entries', stateTable(name), (row) => ({ name, ...entryOf(row) }));
    for (const clock of CLOCKS)
      yield* read('timers', timerTable(name, clock), (row) => ({ name, clock, ...timerOf(row) }));
  }
  for (const sink of sinks)
    yield* read('outbox', outboxTable(sink), (row) => ({ sink, ...outboxPartOf(row) }));
  yield* read('partitions', PARTITIONS, ([, text]) => partitionOf(text));
  yield* read('letters', LETTERS, ([, text]) => letterOf(text, head));
  yield* read('checkpoints', CHECKPOINTS, ([, text]) => JSON.parse(text) as Checkpoint);
}

/** `parts` counts the parts of each sink's txid so far. */
export function addRowsOf(
  page: SnapshotPage,
  parts: Map<string, number>,
  add: (table: string, row: Row) => unknown,
): void {
  switch (page.table) {
    case 'entries':
      for (const entry of page.rows) add(stateTable(entry.name), entryRow(entry));
      break;
    case 'timers':
      for (const timer of page.rows) add(timerTable(timer.name, timer.clock), timerRow(timer, timer.clock));
      break;
    case 'partitions':
      for (const record of page.rows) add(PARTITIONS, partitionRow(record));
      break;
    case 'outbox':
      for (const part of page.rows) {
        const delivery = `${part.txid} ${part.sink}`;
        const index = parts.get(delivery) ?? 0;
        parts.set(delivery, index + 1);
        add(outboxTable(part.sink), outboxRow(part, index));
      }
      break;
    case 'letters':
      for (const letter of page.rows) add(LETTERS, jsonRow(letter.id, letter));
      break;
    case 'checkpoints':
      for (const checkpoint of page.rows) add(CHECKPOINTS, jsonRow(checkpoint.txid, checkpoint));
  }
}
