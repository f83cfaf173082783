// Savepoints out of the store and into it.
import { UnreachableError } from '../../base/errors.ts';
import type { Snapshot, SnapshotPage, SnapshotRows } from '../../contracts/snapshot.ts';
import type { Checkpoint } from '../../contracts/store.ts';
import { headOf, stateExists } from '../rules.ts';
import {
  CHECKPOINTS,
  CLOCKS,
  entryOf,
  entryRow,
  jsonRow,
  letterOf,
  LETTERS,
  numberId,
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
  type Row,
} from '../text-rows.ts';
import { backlogTable, bytesOf, lengthOfChange, runsOf, sinksOf, tableOf, type KvHead } from './head.ts';
import { declaredOf } from './names.ts';
import { MissingBlock, type Nodes } from './nodes.ts';
import { RunWriter } from './run-writer.ts';
import { inOrder, scan } from './scan.ts';
import type { Space } from './space.ts';
import { Draft, stagedRun, type Addition } from './tables.ts';

export function snapshotOf(nodes: Nodes, head: KvHead): Snapshot {
  const marks = new Map(head.marks);
  const names = head.names.map((entry) => ({ ...entry, mark: marks.get(entry.name) ?? null }));
  return { head: headOf(head), names, letterIdMax: head.letterIdMax, pages: pagesOf(nodes, head) };
}

async function* pagesOf(nodes: Nodes, head: KvHead): AsyncGenerator<SnapshotPage> {
  async function* read<T extends keyof SnapshotRows>(
    table: T,
    from: string,
    convert: (row: Row) => SnapshotRows[T],
  ): AsyncGenerator<SnapshotPage> {
    for await (const rows of scan(nodes, tableOf(head, from)))
      yield { table, rows: rows.map(convert) } as SnapshotPage;
  }
  for (const { name } of head.names) {
    yield* read('entries', stateTable(name), (row) => ({ name, ...entryOf(row) }));
    for (const clock of CLOCKS)
      yield* read('timers', timerTable(name, clock), (row) => ({ name, clock, ...timerOf(row) }));
  }
  for (const sink of sinksOf(head))
    yield* read('outbox', outboxTable(sink), (row) => ({ sink, ...outboxPartOf(row) }));
  yield* read('partitions', PARTITIONS, ([, text]) => partitionOf(text));
  yield* read('letters', LETTERS, ([, text]) => letterOf(text, head));
  yield* read('checkpoints', CHECKPOINTS, ([, text]) => JSON.parse(text) as Checkpoint);
}

/** Writes the runs beside the state, and then swaps the head. */
export async function restore(space: Space, snapshot: Snapshot, overwrite: boolean): Promise<void> {
  const { shown } = space.kv;
  const isWanted = (old: KvHead | undefined): boolean => {
    if (old?.lineage === snapshot.head.lineage) return false;
    if (old && old.txid > 0 && !overwrite) throw stateExists(shown, old.txid);
    return true;
  };
  const found = await space.headIfAny();
  if (!isWanted(found)) return;
  await space.kv.prepare();
  const attempt = Math.max(found?.attempt ?? 0, snapshot.head.attempt) + 1;
  const overtaken = new UnreachableError(
    `A run at ${shown} began anew during the restore, which starts again.`,
  );
  const writer = new RunWriter(space, attempt);
  const contents = await writeTables(space, writer, snapshot.pages).catch((error: unknown) => {
    space.garbage.discard(writer.runs);
    throw error instanceof MissingBlock ? overtaken : error;
  });
  await space.replace((old) => {
    if (!isWanted(old)) return undefined;
    if (old && old.attempt >= attempt) throw overtaken;
    return {
      ...snapshot.head,
      ...contents,
      ...{ owner: '', attempt, revision: 0, letterIdMax: snapshot.letterIdMax, rewinds: [] },
      names: snapshot.names.map(declaredOf),
      marks: snapshot.names.flatMap(({ name, mark }) => (mark === null ? [] : [[name, mark] as const])),
    };
  }, writer);
}

/** Pages come in any order, so they are sorted in pieces, which are then merged. */
async function writeTables(
  space: Space,
  writer: RunWriter,
  pages: Snapshot['pages'],
): Promise<Pick<KvHead, 'tables' | 'deadLetters'>> {
  const tables = new Map<string, { staged: Addition[]; rows: Row[] }>();
  const deliveries = new Map<string, { sink: string; txid: number; parts: number; bytes: number }>();
  let [heldBytes, bytes, deadLetters] = [0, 0, 0];
  const add = (name: string, row: Row): void => {
    (tables.get(name) ?? tables.set(name, { staged: [], rows: [] }).get(name)!).rows.push(row);
    heldBytes += lengthOfChange(row);
    bytes += lengthOfChange(row);
  };
  for await (const page of pages) {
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
          const { sink, txid } = part;
          const delivery = deliveries.get(`${txid} ${sink}`) ?? { sink, txid, parts: 0, bytes: 0 };
          deliveries.set(`${txid} ${sink}`, delivery);
          delivery.bytes += Buffer.byteLength(part.rows);
          add(outboxTable(sink), outboxRow(part, delivery.parts++));
        }
        break;
      case 'letters':
        for (const letter of page.rows) add(LETTERS, jsonRow(letter.id, letter));
        deadLetters += page.rows.length;
        break;
      case 'checkpoints':
        for (const checkpoint of page.rows) add(CHECKPOINTS, jsonRow(checkpoint.txid, checkpoint));
    }
    space.refuseIfOver(bytes);
    if (heldBytes < 4 * space.tuning.mergeBytes) continue;
    for (const { staged, rows } of tables.values())
      if (rows.length > 0) staged.push(stagedRun(writer, (await writer.write([inOrder(rows.splice(0))]))!));
    heldBytes = 0;
  }
  for (const { sink, txid, bytes } of deliveries.values())
    add(backlogTable(sink), [numberId(txid), String(bytes)]);
  await writer.flush();
  const draft = new Draft(writer);
  for (const [name, { staged, rows }] of tables) await draft.add(name, [...staged, inOrder(rows)]);
  space.refuseIfOver(bytesOf(runsOf(draft)));
  return { tables: draft.tables, deadLetters };
}
