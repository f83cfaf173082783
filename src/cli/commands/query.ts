import { refuse } from '../../base/errors.ts';
import { encodeKey } from '../../base/key.ts';
import type { Declared, StoreReader } from '../../contracts/store.ts';
import { hasTimeWindows, isState, WINDOW_TABLE } from '../../contracts/stored.ts';
import { checkNotReserved } from '../../inspect/reserved.ts';
import { keysFor, rangesFor } from '../../inspect/key-text.ts';
import { entryOf, type Entry } from '../../inspect/stored.ts';
import { queryRanked } from '../../inspect/top.ts';
import { type Column, field, printRows } from '../format.ts';
import type { ReadingOptions } from '../options.ts';
import { say } from '../output.ts';
import { withReader } from '../state.ts';

interface QueryOptions extends ReadingOptions {
  readonly top?: number;
  readonly prefix?: string;
  readonly jsonKey?: boolean;
}

export async function query(name: string, keyText: string | undefined, options: QueryOptions): Promise<void> {
  const { top, prefix, jsonKey = false } = options;
  if (prefix !== undefined && keyText !== undefined) refuse('USAGE', 'Give a key or --prefix, not both.');
  const ranges = prefix === undefined ? undefined : rangesFor(prefix, jsonKey);
  await withReader(options.state, async (reader, state) => {
    const declared = findState(await reader.catalog(), name, state);
    const key = keyText === undefined ? undefined : await findKey(reader, name, keyText, jsonKey);
    async function* pages(): AsyncIterable<Entry[]> {
      for await (const page of queryRanked(reader, name, { key, ranges, top }, declared.kind))
        yield page.map(entryOf);
    }
    const count = await printRows(options.format, columnsOf(declared), pages());
    if (count > 0) return;
    const what = declared.kind === 'window' ? 'no open window' : 'nothing';
    const where = ranges ? ` under the prefix ${prefix}` : key === undefined ? '' : ` for the key ${key}`;
    say(`"${name}" holds ${what}${where}.`);
  });
}

function findState(catalog: readonly Declared[], name: string, state: string): Declared {
  checkNotReserved(catalog, name);
  const states = catalog.filter(isState);
  const found = states.find((declared) => declared.name === name);
  if (found) return found;
  const other = catalog.find((declared) => declared.name === name);
  const names = states.map((declared) => JSON.stringify(declared.name)).join(', ');
  refuse(
    'USAGE',
    (other ? `"${name}" is a ${other.kind}, not a state.` : `${state} has no state named "${name}".`) +
      (names ? ` Choose from: ${names}.` : ' Its pipeline keeps no state.'),
  );
}

async function findKey(reader: StoreReader, name: string, text: string, jsonOnly: boolean): Promise<string> {
  const keys = keysFor(text, jsonOnly);
  if (keys.length === 0 && jsonOnly)
    refuse('USAGE', `${text} is not the JSON of a key. For text, leave out --json-key.`);
  const present: string[] = [];
  for (const key of keys) {
    for await (const page of reader.query(name, { key })) {
      if (page.length === 0) continue;
      present.push(key);
      break;
    }
  }
  for (const other of present.slice(1)) {
    say(`This is the key ${present[0]}. There is also the key ${other}: ask for it so, with --json-key.`);
  }
  return present[0] ?? keys[0] ?? encodeKey(text);
}

function columnsOf(declared: Declared): Column<Entry>[] {
  const partOf = (value: unknown, name: string): unknown => (value as Record<string, unknown> | null)?.[name];
  const isLive = declared.kind === WINDOW_TABLE;
  const resultOf = (row: Entry): unknown => (isLive ? partOf(row.value, 'value') : row.value);
  const fields = Object.keys(declared.fields ?? {});
  const values = fields.map((name) => ({
    name: `value.${name}`,
    value: (row: Entry) => partOf(resultOf(row), name),
  }));
  const own = (column: Column<Entry>): Column<Entry> =>
    isLive ? { ...column, value: (row) => partOf(row.value, column.name) } : column;
  const window =
    isLive || hasTimeWindows(declared) ? [field<Entry>('start', 'time'), field<Entry>('end', 'time')] : [];
  return [
    field('key', 'key'),
    ...window.map(own),
    ...(values.length > 0 ? values : [own(field('value'))]),
    ...(isLive ? [own({ name: 'final', value: () => null })] : []),
  ];
}
