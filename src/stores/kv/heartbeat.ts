// The heartbeat is a record beside the head, so it never makes a commit lose its swap.
import type { Beat, Heartbeat } from '../../contracts/heartbeat.ts';
import type { KvBackend } from './contract.ts';
import type { KvHead } from './head.ts';
import { readRecord, updateRecord } from './records.ts';

/** Stored, as the record `heartbeat`. */
type Last = Beat & { readonly count: number; readonly timeMs?: number };

const NONE: Last = { holder: '', timeoutMs: 0, count: 0 };

export function kvHeartbeat(kv: KvBackend): Heartbeat {
  const readLast = async (): Promise<Last> => (await readRecord<Last>(kv, 'heartbeat'))?.value ?? NONE;
  return {
    async read() {
      // The owner is of the same moment if the beat is the same on both sides of it.
      for (let last = await readLast(); ;) {
        const owner = (await readRecord<KvHead>(kv, 'head'))?.value.owner ?? '';
        const { holder, timeoutMs, count, timeMs } = last;
        const ageMs = timeMs === undefined ? 0 : (await kv.now()) - timeMs;
        if ((last = await readLast()).count === count) return { holder, timeoutMs, count, ageMs, owner };
      }
    },

    async write({ holder, timeoutMs }, expected) {
      const written = await updateRecord<Last>(kv, 'heartbeat', async (last = NONE) => {
        if ((expected.holder ?? last.holder) !== last.holder || (expected.count ?? last.count) !== last.count)
          return undefined;
        return { holder, timeoutMs, count: last.count + 1, timeMs: await kv.now() };
      });
      return written !== undefined;
    },
  };
}
