import { messageOf } from '../base/errors.ts';
import { redact } from '../io/redact.ts';
import { within } from '../io/within.ts';

const FRESH_MS = 500;
/** A costly answer is kept for longer, so that loading it takes a tenth of the time at most. */
const REST_FACTOR = 9;
const REST_MS_MAX = 60_000;
const SILENCE_MS = 10_000;

export interface Known<T> {
  /** From the last load that succeeded. */
  readonly value?: T;
  readonly error?: string;
}

/** An answer from the store that any number of requests share, and none waits long for. */
export class Cached<T> {
  readonly #load: () => Promise<T>;
  readonly #waitMs: number;
  readonly #costMsOf: (value: T) => number;
  #known: Known<T> = {};
  #loading: { readonly sinceMs: number; readonly done: Promise<void> } | undefined;
  #freshUntilMs = -Infinity;

  constructor(load: () => Promise<T>, waitMs: number, costMsOf: (value: T) => number = () => 0) {
    this.#costMsOf = costMsOf;
    this.#load = load;
    this.#waitMs = waitMs;
  }

  async get(): Promise<Known<T>> {
    const nowMs = performance.now();
    if (!this.#loading && nowMs >= this.#freshUntilMs)
      this.#loading = { sinceMs: nowMs, done: this.#refresh() };
    if (!this.#loading) return this.#known;
    const takenMs = nowMs - this.#loading.sinceMs;
    if (takenMs >= SILENCE_MS) return { ...this.#known, error: 'The store does not answer.' };
    if (takenMs < this.#waitMs) await within(this.#waitMs - takenMs, this.#loading.done);
    return this.#known;
  }

  async #refresh(): Promise<void> {
    this.#known = await this.#load().then(
      (value) => ({ value }),
      (error: unknown) => ({ ...this.#known, error: redact(messageOf(error)) }),
    );
    const { value, error } = this.#known;
    const costMs = error === undefined ? this.#costMsOf(value!) : 0;
    this.#freshUntilMs = performance.now() + Math.max(FRESH_MS, Math.min(REST_MS_MAX, REST_FACTOR * costMs));
    this.#loading = undefined;
  }
}
