// The highest values of a state. A store puts what it cannot rank last, by key, which must not pass for a ranking.
import { fromStored } from '../base/codec.ts';
import { preview, refuse } from '../base/errors.ts';
import type { QueryOptions, StateRow, StoreReader } from '../contracts/store.ts';
import { queryShown } from './shown.ts';
import { rowsOf } from './stored.ts';

/** As `reader.query`, but with `top` it refuses an answer whose order would mean nothing. */
export async function* queryRanked(
  reader: StoreReader,
  name: string,
  options: QueryOptions,
  kind: string,
): AsyncIterable<StateRow[]> {
  const { key, ranges, top } = options;
  if (top === undefined) return yield* queryShown(reader, name, options, kind);
  const rows = await rowsOf(reader, name, options);
  refuseUnranked(name, rows);
  // Nulls may have taken the places of other values that come later in the alphabet.
  if (rows.length === top && rows.some(({ value }) => (fromStored(value) ?? null) === null)) {
    for await (const page of reader.query(name, { key, ranges })) refuseUnranked(name, page);
  }
  yield rows;
}

function refuseUnranked(name: string, rows: readonly StateRow[]): void {
  for (const row of rows) {
    const value = fromStored(row.value) ?? 0;
    if (typeof value === 'number' || typeof value === 'bigint') continue;
    refuse(
      'USAGE',
      `top ranks only numbers and bigints, but "${name}" holds ${preview(value, 80)} for the key ${row.key}. ` +
        'Leave out top and sort the entries yourself, or keep the number to rank by in a state of its own.',
    );
  }
}
