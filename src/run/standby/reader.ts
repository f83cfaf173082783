// How a standby reads the committed state.
import { sleep } from '../../base/clock.ts';
import { isLeisterError } from '../../base/errors.ts';
import type { StoreReader } from '../../contracts/store.ts';
import type { RetryOptions } from '../../io/retry.ts';
import { systemClock } from '../../io/system-clock.ts';
import { openReader } from '../../stores/open-store.ts';

const POLL_MS = 50;
/** How long a read waits for a state that does not exist yet. */
const MADE_WAIT_MS = 10_000;

/** Replicas may start together, so this waits until one of them has recorded its program, or `patience` aborts. */
export async function openOnceMade(
  state: string,
  patience: AbortSignal,
  retry?: RetryOptions,
): Promise<StoreReader> {
  for (; !patience.aborted; await sleep(systemClock, POLL_MS, patience)) {
    let reader: StoreReader | undefined;
    try {
      reader = await openReader(state, retry);
      if ((await reader.head()).pipeline !== null) return reader;
    } catch (error) {
      if (!isLeisterError(error, 'NO_STATE')) {
        await reader?.close();
        throw error;
      }
    }
    await reader?.close();
  }
  return openReader(state, retry);
}

/** One reader for a standby's whole life, so that no read fails because the state has changed hands. */
export class StandbyReader {
  readonly #state: string;
  readonly #closing = new AbortController();
  #opened: Promise<StoreReader> | undefined;

  constructor(state: string) {
    this.#state = state;
  }

  get(): Promise<StoreReader> {
    if (this.#opened) return this.#opened;
    const waited = new AbortController();
    const cancel = systemClock.setTimer(MADE_WAIT_MS, () => waited.abort());
    const opened = openOnceMade(this.#state, AbortSignal.any([this.#closing.signal, waited.signal]));
    opened.finally(cancel).catch(() => (this.#opened = undefined));
    return (this.#opened = opened);
  }

  /** One that is still waiting for its server is closed when it gets there. */
  close(): Promise<void> {
    this.#closing.abort();
    const closed = this.#opened?.then((reader) => reader.close()).catch(() => {});
    return Promise.race([closed, sleep(systemClock, 0)]);
  }
}
