// A job's read methods. They work in every phase of its life, and after it.
import { getValue } from '../../inspect/open-state.ts';
import type { StoreReader } from '../../contracts/store.ts';
import type { Job } from './job.ts';

/** A reader for one read. The run's own is closed when the run gives up the state, so a lasting read opens its own. */
export interface Loan {
  readonly reader: StoreReader;
  release(): Promise<void>;
}

export function readsOf(borrow: () => Promise<Loan>): Pick<Job, 'get'> {
  return {
    async get(name, key) {
      const { reader, release } = await borrow();
      return getValue<never>(reader, name, key).finally(release);
    },
  };
}
