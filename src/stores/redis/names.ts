// Renaming, emptying and declaring names, as part of one change.
import type { Declared, NameChanges, PartitionRecord } from '../../contracts/store.ts';
import { partitionId } from '../../contracts/stored.ts';
import { retryRoots } from '../rules.ts';
import { markField, markFields, type HeadFields } from './head.ts';
import { Operations } from './operations.ts';
import { LETTERS, outboxTable, partitionRow, PARTITIONS, tablesOf } from '../text-rows.ts';

/** It holds for as long as the head has this attempt and txid. A sink's mark can change without those. */
export async function changeOfNames(
  change: NameChanges,
  head: HeadFields,
  readPartitions: () => Promise<PartitionRecord[]>,
): Promise<{ expect: Partial<HeadFields>; set: Partial<HeadFields>; operations: readonly string[] }> {
  const { rename = [], declare, reset } = change;
  const renamed = (name: string): string =>
    rename.reduce((now, [from, to]) => (now === from ? to : now), name);
  const operations = new Operations();
  for (const [from, to] of rename) {
    const targets = [...tablesOf(to), outboxTable(to)];
    [...tablesOf(from), outboxTable(from)].forEach((table, i) => operations.move(table, targets[i]!));
  }
  for (const table of reset.flatMap(tablesOf)) operations.drop(table);

  const partitions = rename.length + reset.length > 0 ? await readPartitions() : [];
  const isRewound = ({ source }: PartitionRecord): boolean => reset.includes(renamed(source));
  const moved = partitions.filter((record) => renamed(record.source) !== record.source && !isRewound(record));
  operations.remove(PARTITIONS, [...partitions.filter(isRewound), ...moved].map(partitionId)).put(
    PARTITIONS,
    moved.map((record) => partitionRow({ ...record, source: renamed(record.source), txid: head.txid })),
  );

  const all = head.names.map((entry) => ({ ...entry, name: renamed(entry.name) }));
  const kept = all.filter(({ name }) => !reset.includes(name));
  const names = new Map<string, Declared>();
  for (const { name, kind, detail, fields } of [...kept, ...declare]) {
    names.set(name, { name, kind, detail, ...(fields && { fields }) });
  }
  const endsRetries = partitions.some(isRewound) && head[`size:${LETTERS}`] !== undefined;
  const rewind = { upToId: head.letterIdMax, sources: retryRoots(change, kept) };
  const marks = rename.flatMap(([from]): [string, string][] => {
    const mark = head[markField(from)];
    return mark === undefined ? [] : [[from, mark]];
  });
  return {
    expect: rename.length > 0 ? { revision: head.revision } : {},
    set: {
      names: [...names.values()],
      ...(endsRetries && { rewinds: [...head.rewinds, rewind] }),
      ...markFields(marks.map(([from]) => [from, undefined])),
      ...markFields(marks.map(([from, mark]) => [renamed(from), mark])),
      ...markFields(reset.map((name) => [name, undefined])),
    },
    operations: operations.list,
  };
}
