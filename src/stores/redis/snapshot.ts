// Savepoints out of Redis and into it.
import { isLeisterError } from '../../base/errors.ts';
import type { Snapshot, SnapshotPage } from '../../contracts/snapshot.ts';
import type { Head } from '../../contracts/store.ts';
import { headOf, stateExists } from '../rules.ts';
import { saveSnapshot } from '../sqlite/snapshot.ts';
import { listOfFields, markField, markFields, type HeadFields } from './head.ts';
import { Namespace, rivalRestore, withLength } from './namespace.ts';
import { Operations } from './operations.ts';
import { addRowsOf, pagesOf } from '../text-pages.ts';
import {
  CHECKPOINTS,
  LETTERS,
  OUTBOX,
  outboxTable,
  PARTITIONS,
  tablesOf,
  unescaped,
  type Row,
} from '../text-rows.ts';
import { FORMAT } from './scripts.ts';
import { View } from './view.ts';
import { CREATE, SWAP } from './writing-scripts.ts';

/** Rows may be large, so a table's first page is small. */
const FIRST_PAGE_ROWS = 16;

export async function writeSavepoint(space: Namespace, path: string): Promise<number> {
  const view = new View(space);
  try {
    const head = await view.pin();
    const names = head.names.map((entry) => ({ ...entry, mark: head[markField(entry.name)] ?? null }));
    const { letterIdMax } = head;
    const pages = pagesOf(head, sinksOf(head), (table) => view.pages(table, { rows: FIRST_PAGE_ROWS }));
    return await saveSnapshot(path, { head: headOf(head), names, letterIdMax, pages });
  } finally {
    await view.close();
  }
}

function sinksOf(head: HeadFields): string[] {
  const size = `size:${OUTBOX}`;
  return Object.keys(head)
    .filter((field) => field.startsWith(size))
    .map((field) => unescaped(field.slice(size.length)));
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

function operationsOf(page: SnapshotPage, parts: Map<string, number>): Operations {
  const tables = new Map<string, Row[]>();
  const add = (table: string, row: Row): unknown => tables.get(table)?.push(row) ?? tables.set(table, [row]);
  addRowsOf(page, parts, add);
  const operations = new Operations();
  for (const [table, rows] of tables) operations.put(table, rows);
  return operations;
}
