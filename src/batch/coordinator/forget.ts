import type { Attempt } from './attempt.ts';

/**
 * Has tables forget the windows that are past their `keep`. It waits for timers that are due, which may close the
 * partners of those windows in a join. No batch may be in flight.
 */
export async function forget(attempt: Attempt): Promise<void> {
  while (attempt.head.progress.forgets && !attempt.head.last?.due && !attempt.coordinator.stopping.aborted)
    await attempt.runBatch({ kind: 'forget' });
}
