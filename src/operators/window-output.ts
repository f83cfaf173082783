// Where the results of windows in time go: into a stream, or into a table.
import type { Keyed } from '../contracts/operator.ts';

/** The result of the window `[start, end)`, in epoch milliseconds. Its own time is `end - 1`. */
export interface WindowResult<K, V> {
  key: K;
  start: number;
  end: number;
  value: V;
}

export interface WindowOutput {
  closed(result: WindowResult<unknown, unknown>, keyed: Keyed): void;
  /** For an output that follows open windows too. */
  readonly live?: {
    /** Once a batch, after its last row. */
    changed(result: WindowResult<unknown, unknown>, keyed: Keyed): void;
    /** The session with this start has become part of one that starts earlier. */
    merged(key: unknown, start: number, keyed: Keyed): void;
  };
}

export const toStream: WindowOutput = { closed: (result, keyed) => keyed.emit(result, result.end - 1) };
