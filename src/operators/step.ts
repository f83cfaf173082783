// How an operator joins a pipeline: its file makes a `StepSpec`, and the stream's method hands that to the graph.
import { refuse } from '../base/errors.ts';
import type { Operator } from '../contracts/operator.ts';

/** Which time a stream's rows have. `some` is a merge of rows with and without one. */
export type Timing = 'none' | 'some' | 'processing' | 'event';

/** A keyed step that emits rows of type `Out`. */
export interface StepSpec<Out> {
  /** The method that the user called, for messages. */
  readonly method: string;
  /** The name of its state. */
  readonly name: string;
  /** Checks the user's options and makes the operator, given the timing of each input. */
  operator(timing: Timing, ...others: Timing[]): Operator;
  /** Only for type inference. */
  readonly '~emits'?: Out;
}

export function hasTime(timing: Timing): boolean {
  return timing === 'event' || timing === 'processing';
}

export function requireTime(timing: Timing, what: string): void {
  if (hasTime(timing)) return;
  refuse(
    'BAD_PLAN',
    timing === 'some'
      ? `${what} needs a time for every row, but is fed by a merge of streams with and without one. ` +
          `Give each of them eventTime(fn, { lag }) or processingTime().`
      : `${what} needs rows with a time. Put eventTime(fn, { lag }) or processingTime() before groupBy.`,
  );
}
