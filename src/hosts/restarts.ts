// When a crashed worker is started again, on a thread or on Storm.
import { backoffMs } from '../base/clock.ts';
import type { Config } from '../core/config.ts';

const BACKOFF_MAX_MS = 10_000;
/** How long a crashed worker's `close` and `cleanup` may take. */
export const CLEANUP_GRACE_MS = 5000;

/** The failures in a row, once a worker that started at `startedMs` has crashed too. */
export function failuresAfter(failures: number, startedMs: number, config: Config): number {
  // A tuple that kills its worker comes back only after a timeout, so a healthy life must outlast a few.
  const timeoutSecs = Math.max(
    config['topology.message.timeout.secs'],
    config['topology.worker.timeout.secs'],
  );
  return performance.now() - startedMs > 3000 * timeoutSecs ? 1 : failures + 1;
}

/** `undefined` if it has failed too often. */
export function restartDelayMs(failures: number, config: Config): number | undefined {
  if (failures > config['topology.worker.max.restarts']) return undefined;
  return backoffMs(failures, config['topology.worker.restart.backoff.ms'], BACKOFF_MAX_MS) || 0;
}
