// Each key's one value, as `get` shows it, still encoded.
import { encode } from '../../base/codec.ts';
import type { Declared, KeyRange, StateRow, Stored } from '../../contracts/store.ts';
import type { CommitView } from '../../contracts/view.ts';
import { asShown } from '../shown.ts';
import { overdue } from './turns.ts';

export type Values = AsyncIterable<(readonly [key: string, value: Stored])[]>;

const KEYS_AT_ONCE = 256;

/** In the order of their keys. */
export function valuesIn(view: CommitView, { name, kind }: Declared, ranges: readonly KeyRange[]): Values {
  return byKey(asShown(view.scan(name, ranges), kind));
}

export async function valuesAt(
  view: CommitView,
  { name, kind }: Declared,
  keys: readonly string[],
): Promise<Map<string, Stored>> {
  async function* pages(): AsyncIterable<StateRow[]> {
    for (let i = 0; i < keys.length; i += KEYS_AT_ONCE)
      yield view.rowsAt(name, keys.slice(i, i + KEYS_AT_ONCE));
  }
  const values = new Map<string, Stored>();
  for await (const page of byKey(asShown(pages(), kind))) for (const pair of page) values.set(...pair);
  return values;
}

async function* byKey(pages: AsyncIterable<StateRow[]>): Values {
  // A key's rows may go on in the next page.
  let rows: StateRow[] = [];
  for await (const page of pages) {
    const values = [];
    for (const row of page) {
      if (rows.length === 0 || rows[0]!.key === row.key) rows.push(row);
      else {
        values.push(valueOf(rows));
        rows = [row];
      }
    }
    yield values;
    await overdue();
  }
  if (rows.length > 0) yield [valueOf(rows)];
}

function valueOf(rows: readonly StateRow[]): [string, Stored] {
  const { key, value, start, end } = rows[0]!;
  if (start === null || end === null) return [key, value];
  const windows = rows.map(
    (row) => `{"start":${encode(row.start)},"end":${encode(row.end)},"value":${row.value}}`,
  );
  return [key, `[${windows.join(',')}]`];
}
