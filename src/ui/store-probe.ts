import type { Head } from '../contracts/store.ts';
import type { Probe } from './probe.ts';
import { StoreWatch } from './store-watch.ts';

export async function openStoreProbe(state: string): Promise<{ probe: Probe; store: StoreWatch }> {
  const store = await StoreWatch.open(state);
  try {
    return { probe: storeProbe(store, await store.reader.head()), store };
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** From outside its process, a pipeline shows only in its commits. */
function storeProbe(watch: StoreWatch, first: Head): Probe {
  let [rows, last] = [0, first];
  return {
    kind: 'store',
    name: first.pipeline ?? watch.location,
    async read() {
      const { value: head = last, error } = await watch.head.get();
      // A restore replaces the count, and is not rows read.
      if (head.lineage === last.lineage) rows += Math.max(0, head.rows - last.rows);
      last = head;
      return {
        status: error === undefined ? 'ok' : 'failing',
        rows,
        workers: null,
        restarts: null,
        outcomes: null,
        behindMs: null,
        restingMs: null,
        latency: null,
        components: [],
        edges: [],
        metrics: [],
        problems: [],
      };
    },
  };
}
