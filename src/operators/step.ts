// How an operator joins a pipeline: its function gets a `Site` and the user's arguments, and checks them.
import { refuse } from '../base/errors.ts';
import type { Operator } from '../contracts/operator.ts';

/** Which time a stream's rows have. `some` is a merge of rows with and without one. */
export type Timing = 'none' | 'some' | 'processing' | 'event';

/** Where an operator stands in a pipeline. */
export interface Site {
  /** The name of its state, which is known to be valid and free. */
  readonly name: string;
  readonly timing: Timing;
  /** The timing of each further input, such as a join's right side. */
  readonly others: readonly Timing[];
}

/** An operator that emits rows of type `Out`. The field is only for type inference. */
export type Emitting<Out> = Operator & { readonly '~emits'?: Out };

export function hasTime(timing: Timing): boolean {
  return timing === 'event' || timing === 'processing';
}

export function requireTime(timing: Timing, what: string): void {
  if (hasTime(timing)) return;
  refuse(
    'BAD_PLAN',
    timing === 'some'
      ? `${what} needs a time for every row, but is fed by a merge of streams with and without one, or a join of such. ` +
          `Give each of them eventTime(fn, { lag }) or processingTime().`
      : `${what} needs rows with a time. Put eventTime(fn, { lag }) or processingTime() before groupBy.`,
  );
}
