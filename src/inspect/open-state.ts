import { decode, fromStored } from '../base/codec.ts';
import { refuse } from '../base/errors.ts';
import { encodeKey, type Key } from '../base/key.ts';
import type { QueryOptions, StoreReader } from '../contracts/store.ts';
import { isState } from '../contracts/stored.ts';
import { openReader } from '../stores/open-store.ts';
import { checkNotReserved } from './reserved.ts';
import { queryRanked } from './top.ts';

/** A key's value. An open window also has its bounds. */
export interface StateEntry<V = unknown> {
  readonly key: Key;
  readonly value: V;
  readonly start?: number;
  readonly end?: number;
}

/** A pipeline's committed state. It can be read while the pipeline runs. */
export interface SavedState {
  /** The value of a key, or `undefined`. For a window, its open windows: `{ start, end, value }[]`. */
  get<V = unknown>(name: string, key: Key): Promise<V | undefined>;
  /** Every entry as of one commit, or with `top` the highest numbers first. `top` refuses other values. */
  entries<V = unknown>(name: string, options?: { top?: number }): AsyncIterable<StateEntry<V>>;
  close(): Promise<void>;
}

async function* entriesOf<V>(
  reader: StoreReader,
  name: string,
  options: QueryOptions,
): AsyncIterable<StateEntry<V>> {
  const catalog = await reader.catalog();
  checkNotReserved(catalog, name);
  const states = catalog.filter(isState);
  const state = states.find((entry) => entry.name === name);
  if (!state) {
    const names = states.map((entry) => entry.name);
    refuse('NO_SUCH_STATE', `There is no state "${name}". The names are: ${names.join(', ') || 'none'}.`);
  }
  for await (const page of queryRanked(reader, name, options, state.kind)) {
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

/** Opens saved state for reading. If it cannot be opened, the first read says why. */
export function openState(state: string): SavedState {
  let opened: Promise<StoreReader> | undefined;
  const reader = (): Promise<StoreReader> =>
    (opened ??= openReader(state).catch((error: unknown) => {
      opened = undefined;
      throw error;
    }));
  return {
    get: async (name, key) => getValue(await reader(), name, key),
    async *entries(name, options) {
      yield* entriesOf(await reader(), name, { top: options?.top });
    },
    async close() {
      const open = await opened?.catch(() => undefined);
      opened = undefined;
      await open?.close();
    },
  };
}
