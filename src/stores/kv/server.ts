// The ways into state on any key-value server.
import { randomUUID } from 'node:crypto';
import type { StoreServer } from '../../contracts/snapshot.ts';
import type { KvConnect } from './contract.ts';
import type { KvHead } from './head.ts';
import { kvHeartbeat } from './heartbeat.ts';
import { KvReader } from './reader.ts';
import { restore } from './snapshot.ts';
import { Space } from './space.ts';
import { KvStore } from './store.ts';
import type { Tuning } from './tuning.ts';

const emptyHead = (): KvHead => ({
  ...{ pipeline: null, lineage: randomUUID(), owner: '', attempt: 0, txid: 0, rows: 0, last: null },
  progress: { watermarks: [], drain: null, drained: false },
  ...{ revision: 0, names: [], marks: [], tables: {}, deadLetters: 0, letterIdMax: 0, rewinds: [] },
});

async function closingOnError({ kv }: Space, work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (error) {
    kv.close();
    throw error;
  }
}

export function kvServer(connect: KvConnect, tuning?: Tuning): StoreServer {
  return {
    async read(url) {
      const space = new Space(connect(url), false, tuning);
      await closingOnError(space, () => space.head());
      return new KvReader(space);
    },

    async open(url, notice) {
      const space = new Space(connect(url), true, tuning);
      await closingOnError(space, async () => {
        const isNew = !(await space.headIfAny());
        if (isNew || notice) await space.kv.prepare(notice);
        if (isNew) await space.replace((head) => (head ? undefined : emptyHead()));
      });
      return Object.assign(new KvStore(space), { heartbeat: kvHeartbeat(space.kv) });
    },

    heartbeat(url) {
      const kv = connect(url);
      return { ...kvHeartbeat(kv), close: () => kv.close() };
    },

    async restore(url, snapshot, overwrite) {
      const space = new Space(connect(url), false, tuning);
      await restore(space, snapshot, overwrite).finally(() => space.close());
    },
  };
}
