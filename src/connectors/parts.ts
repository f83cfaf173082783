import { refuse } from '../base/errors.ts';
import { pairWrites } from '../contracts/sink-parts.ts';
import type { Delivery, Sink, SinkContext } from '../contracts/sink.ts';

/** A delivery's rows. Each loop over them starts from the first, and only a list has them all in memory. */
export type Parts<T> = AsyncIterable<readonly T[]> | readonly [whole: readonly T[]];

/** A sink's `write` and `writeParts`, from one function. */
export function writers<T, M>(
  write: (parts: Parts<T>, delivery: Delivery, context: SinkContext<M>) => Promise<void>,
): Pick<Sink<T, M>, 'write' | 'writeParts'> {
  const methods: Pick<Sink<T, M>, 'write' | 'writeParts'> = {
    write: (rows, delivery, context) => write([rows], delivery, context),
    writeParts: (parts, delivery, context) => write(repeatable(parts, context.name), delivery, context),
  };
  return pairWrites(methods);
}

/** The rows, if they are all in memory. */
export const wholeOf = <T>(parts: Parts<T>): readonly T[] | undefined =>
  Symbol.asyncIterator in parts ? undefined : parts[0];

/** A user's wrapper may hand on a generator, whose second loop would pass for a delivery without rows. */
function repeatable<T>(parts: AsyncIterable<T[]>, sink: string): AsyncIterable<T[]> {
  let known: number | undefined;
  /** A loop that is left early ends a generator too. */
  let most = 0;
  return {
    async *[Symbol.asyncIterator]() {
      let count = 0;
      for await (const rows of parts) {
        most = Math.max(most, (count += rows.length));
        if (rows.length > 0) yield rows;
      }
      if (count === (known ??= most)) return;
      refuse(
        'USAGE',
        `The parts that the sink "${sink}" was given had ${known} rows in one loop and ${count} in the next. Give ` +
          'writeParts an object whose [Symbol.asyncIterator] starts from the first part each time, not a generator.',
      );
    },
  };
}
