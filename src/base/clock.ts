/** Time as a host hands it in: the real one, or the simulator's. */
export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
  /**
   * Calls back once, and returns a function that cancels the call. A delay of 0 gives the event loop
   * one turn, without a timer's minimum wait.
   */
  setTimer(delayMs: number, callback: () => void): () => void;
}

export interface SteadyClock extends Clock {
  /** Milliseconds since some moment in this thread. Setting the time of day does not move them. */
  steadyMs(): number;
}

/** Uniform in [0, 1), like `Math.random`. */
export type Random = () => number;

/** Resolves after the delay, or as soon as the signal aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.setTimer(delayMs, wake);
    signal?.addEventListener('abort', wake);
  });
}

/** The wait before retry number `failures` (from 1): it doubles up to a ceiling. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** (failures - 1));
}
