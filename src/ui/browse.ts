// A state's keys, one by one or a page at a time.
import { cutTo } from '../base/data-text.ts';
import { preview, refuse } from '../base/errors.ts';
import { compareText } from '../base/key.ts';
import type { Declared, QueryOptions, StateRow, StoreReader } from '../contracts/store.ts';
import { hasTimeWindows, isState } from '../contracts/stored.ts';
import { exactKeys, prefixStarts, searchStarts } from '../inspect/key-search.ts';
import { keysFor } from '../inspect/key-text.ts';
import { checkNotReserved } from '../inspect/reserved.ts';
import { entryOf, rowsOf } from '../inspect/stored.ts';
import type { Entry, EntryPage } from './browse-shapes.ts';

export async function findState(reader: StoreReader, name: string): Promise<Declared> {
  const catalog = await reader.catalog();
  checkNotReserved(catalog, name);
  const states = catalog.filter(isState);
  const found = states.find((state) => state.name === name);
  if (found) return found;
  const names = states.map((state) => state.name).join(', ') || 'none';
  refuse('NOT_FOUND', `There is no state ${JSON.stringify(name)}. The names are: ${names}.`);
}

export async function lookUp(
  reader: StoreReader,
  state: Declared,
  text: string,
  jsonOnly: boolean,
): Promise<{ key: unknown; value?: unknown; values?: unknown[] }> {
  const keys = keysFor(text, jsonOnly);
  if (keys.length === 0 && jsonOnly) refuse('USAGE', `${preview(text)} is not the JSON of a key.`);
  for (const encoded of keys) {
    const entries = (await rowsOf(reader, state.name, { key: encoded })).map(entryOf);
    if (entries.length === 0) continue;
    const { key, value } = entries[0]!;
    if (hasTimeWindows(state))
      return { key, value: entries.map(({ start, end, value }) => ({ start, end, value })) };
    // Each task of a topology's bolt has a map of its own, and no one of their values is the key's.
    return entries.length === 1 ? { key, value } : { key, values: entries.map(({ value }) => value) };
  }
  refuse('NOT_FOUND', `"${state.name}" holds nothing for the key ${preview(text)}.`);
}

export interface EntryQuery {
  readonly limit: number;
  readonly prefix?: string | undefined;
  /** Takes the place of `prefix`. It also reads keys as they are printed, and puts those that it names whole first. */
  readonly search?: string | undefined;
  readonly after?: string | undefined;
  readonly top?: number | undefined;
  readonly clip?: number | undefined;
}

type ScanRows = (options: QueryOptions) => Promise<StateRow[]>;

/** A page ends with a whole key, so it may have more than `limit` entries. */
export async function pageOfEntries(scan: ScanRows, query: EntryQuery): Promise<EntryPage> {
  const { prefix = '', search, after, limit, top, clip = Infinity } = query;
  const shown = (row: StateRow): Entry =>
    typeof row.value === 'string' && row.value.length > clip
      ? { ...entryOf({ ...row, value: 0 }), value: undefined, clipped: cutTo(clip, row.value) }
      : entryOf(row);
  if (top) return { entries: (await scan({ top })).map(shown), next: null };
  const exact = search === undefined ? [] : exactKeys(search);
  const first = (await Promise.all(exact.map((key) => scan({ key })))).flat();
  async function scanOthers(options: QueryOptions): Promise<StateRow[]> {
    const rows = await scan({ ...options, limit: options.limit && options.limit + first.length });
    return rows.filter(({ key }) => !exact.includes(key)).slice(0, options.limit);
  }
  const starts = search === undefined ? prefixStarts(prefix) : searchStarts(search);
  const { rows, next } = await pageOfRows(scanOthers, starts, after, limit);
  return { entries: (after === undefined ? [...first, ...rows] : rows).map(shown), next };
}

async function pageOfRows(
  scan: ScanRows,
  starts: readonly string[],
  after: string | undefined,
  limit: number,
): Promise<{ rows: StateRow[]; next: string | null }> {
  // No key is another followed by a space or a control character, so this is where the next one starts.
  const past = (key: string): string => `${key} `;
  async function read(floor: string, count: number): Promise<StateRow[]> {
    const rows: StateRow[] = [];
    for (const start of starts) {
      if (rows.length === count) break;
      const from = compareText(floor, start) > 0 ? floor : start;
      if (from.startsWith(start))
        rows.push(
          ...(await scan({ from, limit: count - rows.length })).filter(({ key }) => key.startsWith(start)),
        );
    }
    return rows;
  }

  const rows = await read(after === undefined ? '' : past(after), limit + 1);
  if (rows.length <= limit) return { rows, next: null };
  const last = rows[limit - 1]!.key;
  if (rows[limit]!.key !== last) return { rows: rows.slice(0, limit), next: last };
  const whole = [...rows.filter(({ key }) => key !== last), ...(await scan({ key: last }))];
  return { rows: whole, next: (await read(past(last), 1)).length > 0 ? last : null };
}
