import type { SteadyClock } from '../base/clock.ts';

// Node fires a longer timer at once.
const DELAY_MAX_MS = 2 ** 31 - 1;

/** The processor time that this process has used. */
export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export const systemClock: SteadyClock = {
  now: () => Date.now(),
  steadyMs: () => performance.now(),
  setTimer(delayMs, callback) {
    if (delayMs <= 0) {
      const immediate = setImmediate(callback);
      return () => clearImmediate(immediate);
    }
    let timer: NodeJS.Timeout;
    const wait = (leftMs: number): void => {
      timer =
        leftMs > DELAY_MAX_MS
          ? setTimeout(wait, DELAY_MAX_MS, leftMs - DELAY_MAX_MS)
          : setTimeout(callback, leftMs);
    };
    wait(delayMs);
    return () => clearTimeout(timer);
  },
};
