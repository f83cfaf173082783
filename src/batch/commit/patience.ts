import type { BatchEnv } from '../protocol.ts';

const PATIENCE_MS = 1000;
/** A call may take so many times as long as the recent ones, so that a sink which is always slow still sets the pace. */
const SLOWER_MAX = 4;

/** Tells a call of a sink that is stalled from one that is only slow. */
export class Patience {
  readonly #env: BatchEnv;
  #slowestMs = 0;
  #hasPulsed = false;

  constructor(env: BatchEnv) {
    this.#env = env;
  }

  /** The call under way is getting on. */
  pulse(): void {
    this.#hasPulsed = true;
  }

  /** Calls `onStall` at most once, while the call goes on. With `isLong`, it has all the patience that there is. */
  async time<T>(
    run: () => Promise<T>,
    isLong: boolean,
    closed: AbortSignal,
    onStall: () => void,
  ): Promise<T> {
    const { clock, settings } = this.#env;
    const mostMs = settings.timeoutMs / 2;
    const waitMs = isLong ? mostMs : Math.min(mostMs, Math.max(PATIENCE_MS, SLOWER_MAX * this.#slowestMs));
    let cancel = (): void => {};
    const wait = (): void => {
      this.#hasPulsed = false;
      if (!closed.aborted) cancel = clock.setTimer(waitMs, () => (this.#hasPulsed ? wait() : onStall()));
    };
    const end = (): void => cancel();
    closed.addEventListener('abort', end);
    const startMs = clock.steadyMs();
    wait();
    try {
      const result = await run();
      if (!isLong) this.#slowestMs = Math.max(clock.steadyMs() - startMs, this.#slowestMs / 2);
      return result;
    } finally {
      end();
      closed.removeEventListener('abort', end);
    }
  }
}
