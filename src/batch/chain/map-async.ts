import PQueue from 'p-queue';
import { backoffMs, sleep } from '../../base/clock.ts';
import { preview } from '../../base/errors.ts';
import { snapshot } from '../../base/snapshot.ts';
import { awaiting } from '../../base/spot.ts';
import type { MapAsyncNode } from '../../contracts/plan.ts';
import { shareOf } from '../budget.ts';
import { HungCalls } from '../hung-calls.ts';
import { sizeOf } from '../size-of.ts';
import type { Push, ChainContext } from './context.ts';
import { originOf, type Lane } from './cursor.ts';

interface Call {
  row: unknown;
  readonly lane: Lane;
  readonly offset: number;
  readonly line: number;
  readonly time: number;
  readonly bytes: number;
  outcome?: { value: unknown } | { error: unknown };
}

/** What each node's rows have been found to hold. It outlasts a batch, as a table that they share does. */
const measured = new WeakMap<MapAsyncNode, WeakSet<object>>();

/** Holds rows until `flush`, which runs their calls side by side and passes the results on in order. */
export function mapAsync(
  chain: ChainContext,
  node: MapAsyncNode,
  next: Push,
): { push: Push; flush(): Promise<void> } {
  const { cursor, work, changes } = chain;
  const fn = chain.marked(node.id, node.fn);
  const shown = chain.placeOf(node.id);
  const { budget } = changes;
  const { slicer } = work.env;
  const seen = measured.get(node) ?? new WeakSet();
  measured.set(node, seen);
  const waitingMax = shareOf(work);
  const hungCalls = HungCalls.of(work.env, work.context);
  let calls: Call[] = [];
  let doomed = false;

  async function run(call: Call): Promise<void> {
    // Calls that resolve at once would never let the event loop turn.
    while (slicer?.isOver) await slicer.next();
    const given = call.row;
    const describe = (): string =>
      `The call of ${node.id} on the row ${preview(call.row)} from ${originOf(call.lane.prefix, call.line)}`;
    const watched = { component: node.id, describe, moot: work.signal };
    // A try that fails may have changed its row, so each further one gets a copy of the row as it came.
    if (changes.keepsRows || node.retries > 0) call.row = snapshot(given);
    for (let failures = 1; !doomed && !work.signal.aborted; failures++) {
      try {
        const row = failures === 1 ? given : snapshot(call.row);
        call.outcome = { value: await hungCalls.watch(watched, () => fn(row)) };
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

  function showWait(isWaiting: boolean): void {
    if (shown) shown.spot[awaiting(shown.place)] = Number(isWaiting);
  }

  function passOn(call: Call): void {
    const { row, lane, offset, line, time, bytes, outcome } = call;
    call.row = call.outcome = undefined;
    budget.bytes -= bytes;
    // A call has no outcome only when another's error is about to fail the batch.
    if (!outcome) return;
    budget.check();
    cursor.moveTo(lane, offset, line, time);
    if ('error' in outcome) chain.threw(outcome.error, node, row);
    else next(outcome.value);
  }

  return {
    push(row) {
      const bytes = sizeOf(row, seen);
      budget.bytes += bytes;
      calls.push({
        row,
        lane: cursor.lane,
        offset: cursor.offset,
        line: cursor.line,
        time: cursor.time,
        bytes,
      });
    },
    async flush() {
      const taken = calls;
      if (taken.length === 0) return;
      calls = [];
      const queue = new PQueue({ concurrency: node.concurrency });
      // Results wait behind a slow call. While they take too much memory, no further call starts.
      let waiting = 0;
      const sizes = taken.map((call) =>
        queue.add(async () => {
          await run(call);
          const bytes = sizeOf(call.outcome, seen);
          if ((waiting += bytes) > waitingMax) queue.pause();
          return bytes;
        }),
      );
      try {
        for (const [i, call] of taken.entries()) {
          showWait(true);
          const bytes = await sizes[i]!;
          showWait(false);
          if (slicer?.tick()) await slicer.next();
          work.signal.throwIfAborted();
          passOn(call);
          if ((waiting -= bytes) <= waitingMax) queue.start();
        }
      } catch (error) {
        // The next attempt's calls must not come on top of these.
        doomed = true;
        queue.clear();
        await queue.onIdle();
        throw error;
      }
    },
  };
}
