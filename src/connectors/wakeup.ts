/** Lets loops sleep until something changes. */
export class Wakeup {
  readonly #sleepers = new Set<() => void>();

  notify(): void {
    for (const wake of this.#sleepers) wake();
  }

  /** Resolves at the next `notify`, after the delay, or when the signal aborts. */
  wait(delayMs: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timer = delayMs === Infinity ? undefined : setTimeout(wake, delayMs);
      this.#sleepers.add(wake);
      signal?.addEventListener('abort', wake);
    });
  }
}
