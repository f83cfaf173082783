// Judges from its running totals whether a spout or bolt is failing, at a million tuples a second or at one an hour.
import { total } from '../base/total.ts';
import type { Outcomes } from './shapes.ts';

const RECENT_MS = 5000;
/** Where there are fewer recent outcomes than this, older ones make up the number. */
const ENOUGH = 20;
/** So many failures with no ack among them or lately are enough, whatever went before. */
const IN_A_ROW = 3;
const NONE: Outcomes = { acked: 0, failed: 0, timedOut: 0 };

export interface Failing {
  readonly sinceMs: number;
  readonly share: number;
  readonly isByTimeout: boolean;
}

export class Trend {
  failing: Failing | undefined;
  /** When its count of failures last rose. */
  failedMs: number = -Infinity;
  #totals = NONE;
  /** What each reading added, newest first. */
  #changes: (Outcomes & { readonly timeMs: number })[] = [];
  #inARow = 0;

  /** `isIdle` says that no tree is open. */
  add(totals: Outcomes, timeMs: number, isIdle: boolean): void {
    const change = outcomesBy((name) => Math.max(0, totals[name] - this.#totals[name]));
    this.#totals = totals;
    if (change.failed > 0) this.failedMs = timeMs;
    if (change.acked + change.failed > 0) this.#changes.unshift({ ...change, timeMs });
    this.#inARow = change.acked > 0 ? 0 : this.#inARow + change.failed;

    const isRecent = (change: { timeMs: number }): boolean => timeMs - change.timeMs < RECENT_MS;
    this.#changes = this.#changes.filter((change, i) => i < ENOUGH || isRecent(change));
    const recent = this.#changes.filter(isRecent);
    const isUnbroken = this.#inARow >= IN_A_ROW && recent.every(({ acked }) => acked === 0);
    const { acked, failed, timedOut } = this.#latest(
      Math.max(isUnbroken ? Math.min(this.#inARow, ENOUGH) : ENOUGH, total(recent, sizeOf)),
    );
    // Replays that got through in the end leave more failures than acks behind.
    const isSettled = isIdle && this.#inARow === 0 && timeMs - this.failedMs >= RECENT_MS;
    this.failing =
      failed > acked && !isSettled
        ? {
            sinceMs: this.failing?.sinceMs ?? timeMs,
            share: failed / (failed + acked),
            isByTimeout: 2 * timedOut > failed,
          }
        : undefined;
  }

  /** The last `count` outcomes. Their order within a reading is not known, so the oldest counts in proportion. */
  #latest(count: number): Outcomes {
    let sum = NONE;
    for (const change of this.#changes) {
      const part = Math.min(1, Math.max(0, count - sizeOf(sum)) / sizeOf(change));
      sum = outcomesBy((name) => sum[name] + part * change[name]);
    }
    return sum;
  }
}

const sizeOf = ({ acked, failed }: Outcomes): number => acked + failed;

export function outcomesBy(read: (name: keyof Outcomes) => number): Outcomes {
  return { acked: read('acked'), failed: read('failed'), timedOut: read('timedOut') };
}
