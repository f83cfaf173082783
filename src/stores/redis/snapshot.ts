// Savepoints out of Redis and into it.
import { isLeisterError } from '../../base/errors.ts';
import type { Snapshot, SnapshotPage } from '../../contracts/snapshot.ts';
import type { Checkpoint, Head } from '../../contracts/store.ts';
import { headOf, stateExists } from '../rules.ts';
import { saveSnapshot } from '../sqlite/snapshot.ts';
import { listOfFields, markField, markFields, type HeadFields } from './head.ts';
import { Namespace, rivalRestore, withLength } from './namespace.ts';
import { Operations } from './operations.ts';
import {
  CHECKPOINTS,
  CLOCKS,
  entryOf,
  entryRow,
  jsonRow,
  letterOf,
  LETTERS,
  OUTBOX,
  outboxPartOf,
  outboxRow,
  outboxTable,
  partitionOf,
  partitionRow,
  PARTITIONS,
  stateTable,
  tablesOf,
  timerOf,
  timerRow,
  timerTable,
  unescaped,
  type Row,
} from '../text-rows.ts';
import { CREATE, FORMAT, SWAP } from './scripts.ts';
import { View } from './view.ts';

/** Rows may be large, so a table's first page is small. */
const FIRST_PAGE_ROWS = 16;

export async function writeSavepoint(space: Namespace, path: string): Promise<number> {
  const view = new View(space);
  try {
    const head = await view.pin();
    const names = head.names.map((entry) => ({ ...entry, mark: head[markField(entry.name)] ?? null }));
    const { letterIdMax } = head;
    return await saveSnapshot(path, { head: headOf(head), names, letterIdMax, pages: pagesOf(view, head) });
  } finally {
    await view.close();
  }
}

async function* pagesOf(view: View, head: HeadFields): AsyncGenerator<SnapshotPage> {
  async function* read<T extends SnapshotPage['table']>(
    table: T,
    from: string,
    convert: (row: Row) => Extract<SnapshotPage, { table: T }>['rows'][number],
  ): AsyncGenerator<SnapshotPage> {
    for await (const rows of view.pages(from, { rows: FIRST_PAGE_ROWS })) {
      yield { table, rows: rows.map(convert) } as SnapshotPage;
    }
  }
  for (const { name } of head.names) {
    yield* read('entries', stateTable(name), (row) => ({ name, ...entryOf(row) }));
    for (const clock of CLOCKS) {
      yield* read('timers', timerTable(name, clock), (row) => ({ name, clock, ...timerOf(row) }));
    }
  }
  // An outbox outlives its sink's name.
  const size = `size:${OUTBOX}`;
  for (const field of Object.keys(head).filter((field) => field.startsWith(size))) {
    const sink = unescaped(field.slice(size.length));
    yield* read('outbox', outboxTable(sink), (row) => ({ sink, ...outboxPartOf(row) }));
  }
  yield* read('partitions', PARTITIONS, ([, text]) => partitionOf(text));
  yield* read('letters', LETTERS, ([, text]) => letterOf(text, head));
  yield* read('checkpoints', CHECKPOINTS, ([, text]) => JSON.parse(text) as Checkpoint);
}

/** Makes a head, unless there is one and `replaces` is not set. */
export async function createHead(
  space: Namespace,
  head: Head,
  { names, letterIdMax }: Pick<Snapshot, 'names' | 'letterIdMax'>,
  replaces: boolean,
): Promise<void> {
  const fields = listOfFields({
    ...head,
    format: FORMAT,
    revision: 1,
    names: names.map(({ name, kind, detail, fields }) => ({ name, kind, detail, fields })),
    letterIdMax,
    rewinds: [],
    ...markFields(names.flatMap(({ name, mark }) => (mark === null ? [] : [[name, mark]]))),
  });
  await space.run(CREATE, [replaces ? '1' : '0', ...withLength(fields)]);
}

/** Builds a copy beside the state, and then swaps it in. A copy left by a killed restore goes with the next. */
export async function restore(space: Namespace, snapshot: Snapshot, overwrite: boolean): Promise<void> {
  const { lineage } = snapshot.head;
  const old = await space.head().catch((error: unknown) => {
    if (!isLeisterError(error, 'NO_STATE')) throw error;
  });
  if (old?.lineage === lineage) return;
  if (old && old.txid > 0 && !overwrite) throw stateExists(space.shown, old.txid);

  const copy = new Namespace(space.connection, space.shown, `${space.prefix}incoming:`, true);
  await createHead(copy, { ...snapshot.head, owner: '' }, snapshot, true);
  try {
    const parts = new Map<string, number>();
    for await (const page of snapshot.pages) {
      const operations = [operationsOf(page, parts).list];
      if (!(await copy.apply({ expect: { lineage }, operations, grows: true })))
        throw rivalRestore(space.shown);
    }
    // If the head was evicted, the tables that it knew are still there.
    const stale = snapshot.names.flatMap(({ name }) => [...tablesOf(name), outboxTable(name)]);
    const tables = withLength([...stale, PARTITIONS, LETTERS, CHECKPOINTS]);
    await space.run(SWAP, [JSON.stringify(lineage), overwrite ? '1' : '0', ...tables], [copy.headKey]);
  } catch (error) {
    if (!isLeisterError(error, 'STATE_LOCKED')) await copy.run(CREATE, ['1', '0']).catch(() => {});
    throw error;
  }
}

/** `parts` counts the parts of each sink's txid so far. */
function operationsOf(page: SnapshotPage, parts: Map<string, number>): Operations {
  const tables = new Map<string, Row[]>();
  const add = (table: string, row: Row): unknown => tables.get(table)?.push(row) ?? tables.set(table, [row]);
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
  const operations = new Operations();
  for (const [table, rows] of tables) operations.put(table, rows);
  return operations;
}
