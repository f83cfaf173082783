// Savepoints out of the store and into it.
import { UnreachableError } from '../../base/errors.ts';
import type { Snapshot } from '../../contracts/snapshot.ts';
import { headOf, stateExists } from '../rules.ts';
import { addRowsOf, pagesOf } from '../text-pages.ts';
import { numberId, type Row } from '../text-rows.ts';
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
  const pages = pagesOf(head, sinksOf(head), (table) => scan(nodes, tableOf(head, table)));
  return { head: headOf(head), names, letterIdMax: head.letterIdMax, pages };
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
  const deliveries = new Map<string, { sink: string; txid: number; bytes: number }>();
  const parts = new Map<string, number>();
  let [heldBytes, bytes, deadLetters] = [0, 0, 0];
  const add = (name: string, row: Row): void => {
    (tables.get(name) ?? tables.set(name, { staged: [], rows: [] }).get(name)!).rows.push(row);
    heldBytes += lengthOfChange(row);
    bytes += lengthOfChange(row);
  };
  for await (const page of pages) {
    addRowsOf(page, parts, add);
    if (page.table === 'letters') deadLetters += page.rows.length;
    for (const { sink, txid, rows } of page.table === 'outbox' ? page.rows : []) {
      const delivery = deliveries.get(`${txid} ${sink}`) ?? { sink, txid, bytes: 0 };
      deliveries.set(`${txid} ${sink}`, delivery);
      delivery.bytes += Buffer.byteLength(rows);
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
