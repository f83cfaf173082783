// A job's read methods. They work in every phase of its life, and after it.
import type { StoreReader } from '../../contracts/store.ts';
import { entriesOf, getValue, queryOf } from '../../inspect/entries.ts';
import type { StateReads } from '../../inspect/open-state.ts';
import { watch } from '../../inspect/watch/watch.ts';
import { openReader } from '../../stores/open-store.ts';
import type { Setup } from './setup.ts';

/** A reader for one read. The run's own is closed when the run gives up the state, so a lasting read opens its own. */
export interface Loan {
  readonly reader: StoreReader;
  release(): Promise<void>;
}

export function readsOf({ state, watches }: Setup, borrow: () => Promise<Loan>): StateReads {
  return {
    async get(name, key) {
      const { reader, release } = await borrow();
      return getValue<never>(reader, name, key).finally(release);
    },
    async *entries(name, options) {
      const query = queryOf(options);
      // A standby lends its reader once the state is made.
      await (await borrow()).release();
      const reader = await openReader(state);
      try {
        yield* entriesOf(reader, name, query);
      } finally {
        await reader.close();
      }
    },
    watch: (name, options) => watch(watches, name, options),
  };
}
