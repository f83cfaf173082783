import PQueue from 'p-queue';
import { backoffMs, sleep } from '../../base/clock.ts';
import { snapshot } from '../../base/snapshot.ts';
import type { MapAsyncNode } from '../../contracts/plan.ts';
import type { Push, ChainContext } from './context.ts';
import type { Lane } from './cursor.ts';

interface Call {
  row: unknown;
  readonly lane: Lane;
  readonly offset: number;
  readonly line: number;
  readonly time: number;
  outcome?: { value: unknown } | { error: unknown };
}

/** Holds rows until `flush`, which runs their calls side by side and passes the results on in order. */
export function mapAsync(
  chain: ChainContext,
  node: MapAsyncNode,
  next: Push,
): { push: Push; flush(): Promise<void> } {
  const { cursor, work, changes } = chain;
  const { fn } = node;
  let calls: Call[] = [];
  let doomed = false;

  async function run(call: Call): Promise<void> {
    const given = call.row;
    // A try that fails may have changed its row, so each further one gets a copy of the row as it came.
    if (changes.keepsRows || node.retries > 0) call.row = snapshot(given);
    for (let failures = 1; !doomed && !work.signal.aborted; failures++) {
      try {
        call.outcome = { value: await fn(failures === 1 ? given : snapshot(call.row)) };
        return;
      } catch (error) {
        if (failures > node.retries) {
          call.outcome = { error };
          doomed = !changes.setsAside;
          return;
        }
      }
      await sleep(work.env.clock, backoffMs(failures, 100, 5000));
    }
  }

  return {
    push(row) {
      calls.push({ row, lane: cursor.lane, offset: cursor.offset, line: cursor.line, time: cursor.time });
    },
    async flush() {
      const taken = calls;
      if (taken.length === 0) return;
      calls = [];
      await new PQueue({ concurrency: node.concurrency }).addAll(taken.map((call) => () => run(call)));
      work.signal.throwIfAborted();
      for (const { row, lane, offset, line, time, outcome } of taken) {
        // A call has no outcome only when another's error is about to fail the batch.
        if (!outcome) continue;
        cursor.moveTo(lane, offset, line, time);
        if ('error' in outcome) chain.threw(outcome.error, node, row);
        else next(outcome.value);
      }
    },
  };
}
