// When the clock next gives a run at rest something to do. Too early costs an empty batch; too late would be wrong.
import { dueAt } from '../batch/keyed/state/timer-queue.ts';
import type { Outlook } from '../batch/protocol.ts';
import type { Wiring } from '../batch/wiring.ts';
import type { TimerClock } from '../contracts/operator.ts';
import type { StoreReader } from '../contracts/store.ts';

export interface Rest {
  readonly nowMs: number;
  /** When the run began, from which a source without partitions is idle. */
  readonly startMs: number;
  readonly outlook: readonly Outlook[];
}

/** A time after `nowMs`, or `Infinity`. */
export async function nextDue(wiring: Wiring, store: StoreReader, rest: Rest): Promise<number> {
  const times = [...(await timerTimes(wiring, store, rest)), ...(await idleTimes(wiring, store, rest))];
  return times.reduce((least, time) => (time > rest.nowMs ? Math.min(least, time) : least), Infinity);
}

/** A state's timers fire in order, so only its first on each clock matters. */
async function timerTimes(wiring: Wiring, store: StoreReader, { nowMs, outlook }: Rest): Promise<number[]> {
  const times: number[] = [];
  for (const [index, { name, operator }] of wiring.plan.steps.entries()) {
    if (!wiring.outline.owns(index)) continue;
    const first = async (clock: TimerClock): Promise<number> => {
      if (!operator.clocks?.includes(clock)) return Infinity;
      const [timer] = await store.readTimers(name, clock, { after: undefined, task: 0, tasks: 1, limit: 1 });
      return timer ? dueAt(timer) : Infinity;
    };
    times.push(await first('wall'));
    const watermark = (await first('event')) + (operator.keepMs ?? 0);
    if (wiring.clockDriven.has(name)) times.push(watermark);
    for (const { states, waitMs, from } of outlook) {
      if (states.includes(name) && watermark > from) times.push(nowMs + waitMs + (watermark - from));
    }
  }
  return times;
}

async function idleTimes(wiring: Wiring, store: StoreReader, { startMs }: Rest): Promise<number[]> {
  const partitions = wiring.hasIdleness ? await store.partitions() : [];
  return wiring.outline.places.flatMap(({ node, root }) => {
    if (node.kind !== 'eventTime' || node.idleAfterMs === undefined) return [];
    const { idleAfterMs } = node;
    const own = partitions.filter(({ source }) => source === root).map(({ activeMs }) => activeMs);
    // A moment before too, or `advanceAfter` would add the whole last step to where idleness puts the watermark.
    return [startMs, ...own].flatMap((activeMs) => [activeMs + idleAfterMs - 1, activeMs + idleAfterMs]);
  });
}
