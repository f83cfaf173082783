// Renaming, emptying and declaring names. Tables move and go in the head alone, whatever their size.
import type { Declared, NameChanges } from '../../contracts/store.ts';
import { retryRoots } from '../rules.ts';
import { outboxTable, partitionOf, partitionRow, PARTITIONS, tablesOf } from '../text-rows.ts';
import { backlogTable, NO_ROWS, tableOf, type KvHead } from './head.ts';
import type { Nodes } from './nodes.ts';
import type { RunWriter } from './run-writer.ts';
import { firstRows, inOrder, scan } from './scan.ts';
import { Draft } from './tables.ts';

const allTablesOf = (name: string): string[] => [...tablesOf(name), outboxTable(name), backlogTable(name)];

export const declaredOf = ({ name, kind, detail, fields }: Declared): Declared => ({
  ...{ name, kind, detail },
  ...(fields && { fields }),
});

export async function changeNames(
  nodes: Nodes,
  change: NameChanges,
  head: KvHead,
  writer: RunWriter,
): Promise<KvHead> {
  const { rename = [], declare, reset } = change;
  const renamed = (name: string): string =>
    rename.reduce((now, [from, to]) => (now === from ? to : now), name);
  const draft = new Draft(writer).begin(head);
  for (const [from, to] of rename) {
    allTablesOf(from).forEach((table, i) => {
      if (draft.tables[table]) draft.set(allTablesOf(to)[i]!, tableOf(draft, table));
      draft.set(table, NO_ROWS);
    });
  }
  for (const table of reset.flatMap(tablesOf)) draft.set(table, NO_ROWS);

  const rows =
    rename.length + reset.length > 0 ? await firstRows(scan(nodes, tableOf(head, PARTITIONS)), Infinity) : [];
  const records = rows.map(([, text]) => partitionOf(text));
  const staying = records.filter(({ source }) => !reset.includes(renamed(source)));
  const isRewound = staying.length < records.length;
  if (isRewound || staying.some(({ source }) => renamed(source) !== source)) {
    const after = staying.map((record) => {
      const source = renamed(record.source);
      return partitionRow(source === record.source ? record : { ...record, source, txid: head.txid });
    });
    draft.set(PARTITIONS, NO_ROWS);
    await draft.add(PARTITIONS, [inOrder(after)]);
    await writer.flush();
  }

  const kept = head.names
    .map((entry) => ({ ...entry, name: renamed(entry.name) }))
    .filter(({ name }) => !reset.includes(name));
  const rewind = { upToId: head.letterIdMax, sources: retryRoots(change, kept) };
  return {
    ...head,
    names: [...new Map([...kept, ...declare].map((entry) => [entry.name, declaredOf(entry)])).values()],
    marks: head.marks
      .map(([sink, mark]) => [renamed(sink), mark] as const)
      .filter(([sink]) => !reset.includes(sink)),
    tables: draft.tables,
    rewinds: head.deadLetters === 0 ? [] : [...head.rewinds, ...(isRewound ? [rewind] : [])],
  };
}
