// Virtual time. One event runs at a time, and everything that it starts settles before the next.
import { LeisterError } from '../../base/errors.ts';

// Taken at load, so that a test runner's fake timers do not stop the simulator.
const { setImmediate, setTimeout, clearTimeout } = globalThis;
const nextTick = process.nextTick.bind(process);

/** Real work that takes longer than this is taken to hang. */
const OUTSIDE_WAIT_MAX_MS = 60_000;
const STEPS_PER_TURN = 512;
const SETTLED = Promise.resolve();

interface Event {
  timeMs: number;
  callback: (() => void) | undefined;
  readonly actor: Actor | undefined;
}

/** Work outside the simulator, as a message would name it. */
export type Outside = string | { readonly target: string; readonly name: string };

export class Scheduler {
  /** Milliseconds since the simulation began. */
  elapsedMs = 0;
  steps = 0;
  /** Latest first, so that the next event is popped. */
  readonly #events: Event[] = [];
  readonly #outside: Outside[] = [];
  #onSettled: (() => void) | undefined;

  /** Events of one time run in the order in which they were added. Gives a function that cancels. */
  after(delayMs: number, callback: () => void, actor?: Actor): () => void {
    const event: Event = { timeMs: 0, callback, actor };
    this.add(event, delayMs);
    return () => (event.callback = undefined);
  }

  add(event: Event, delayMs: number): void {
    event.timeMs = this.elapsedMs + Math.max(0, delayMs);
    const events = this.#events;
    let index = events.length;
    for (; index > 0 && events[index - 1]!.timeMs <= event.timeMs; index--)
      events[index] = events[index - 1]!;
    events[index] = event;
  }

  /** Stops virtual time until the function that it gives is called, however long that really takes. */
  waitFor(what: Outside): () => void {
    this.#outside.push(what);
    return () => {
      this.#outside.splice(this.#outside.indexOf(what), 1);
      if (this.#outside.length === 0) this.#onSettled?.();
    };
  }

  /** Runs events until `done`. Says `false` if they ran out first. */
  runUntil(done: () => boolean): Promise<boolean> {
    return new Promise((resolve, reject) => {
      const step = (): void => {
        try {
          if (this.#outside.length > 0) return void this.#outsideWork().then(pause, reject);
          if (done()) return resolve(true);
          if (!this.#runNext()) return resolve(false);
          // A tick waits for the whole microtask queue only when it is asked for from within that queue.
          void SETTLED.then(pause);
        } catch (error) {
          reject(error);
        }
      };
      const pause = (): void =>
        void (this.steps % STEPS_PER_TURN === 0 ? setImmediate(step) : nextTick(step));
      void SETTLED.then(pause);
    });
  }

  #runNext(): boolean {
    let event = this.#events.pop();
    while (event && (!event.callback || event.actor?.alive === false)) event = this.#events.pop();
    if (!event) return false;
    this.elapsedMs = event.timeMs;
    this.steps++;
    if (!event.actor?.parks(event)) event.callback!();
    return true;
  }

  #outsideWork(): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        const work = this.#outside[0]!;
        const what = typeof work === 'string' ? work : `The ${work.target}'s ${work.name}`;
        const message = `${what} has not settled after ${OUTSIDE_WAIT_MAX_MS / 1000} s. Give it a timeout, or a stand-in for the test.`;
        reject(new LeisterError('TEST_HUNG', message));
      }, OUTSIDE_WAIT_MAX_MS);
      this.#onSettled = () => {
        this.#onSettled = undefined;
        clearTimeout(timer);
        resolve();
      };
    });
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
  #parked: Event[] | undefined;

  constructor(scheduler: Scheduler, component: string, label: string) {
    this.#scheduler = scheduler;
    this.component = component;
    this.label = label;
  }

  get running(): boolean {
    return this.alive && !this.#parked;
  }

  after(delayMs: number, callback: () => void): () => void {
    return this.#scheduler.after(delayMs, callback, this);
  }

  /** A frozen actor keeps an event that is due until it thaws. */
  parks(event: Event): boolean {
    return this.#parked?.push(event) !== undefined;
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
    for (const event of parked) this.#scheduler.add(event, 0);
  }

  kill(): void {
    this.alive = false;
  }
}
