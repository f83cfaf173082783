// A thread that beats while the main thread is too busy to. It has a connection only for so long.
import { setTimeout as delay } from 'node:timers/promises';
import { workerData } from 'node:worker_threads';
import type { Beat, Heartbeat } from '../../contracts/heartbeat.ts';

export interface DeputyData {
  readonly state: string;
  readonly beat: Beat;
  readonly periodMs: number;
  /** Counts the main thread's beats. */
  readonly made: Int32Array;
  /** Beats once without need, so that the client is loaded before time is short. */
  readonly warms: boolean;
}

/** Not at once, when a takeover needs the processor. */
const WARMING_TURN = 4;

const { state, beat, periodMs, made, warms } = workerData as DeputyData;

let own: (Heartbeat & { close(): void }) | undefined;
for (let turn = 0, isNeeded = false; ; turn++) {
  const before = Atomics.load(made, 0);
  const rested = delay(periodMs * 1.25);
  if (isNeeded || (warms && turn === WARMING_TURN)) {
    own ??= await (await import('../../stores/open-store.ts')).openHeartbeat(state);
    await own.write(beat, { holder: beat.holder }).catch(() => {});
  } else {
    own?.close();
    own = undefined;
  }
  await rested;
  isNeeded = Atomics.load(made, 0) === before;
}
