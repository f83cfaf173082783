// What a job does between its terms: it waits, refuses pushes, serves reads, and says so.
import { soleOf } from '../../connectors/sole.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { redactUrl } from '../../io/redact.ts';
import { systemClock } from '../../io/system-clock.ts';
import type { Setup } from '../pipeline/setup.ts';
import { holdInTurn, type Hold } from './hold.ts';
import { StandbyReader } from './reader.ts';

/** How long pushes wait for the first look at the state, which may find it free. */
const FIRST_LOOK_MS = 3000;

export class Standby {
  #isWaiting = false;
  readonly #setup: Setup;
  readonly #reader: StandbyReader;

  constructor(setup: Setup) {
    this.#setup = setup;
    this.#reader = new StandbyReader(setup.state);
  }

  readonly reader = (): Promise<StoreReader> => this.#reader.get();

  /** Gives `undefined` if the signal aborts first. */
  async awaitTurn(signal: AbortSignal): Promise<Hold | undefined> {
    const where = redactUrl(this.#setup.state);
    // A source that an earlier job has closed takes rows again.
    this.#setWaiting(this.#isWaiting);
    const cancel = systemClock.setTimer(FIRST_LOOK_MS, () => this.#setWaiting(true));
    let told: string | undefined;
    const hold = await holdInTurn(this.#setup, signal, (why) => {
      if (why === told) return;
      this.#setWaiting(true);
      this.#say(`Standing by: another run has ${where}. ${(told = why)}`);
    }).finally(cancel);
    if (!hold) return undefined;
    if (this.#isWaiting) this.#say(`Taking over ${where}.`);
    this.#setWaiting(false);
    return hold;
  }

  /** For when the term's sources are closed. */
  onSuperseded(): void {
    this.#setWaiting(true);
    this.#say('Another run has taken over this state, so this one stands by again.');
  }

  close(): Promise<void> {
    return this.#reader.close();
  }

  #setWaiting(isWaiting: boolean): void {
    this.#isWaiting = isWaiting;
    for (const { source } of this.#setup.plan.sources) soleOf(source)?.standBy?.(isWaiting);
  }

  /** Not as a notice of the run, which is said only once. */
  #say(message: string): void {
    this.#setup.observer.onEvent({ kind: 'notice', message });
  }
}
