// Virtual time. One event runs at a time, and everything that it starts settles before the next.
import { LeisterError } from '../../core/errors.ts';

// Taken at load, so that a test runner's fake timers do not stop the simulator.
const { setImmediate, setTimeout, clearTimeout } = globalThis;
const nextTick = process.nextTick.bind(process);

/** Real work that takes longer than this is taken to hang. */
const OUTSIDE_WAIT_MAX_MS = 60_000;
const STEPS_PER_TURN = 512;

interface Event {
  readonly timeMs: number;
  callback: (() => void) | undefined;
}

export class Scheduler {
  /** Milliseconds since the simulation began. */
  elapsedMs = 0;
  steps = 0;
  /** Latest first, so that the next event is popped. */
  readonly #events: Event[] = [];
  readonly #outside = new Map<Promise<unknown>, string>();

  /** Events of one time run in the order in which they were added. Gives a function that cancels. */
  after(delayMs: number, callback: () => void): () => void {
    const event: Event = { timeMs: this.elapsedMs + Math.max(0, delayMs), callback };
    const events = this.#events;
    let index = events.length;
    for (; index > 0 && events[index - 1]!.timeMs <= event.timeMs; index--)
      events[index] = events[index - 1]!;
    events[index] = event;
    return () => (event.callback = undefined);
  }

  /** Stops virtual time until work outside the simulator has settled, however long that really takes. */
  waitFor(work: Promise<unknown>, what: string): void {
    const forget = (): void => void this.#outside.delete(settled);
    const settled: Promise<void> = work.then(forget, forget);
    this.#outside.set(settled, what);
  }

  /** Runs events until `done`. Says `false` if they ran out first. */
  async runUntil(done: () => boolean): Promise<boolean> {
    // A tick waits for the whole microtask queue only when it is asked for from within that queue.
    await Promise.resolve();
    for (;;) {
      await new Promise(this.steps % STEPS_PER_TURN === 0 ? setImmediate : nextTick);
      if (this.#outside.size > 0) {
        await this.#outsideWork();
        continue;
      }
      if (done()) return true;
      let event = this.#events.pop();
      while (event && !event.callback) event = this.#events.pop();
      if (!event) return false;
      this.elapsedMs = event.timeMs;
      this.steps++;
      event.callback!();
    }
  }

  async #outsideWork(): Promise<void> {
    let timer;
    const hung = new Promise((_, reject) => {
      timer = setTimeout(() => {
        const [what] = this.#outside.values();
        const message = `${what} has not settled after ${OUTSIDE_WAIT_MAX_MS / 1000} s. Give it a timeout, or a stand-in for the test.`;
        reject(new LeisterError('TEST_HUNG', message));
      }, OUTSIDE_WAIT_MAX_MS);
    });
    try {
      await Promise.race([Promise.all(this.#outside.keys()), hung]);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** One thread of control, which can be frozen or killed. A dead one's timers and calls never come back. */
export class Actor {
  alive = true;
  /** Its component, such as `committer` or `state:counts`. */
  readonly component: string;
  /** For people, such as `state:counts #2`. */
  readonly label: string;
  readonly #scheduler: Scheduler;
  #parked: (() => void)[] | undefined;

  constructor(scheduler: Scheduler, component: string, label: string) {
    this.#scheduler = scheduler;
    this.component = component;
    this.label = label;
  }

  get running(): boolean {
    return this.alive && !this.#parked;
  }

  after(delayMs: number, callback: () => void): () => void {
    let cancelled = false;
    const run = (): void => {
      if (cancelled || !this.alive) return;
      if (this.#parked) this.#parked.push(run);
      else callback();
    };
    const cancel = this.#scheduler.after(delayMs, run);
    return () => {
      cancelled = true;
      cancel();
    };
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  freeze(): void {
    this.#parked ??= [];
  }

  thaw(): void {
    const parked = this.#parked ?? [];
    this.#parked = undefined;
    for (const run of parked) this.#scheduler.after(0, run);
  }

  kill(): void {
    this.alive = false;
  }
}
