// What the crashes of a run's workers mean for the overview.
import type { Crash } from '../hosts/local/crash.ts';
import { redact } from '../io/redact.ts';
import type { Fault, Recovery } from './shapes.ts';

const PROOF_MIN_MS = 5000;
export const RECOVERIES_KEPT = 5;

/** A worker that is down, or that crashed again and has not yet lived twice as long as it did then. */
export function crashFaults(crashes: readonly Crash[], nowMs: number): Fault[] {
  return crashes.flatMap(({ componentId, why, inARow, firstMs, livedMs, restartedMs }): Fault[] => {
    const proofMs = inARow > 1 ? Math.max(PROOF_MIN_MS, 2 * livedMs) : 0;
    if (restartedMs !== undefined && nowMs - restartedMs >= proofMs) return [];
    return [
      { component: componentId ?? null, kind: 'crashes', sinceMs: firstMs, share: null, cause: redact(why) },
    ];
  });
}

export function restartsOf(crashes: readonly Crash[], nowMs: number): Recovery[] {
  return crashes
    .filter((crash) => crashFaults([crash], nowMs).length === 0)
    .map(({ restartedMs, why }) => ({
      after: 'restart',
      timeMs: restartedMs!,
      txid: null,
      cause: redact(why),
    }));
}
