// Marks a source that hands each row out once, so that two runs at a time would split its rows between them.
import { LeisterError } from '../base/errors.ts';

/** A property, so that it stays on a source that is spread into one of the user's own. */
export const SOLE: unique symbol = Symbol.for('leister.sole');

/** One for each such source, shared by all that wrap it. */
export interface Sole {
  /** The function that made the source, for messages. */
  readonly maker: string;
  /**
   * Called only while no run reads the source: before `open`, or after `close`. With `true`, the rows that wait and
   * all that come are refused with `standbyRefusal`, until `close`. With `false`, rows wait for the run again.
   */
  standBy?(waits: boolean): void;
}

export const soleOf = (source: object): Sole | undefined => (source as { [SOLE]?: Sole })[SOLE];

export const standbyRefusal = (): LeisterError =>
  new LeisterError(
    'STANDBY',
    'The rows were not taken: this run is a standby. Send them to the replica that is active.',
  );
