// A state's entries as users see them. A join stores its rows in blocks, and shows them one by one.
import { compareText } from '../base/key.ts';
import { heldRows, type HeldRow } from '../contracts/join-block.ts';
import type { QueryOptions, StateRow, StoreReader } from '../contracts/store.ts';

/** As `reader.query`. `kind` saves a look at the catalog. */
export async function* queryShown(
  reader: StoreReader,
  name: string,
  options: QueryOptions = {},
  kind?: string,
): AsyncIterable<StateRow[]> {
  kind ??= (await reader.catalog()).find((declared) => declared.name === name)?.kind;
  if (kind !== 'join') return yield* reader.query(name, options);
  let left = options.limit ?? Infinity;
  for await (const page of byRow(reader.query(name, options))) {
    yield page.slice(0, left);
    if ((left -= page.length) <= 0) return;
  }
}

/** Takes pages that have all the entries of their keys. */
export function asShown(pages: AsyncIterable<StateRow[]>, kind: string): AsyncIterable<StateRow[]> {
  return kind === 'join' ? byRow(pages) : pages;
}

async function* byRow(pages: AsyncIterable<StateRow[]>): AsyncIterable<StateRow[]> {
  let key = '';
  const held: HeldRow[] = [];
  const release = (into: StateRow[]): StateRow[] => {
    held.sort((a, b) => a.port - b.port || a.time - b.time || compareText(a.order, b.order));
    for (const { shown } of held.splice(0)) into.push({ key, value: shown, start: null, end: null });
    return into;
  };
  for await (const page of pages) {
    const rows: StateRow[] = [];
    for (const entry of page) {
      if (entry.key !== key) release(rows);
      key = entry.key;
      for (const row of heldRows(entry.value as string)) held.push(row);
    }
    if (rows.length > 0) yield rows;
  }
  if (held.length > 0) yield release([]);
}
