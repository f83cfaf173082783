import type { SteadyClock } from './clock.ts';

/** Long work that may be interrupted wherever it yields. */
export type Steps<T = void> = Generator<void, T, void>;

export function atOnce<T>(steps: Steps<T>): T {
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
  }
}

/** While so many calls take less than so long, the clock is read only once for them. */
const QUICK_CALLS = 8;
const QUICK_MS = 0.1;
/** A bulk step still starts in a slice of which no more than this share is gone. */
const FRESH_SHARE = 1 / 4;

interface Waiting {
  readonly isBulk: boolean;
  readonly granted: Promise<void>;
  readonly grant: () => void;
}

/**
 * Cuts a job's work on a thread that it shares into slices, one for each turn of the event loop. Loops ask whether their
 * slice is over. A *bulk* step, such as a commit, cannot stop half way, so it is timed, and batches are sized by that.
 */
export class Slicer {
  readonly sliceMs: number;
  readonly #clock: SteadyClock;
  readonly #cpuMs: () => number;
  readonly #waiting: Waiting[] = [];
  #beganMs = -Infinity;
  #isInSlice = false;
  #bulkSince: { ms: number; cpuMs: number } | undefined;
  #longestBulkMs = 0;
  #lookedMs = -Infinity;
  #callsLeft = 0;

  /** `cpuMs` keeps a slow disk or a busy machine, which no smaller batch would help, out of a bulk step's time. */
  constructor(clock: SteadyClock, sliceMs: number, cpuMs: () => number) {
    this.#clock = clock;
    this.sliceMs = sliceMs;
    this.#cpuMs = cpuMs;
  }

  get isOver(): boolean {
    return this.#clock.steadyMs() - this.#beganMs >= this.sliceMs;
  }

  /** `isOver`, cheap enough to ask after every row. */
  tick(): boolean {
    if (--this.#callsLeft > 0) return false;
    const nowMs = this.#clock.steadyMs();
    this.#callsLeft = nowMs - this.#lookedMs < QUICK_MS ? QUICK_CALLS : 1;
    this.#lookedMs = nowMs;
    return nowMs - this.#beganMs >= this.sliceMs;
  }

  /** For work that a timer of its own starts: says true for the length of a slice from now. */
  stopwatch(): () => boolean {
    const untilMs = this.#clock.steadyMs() + this.sliceMs;
    return () => this.#clock.steadyMs() < untilMs;
  }

  /** Waits for the next slice, which all who wait with it share. */
  next(): Promise<void> {
    return (this.#waiting.find(({ isBulk }) => !isBulk) ?? this.#join(false)).granted;
  }

  async run<T>(steps: Steps<T>): Promise<T> {
    for (;;) {
      if (this.isOver) await this.next();
      const { done, value } = steps.next();
      if (done) return value;
    }
  }

  /** Goes before a bulk step, which lasts until the thread is let go. */
  async bulk(): Promise<void> {
    const isFresh = this.#isInSlice && this.#clock.steadyMs() - this.#beganMs <= FRESH_SHARE * this.sliceMs;
    if (!isFresh) await this.#join(true).granted;
    this.#bulkSince ??= { ms: this.#clock.steadyMs(), cpuMs: this.#cpuMs() };
  }

  /** The longest bulk step since the last call. One that is under way counts as over. */
  takeLongestBulkMs(): number {
    this.#endBulk();
    const longestMs = this.#longestBulkMs;
    this.#longestBulkMs = 0;
    return longestMs;
  }

  #join(isBulk: boolean): Waiting {
    let grant!: () => void;
    const waiting = { isBulk, granted: new Promise<void>((resolve) => (grant = resolve)), grant };
    if (this.#waiting.push(waiting) === 1) this.#plan();
    return waiting;
  }

  /** Promises run on between the two calls, so the second comes just when the slice has let go of the thread. */
  #plan(): void {
    this.#clock.setTimer(0, () => this.#begin());
    this.#clock.setTimer(0, () => this.#end());
  }

  #begin(): void {
    this.#waiting.shift()!.grant();
    if (this.#waiting.length > 0) this.#plan();
    this.#beganMs = this.#clock.steadyMs();
    this.#isInSlice = true;
  }

  #end(): void {
    this.#isInSlice = false;
    this.#endBulk();
  }

  #endBulk(): void {
    const since = this.#bulkSince;
    this.#bulkSince = undefined;
    if (!since) return;
    const tookMs = Math.min(this.#clock.steadyMs() - since.ms, this.#cpuMs() - since.cpuMs);
    this.#longestBulkMs = Math.max(this.#longestBulkMs, tookMs);
  }
}
