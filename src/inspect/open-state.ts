import type { Key } from '../base/key.ts';
import type { StoreReader } from '../contracts/store.ts';
import { openReader } from '../stores/open-store.ts';
import { entriesOf, getValue, queryOf, type EntriesOptions, type StateEntry } from './entries.ts';
import { watch, type StateChange, type WatchOptions } from './watch/watch.ts';
import { Watches } from './watch/watches.ts';

/** The ways to read committed state, from a job or from another process. */
export interface StateReads {
  /** The committed value of a key, or `undefined`. For a window, its open windows: `{ start, end, value }[]`. */
  get<V = unknown>(name: string, key: Key): Promise<V | undefined>;
  /** The entries of one commit. */
  entries<V = unknown>(name: string, options?: EntriesOptions): AsyncIterable<StateEntry<V>>;
  /** First what is there, and then what commits change. A slow reader gets each key's net change. */
  watch<V = unknown>(name: string, options?: WatchOptions): AsyncIterable<StateChange<V>>;
}

/** A pipeline's committed state. It can be read while the pipeline runs. */
export interface SavedState extends StateReads {
  /** Also ends its watches. */
  close(): Promise<void>;
}

/** Opens saved state for reading. If it cannot be opened, the first read says why. */
export function openState(state: string): SavedState {
  let opened: Promise<StoreReader> | undefined;
  const reader = (): Promise<StoreReader> =>
    (opened ??= openReader(state).catch((error: unknown) => {
      opened = undefined;
      throw error;
    }));
  const watches = new Watches(state, (message) => console.error(`leister: ${message}`));
  return {
    get: async (name, key) => getValue(await reader(), name, key),
    async *entries(name, options) {
      const query = queryOf(options);
      yield* entriesOf(await reader(), name, query);
    },
    watch: (name, options) => watch(watches, name, options),
    async close() {
      await watches.close();
      const open = await opened?.catch(() => undefined);
      opened = undefined;
      await open?.close();
    },
  };
}
