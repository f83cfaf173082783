// The head that a commit makes of the one before it.
import { assert } from '../../base/errors.ts';
import { total } from '../../base/total.ts';
import type { Commit, Letter } from '../../contracts/store.ts';
import { checkpointOf, endsAttempt, HISTORY_TXIDS, lastOf } from '../rules.ts';
import {
  CHECKPOINTS,
  jsonRow,
  LETTERS,
  numberId,
  outboxRow,
  outboxTable,
  partitionRow,
  PARTITIONS,
  type Row,
} from '../text-rows.ts';
import { backlogTable, bytesOf, runsOf, tableOf, type Change, type KvHead } from './head.ts';
import { changeNames } from './names.ts';
import type { RunWriter } from './run-writer.ts';
import { inOrder, lookUp } from './scan.ts';
import type { Space } from './space.ts';
import type { Staged } from './stage.ts';
import { pagesOf, sizeOf, stagedRun, withFloor, type Addition, type Draft } from './tables.ts';

/** Joins lists in their order, and makes each row from its text and its place in the whole. */
function numbered(lists: readonly Addition[], rowOf: (text: string, place: number) => Row): Addition {
  if (lists.every((list) => !('pages' in list)))
    return (lists.flat() as Row[]).map(([, text], place) => rowOf(text, place));
  async function* pages(): AsyncGenerator<Row[]> {
    let place = 0;
    for (const list of lists)
      for await (const page of pagesOf(list)) yield page.map(([, text]) => rowOf(text!, place++));
  }
  return { bytes: bytesOf(lists.map(sizeOf)), removed: 0, pages };
}

/** By table, oldest first. They depend only on what a head keeps for a whole attempt and txid. */
function additionsOf(commit: Commit, head: KvHead, writer: RunWriter): Map<string, Addition[]> {
  const { txid } = commit;
  const handles = commit.handles as readonly Staged[];
  const all = new Map<string, Addition[]>();
  const listOf = (table: string): Addition[] => all.get(table) ?? all.set(table, []).get(table)!;
  const add = (table: string, changes: Change[]): unknown =>
    changes.length > 0 && listOf(table).push(inOrder(changes));
  for (const { tables } of handles)
    for (const [table, one] of tables) listOf(table).push('id' in one ? stagedRun(writer, one) : one);

  const number = (table: string, rowOf: (text: string, place: number) => Row): unknown =>
    all.has(table) && all.set(table, [numbered(listOf(table), rowOf)]);
  number(LETTERS, (text, place) => {
    const id = head.letterIdMax + 1 + place;
    return jsonRow(id, { id, txid, ...(JSON.parse(text) as Letter) });
  });
  for (const sink of new Set(handles.flatMap(({ sinkBytes }) => [...sinkBytes.keys()]))) {
    number(outboxTable(sink), (rows, part) => outboxRow({ sink, txid, lineage: head.lineage, rows }, part));
    add(backlogTable(sink), [
      [numberId(txid), String(total(handles, (one) => one.sinkBytes.get(sink) ?? 0))],
    ]);
  }
  add(
    LETTERS,
    handles.flatMap(({ removedLetters }) => removedLetters.map((id): Change => [numberId(id), null])),
  );
  add(
    PARTITIONS,
    handles.flatMap(({ partitions }) => partitions.map((record) => partitionRow({ ...record, txid }))),
  );
  const summaries = handles.map(({ summary }) => summary);
  add(CHECKPOINTS, [jsonRow(txid, checkpointOf(commit, summaries))]);
  return all;
}

export async function headAfter(
  space: Space,
  commit: Commit,
  old: KvHead,
  writer: RunWriter,
  draft: Draft,
): Promise<KvHead> {
  const { txid, rows, progress, alters } = commit;
  const handles = commit.handles as readonly Staged[];
  assert(
    handles.every(({ attempt = commit.attempt }) => attempt === commit.attempt),
    'a piece is of another attempt',
  );
  for (const name of new Set(handles.flatMap(({ names }) => names))) {
    assert(
      old.names.some((declared) => declared.name === name),
      `the store was not told of "${name}"`,
    );
  }
  const head = alters ? await changeNames(space.nodes, alters, old, writer) : old;
  const additions = additionsOf(commit, head, writer);
  // Removals take room too, so this only spares the server what could never fit.
  space.refuseIfOver(bytesOf([...additions.values()].flat().map(sizeOf)) / 2);
  draft.begin(head);
  for (const [table, list] of additions) await draft.add(table, list);
  if (txid > HISTORY_TXIDS)
    draft.set(CHECKPOINTS, withFloor(tableOf(draft, CHECKPOINTS), numberId(txid - HISTORY_TXIDS + 1)));

  // A state that is over its limit already may still shrink.
  const bytesMax = Math.max(space.kv.limits.state?.bytes ?? Infinity, bytesOf(runsOf(old)));
  if (bytesOf(runsOf(draft)) > bytesMax) await draft.compact();
  if (bytesOf(runsOf(draft)) > bytesMax) space.refuseIfOver(Infinity);

  const added = total(handles, ({ summary }) => summary.deadLetters);
  let deadLetters = head.deadLetters + added;
  const removed = handles.flatMap(({ removedLetters }) => removedLetters.map(numberId));
  for await (const found of lookUp(space.nodes, tableOf(head, LETTERS), removed)) deadLetters -= found.length;
  return {
    ...head,
    attempt: head.attempt + Number(endsAttempt(commit)),
    txid,
    rows: head.rows + rows,
    progress,
    last: lastOf(commit),
    tables: draft.tables,
    deadLetters,
    letterIdMax: head.letterIdMax + added,
  };
}
