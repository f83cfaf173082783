import type { Clock } from '../base/clock.ts';
import { Queue } from '../base/queue.ts';
import { AT, type Spot } from '../base/spot.ts';

export interface Runnable {
  /** Whether it is in the scheduler's queue. Only the scheduler writes this. */
  queued: boolean;
  readonly taskId?: number;
  /** Makes at most one call into user code, and says whether there may be more to do. */
  step(): boolean;
}

const TURN_MS = 5;
// The simulator's clock stands still while tasks run, so a turn is limited in steps too.
const TURN_STEPS = 8192;
const SLICE_STEPS = 64;

/** Runs one worker's tasks in turn, never inside each other, and owns their timers. */
export class Scheduler {
  readonly #clock: Clock;
  readonly #stopwatch: () => number;
  readonly #beforePause: () => void;
  readonly #spot: Spot | undefined;
  readonly #ready = new Queue<Runnable>();
  readonly #timers = new Set<() => void>();
  #awake = false;
  #turnEndsMs = 0;
  #stepsLeft = 0;
  /** The stopwatch's last reading. It is read again after each `execute` and `nextTuple`, and each slice. */
  lastMs = 0;
  stopped = false;

  constructor(clock: Clock, stopwatch: () => number, beforePause: () => void, spot?: Spot) {
    this.#spot = spot;
    this.#clock = clock;
    this.#stopwatch = stopwatch;
    this.#beforePause = beforePause;
    this.#beginTurn();
  }

  /** Milliseconds from any origin, for spans of time. */
  elapsedMs(): number {
    return (this.lastMs = this.#stopwatch());
  }

  wake(task: Runnable): void {
    if (task.queued) return;
    task.queued = true;
    this.#ready.push(task);
    if (this.#awake) return;
    this.#awake = true;
    void Promise.resolve().then(this.#run);
  }

  setTimer(delayMs: number, callback: () => void): () => void {
    if (this.stopped || delayMs === Infinity) return () => {};
    const cancel = this.#clock.setTimer(delayMs, () => {
      this.#timers.delete(cancel);
      callback();
    });
    this.#timers.add(cancel);
    return () => void (this.#timers.delete(cancel) && cancel());
  }

  stop(): void {
    this.stopped = true;
    for (const cancel of this.#timers) cancel();
    this.#timers.clear();
  }

  #beginTurn(): void {
    this.#turnEndsMs = this.elapsedMs() + TURN_MS;
    this.#stepsLeft = TURN_STEPS;
  }

  // A turn spans microtasks, or a chain of promises that resolve at once would starve the event loop.
  readonly #run = (): void => {
    this.elapsedMs();
    while (this.#ready.length > 0 && !this.stopped) {
      if (this.#turnIsOver()) {
        this.#beforePause();
        this.setTimer(0, () => {
          this.#beginTurn();
          this.#run();
        });
        return;
      }
      const task = this.#ready.shift()!;
      if (this.#spot) this.#spot[AT] = task.taskId ?? 0;
      let more = true;
      for (let steps = 0; more && steps < SLICE_STEPS && !this.#turnIsOver(); steps++) {
        this.#stepsLeft--;
        more = task.step();
      }
      if (this.#spot) this.#spot[AT] = 0;
      this.elapsedMs();
      if (more) this.#ready.push(task);
      else task.queued = false;
    }
    this.#awake = false;
  };

  #turnIsOver(): boolean {
    return this.#stepsLeft <= 0 || this.lastMs > this.#turnEndsMs;
  }
}
