// A thread that beats while the main thread is too busy to. It has a connection only for so long.
import { setTimeout as delay } from 'node:timers/promises';
import { workerData } from 'node:worker_threads';
import type { Beat } from '../../contracts/heartbeat.ts';

export interface DeputyData {
  readonly state: string;
  readonly beat: Beat;
  readonly periodMs: number;
  /** Counts the main thread's beats. */
  readonly made: Int32Array;
  /** Beats once without need, so that the client is loaded before time is short. */
  readonly warms: boolean;
}

const { state, beat, periodMs, made, warms } = workerData as DeputyData;

let own: Awaited<ReturnType<typeof import('../../stores/open-store.ts').openHeartbeat>> | undefined;
for (let isNeeded = warms; ;) {
  const before = Atomics.load(made, 0);
  const rested = delay(periodMs * 1.25);
  if (isNeeded) {
    own ??= await (await import('../../stores/open-store.ts')).openHeartbeat(state);
    await own.write(beat, { holder: beat.holder }).catch(() => {});
  } else {
    own?.close();
    own = undefined;
  }
  await rested;
  isNeeded = Atomics.load(made, 0) === before;
}
