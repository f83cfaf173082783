// Rows in event-time order. Each waits as a timer, which fires once the watermark is strictly past its time.
import { type Input, type Keyed, Phase, type Timer } from '../contracts/operator.ts';

interface Waiting {
  readonly row: unknown;
  readonly origin: string;
  /** What was worked out when it arrived. */
  readonly note?: unknown;
}

/** Rows of one time leave in the order of their `id`s. */
export function wait(input: Input, keyed: Keyed, note?: unknown, id: string = input.order): void {
  const value: Waiting = { row: input.value, origin: input.origin, ...(note !== undefined && { note }) };
  keyed.setTimer({ clock: 'event', time: input.time, phase: Phase.After, id, value });
}

export function isWaiting(timer: Timer): boolean {
  return timer.phase === Phase.After;
}

export function rowOf(timer: Timer): unknown {
  return (timer.value as Waiting).row;
}

export function noteOf(timer: Timer): unknown {
  return (timer.value as Waiting).note;
}

/** The row whose turn has come. Errors and emits from here on name its origin. */
export function release(timer: Timer, keyed: Keyed): unknown {
  const { row, origin } = timer.value as Waiting;
  keyed.actFor(origin, row);
  return row;
}
