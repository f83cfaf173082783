// What the batch layer measures, once a batch or a chunk and never once a row. It all goes out as task metrics.
import type { Clock } from '../base/clock.ts';
import { messageOf, refuse } from '../base/errors.ts';
import type { Plan } from '../contracts/plan.ts';
import type { TaskContext } from '../core/topology.ts';

export const sourceNode = (name: string): string => `source:${name}`;

/** The names of the figures. Those of time are in milliseconds. */
export const Figure = {
  busy: 'busy',
  /** The coordinator's time with no input to read. */
  resting: 'resting',
  reading: (source: string): string => sourceNode(source),
  /** Rows applied by a keyed task, or taken by a sink. */
  rows: 'rows',
  rowsFrom: (source: string): string => `from:${source}`,
  rowsTo: (component: string): string => `to:${component}`,
  writes: 'writes',
  failures: 'failures',
  timeouts: 'timeouts',
  behind: 'behind',
  failing: 'failing',
  user: (name: string): string => `user:${name}`,
} as const;

/** One task's counts, and the time that it has spent on each activity. */
export class Meter {
  readonly #context: TaskContext;
  readonly #clock: Clock;
  readonly #totals = new Map<string, number>();
  #activity: string | undefined;
  #sinceMs = 0;

  constructor(context: TaskContext, clock: Clock) {
    this.#context = context;
    this.#clock = clock;
  }

  get activity(): string | undefined {
    return this.#activity;
  }

  add(name: string, amount: number): void {
    const total = this.#totals.get(name);
    this.#totals.set(name, (total ?? 0) + amount);
    if (total !== undefined) return;
    // The activity under way counts too, or a call that hangs would look idle.
    this.#context.registerMetric(
      name,
      () => this.#totals.get(name)! + (name === this.#activity ? this.#spentMs(this.#clock.now()) : 0),
    );
  }

  /** Ends the activity under way, and starts another or none. */
  turnTo(activity: string | undefined): void {
    const nowMs = this.#clock.now();
    if (this.#activity !== undefined) this.add(this.#activity, this.#spentMs(nowMs));
    if (activity !== undefined) this.add(activity, 0);
    this.#activity = activity;
    this.#sinceMs = nowMs;
  }

  #spentMs(nowMs: number): number {
    return Math.max(0, nowMs - this.#sinceMs);
  }
}

/** How the coordinator keeps up with its input. */
export class Pace {
  readonly #meter: Meter;
  readonly #clock: Clock;
  readonly #onMended: (() => void) | undefined;
  #caughtUpMs: number;
  #failing = false;

  constructor(context: TaskContext, clock: Clock, onMended?: () => void) {
    this.#onMended = onMended;
    this.#meter = new Meter(context, clock);
    this.#clock = clock;
    this.#caughtUpMs = clock.now();
    context.registerMetric(Figure.behind, () =>
      this.#meter.activity === Figure.resting ? 0 : Math.max(0, clock.now() - this.#caughtUpMs),
    );
    context.registerMetric(Figure.failing, () => Number(this.#failing));
  }

  /** A batch has succeeded. `caughtUp` says that it left nothing unread. */
  succeeded(caughtUp: boolean): void {
    if (this.#failing) this.#onMended?.();
    this.#failing = false;
    if (caughtUp) this.#caughtUpMs = this.#clock.now();
  }

  failed(timedOut: boolean): void {
    this.#failing = true;
    this.#meter.add(Figure.failures, 1);
    if (timedOut) this.#meter.add(Figure.timeouts, 1);
  }

  async rest(wait: Promise<unknown>): Promise<void> {
    this.#meter.turnTo(Figure.resting);
    await wait;
    this.#meter.turnTo(undefined);
    this.#caughtUpMs = this.#clock.now();
  }
}

/** A thread has one copy of the user's metrics, so just one of its tasks reports them. */
export function userMetricsOf({ metrics = [] }: Plan): (context: TaskContext) => void {
  let reporter: TaskContext | undefined;
  return (context) => {
    if (metrics.length === 0 || (reporter && !reporter.signal.aborted)) return;
    reporter = context;
    for (const { name, read } of metrics) {
      context.registerMetric(Figure.user(name), () => {
        try {
          return read();
        } catch (error) {
          refuse(
            'BAD_METRIC',
            `The metric "${name}" has no value, because its function threw: ${messageOf(error)}`,
          );
        }
      });
    }
  };
}
