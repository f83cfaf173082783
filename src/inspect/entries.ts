// A state's entries and values, as a program gets them.
import { decode, fromStored } from '../base/codec.ts';
import { preview, refuse } from '../base/errors.ts';
import { encodeKey, type Key } from '../base/key.ts';
import { checkOptions } from '../base/options.ts';
import type { Declared, QueryOptions, StoreReader } from '../contracts/store.ts';
import { isState } from '../contracts/stored.ts';
import { rangesOf, type Prefix } from './prefix.ts';
import { checkNotReserved } from './reserved.ts';
import { queryRanked } from './top.ts';

/** A key's value. An open window also has its bounds. */
export interface StateEntry<V = unknown> {
  readonly key: Key;
  readonly value: V;
  readonly start?: number;
  readonly end?: number;
}

export interface EntriesOptions {
  /** Only the strings that start with these characters, or the arrays that start with these elements. */
  readonly prefix?: Prefix;
  /** Only so many of the highest numbers, highest first. It refuses other values. */
  readonly top?: number;
}

/** Refuses a name that cannot be read. `get`, `entries` and `watch` all ask here. */
export async function readableState(reader: Pick<StoreReader, 'catalog'>, name: string): Promise<Declared> {
  const catalog = await reader.catalog();
  checkNotReserved(catalog, name);
  const states = catalog.filter(isState);
  const state = states.find((entry) => entry.name === name);
  if (state) return state;
  const names = states.map((entry) => entry.name);
  refuse('NO_SUCH_STATE', `There is no state "${name}". The names are: ${names.join(', ') || 'none'}.`);
}

export function queryOf(options: EntriesOptions = {}): QueryOptions {
  checkOptions(options, ['prefix', 'top'], 'entries');
  const { prefix, top } = options;
  if (top !== undefined && !(Math.floor(top) === top && top >= 0))
    refuse('USAGE', `top is ${preview(top)}. Give a whole number.`);
  return {
    top: top && Math.min(top, Number.MAX_SAFE_INTEGER),
    ranges: prefix === undefined ? undefined : rangesOf(prefix),
  };
}

export async function* entriesOf<V>(
  reader: StoreReader,
  name: string,
  options: QueryOptions,
): AsyncIterable<StateEntry<V>> {
  const { kind } = await readableState(reader, name);
  for await (const page of queryRanked(reader, name, options, kind)) {
    for (const { key, value, start, end } of page) {
      yield {
        key: decode(key) as Key,
        ...(start !== null && end !== null && { start, end }),
        value: fromStored(value) as V,
      };
    }
  }
}

export async function getValue<V>(reader: StoreReader, name: string, key: Key): Promise<V | undefined> {
  const found: StateEntry[] = [];
  for await (const entry of entriesOf(reader, name, { key: encodeKey(key) })) found.push(entry);
  if (found[0]?.start === undefined) return found[0]?.value as V | undefined;
  return found.map(({ start, end, value }) => ({ start, end, value })) as V;
}
