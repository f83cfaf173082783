// Keys and dead letters, a page at a time.
import { preview, refuse } from '../base/errors.ts';
import { compareText } from '../base/key.ts';
import type { Declared, QueryOptions, StateRow, StoredLetter, StoreReader } from '../contracts/store.ts';
import { hasTimeWindows, isState } from '../contracts/stored.ts';
import { keysFor } from '../inspect/key-text.ts';
import { checkNotReserved } from '../inspect/reserved.ts';
import { entryOf, rowsOf, storedJson } from '../inspect/stored.ts';
import type { EntryPage, LetterPage } from './shapes.ts';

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
  if (keys.length === 0) refuse('USAGE', `${preview(text)} is not the JSON of a key.`);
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

/** How a stored key may start with some text: as a string, as an array's first string, or in its JSON. In order. */
function rangesFor(text: string): string[] {
  if (text === '') return [''];
  const quoted = JSON.stringify(text).slice(0, -1);
  const starts = [quoted, `[${quoted}`, ...(/\p{Cc}/u.test(text) ? [] : [text])];
  if (/^-?\d+$/.test(text)) starts.push(`[${text}`, `{"$bigint":"${text}`);
  return starts
    .filter((start) => !starts.some((other) => other !== start && start.startsWith(other)))
    .sort(compareText);
}

/** A page ends with a whole key, so it may have more than `limit` entries. */
export async function pageOfEntries(
  scan: (options: QueryOptions) => Promise<StateRow[]>,
  { prefix, after, limit }: { prefix: string; after: string | undefined; limit: number },
): Promise<EntryPage> {
  // No key is another followed by a space or a control character, so this is where the next one starts.
  const past = (key: string): string => `${key} `;
  async function read(floor: string, count: number): Promise<StateRow[]> {
    const rows: StateRow[] = [];
    for (const start of rangesFor(prefix)) {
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
  if (rows.length <= limit) return { entries: rows.map(entryOf), next: null };
  const last = rows[limit - 1]!.key;
  if (rows[limit]!.key !== last) return { entries: rows.slice(0, limit).map(entryOf), next: last };
  const whole = [...rows.filter(({ key }) => key !== last), ...(await scan({ key: last }))];
  return { entries: whole.map(entryOf), next: (await read(past(last), 1)).length > 0 ? last : null };
}

/** Newest first. A store lists letters only forwards and their ids have gaps, so this steps back by a span that adapts. */
export async function pageOfLetters(reader: StoreReader, before: number, limit: number): Promise<LetterPage> {
  const found: StoredLetter[] = [];
  const wanted = limit + 1;
  for (let upTo = before - 1, span = wanted; upTo > 0 && found.length < wanted;) {
    const afterId = Math.max(0, upTo - span);
    const letters = (await reader.letters({ afterId, limit: wanted + 1 })).filter(({ id }) => id <= upTo);
    if (letters.length > wanted) {
      span = Math.ceil((upTo - afterId) / 2);
      continue;
    }
    found.push(...letters.reverse());
    upTo = afterId;
    span *= 2;
  }
  return {
    letters: found.slice(0, limit).map(({ id, txid, reason, origin, operator, cause, row }) => {
      return { id, txid, reason, origin, operator, cause, row: storedJson(row) };
    }),
    next: found.length > limit ? found[limit - 1]!.id : null,
  };
}
