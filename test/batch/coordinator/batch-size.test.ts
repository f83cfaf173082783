import { expect, test } from 'vitest';
import { BatchSize } from '../../../src/batch/coordinator/batch-size.ts';
import { Failures } from '../../../src/batch/failures.ts';
import { defaultSettings } from '../../../src/batch/settings.ts';

test('failures stop the run only when they come in a row, without progress', () => {
  let nowMs = 0;
  const failures = new Failures({
    settings: defaultSettings,
    clock: { now: () => nowMs },
    notify() {},
  } as any);
  const goesOn = (afterMs: number, txid: number) => (
    (nowMs += afterMs),
    failures.report(new Error('no'), txid)
  );
  expect([1, 2, 3, 4, 5].map((txid) => goesOn(1, txid))).not.toContain(false);
  expect([1, 2, 3, 4, 5].map(() => goesOn(3_600_000, 5))).not.toContain(false);
  expect([1, 2, 3, 4].map(() => goesOn(30_000, 6))).toEqual([true, true, true, false]);
});

test('batches grow while they are quick, and shrink to one row if they keep timing out', () => {
  const size = new BatchSize(30_000, [{ kind: 'mapAsync', concurrency: 2 } as any]);
  const after = (event: () => void) => (event(), size.rows);
  expect(size.rows).toBe(8);
  expect([10, 1000, 10_000].map((tookMs) => after(() => size.onFull(tookMs)))).toEqual([32, 64, 64]);
  expect([1, 2, 3].map(() => after(() => size.onTimeout()))).toEqual([8, 1, 1]);
});
