import { preview, refuse } from './errors.ts';

/** Milliseconds, or a string such as `'500ms'`, `'10s'`, `'5m'`, `'1h'`, `'7d'`. */
export type Duration = number | string;

export const DAY_MS = 86_400_000;

const UNIT_MS = { d: DAY_MS, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Whole milliseconds. `what` names the setting in the error; `minMs` is 1 where zero makes no sense. */
export function parseDuration(duration: Duration, what: string, minMs = 0): number {
  let ms = typeof duration === 'number' ? duration : NaN;
  const match = typeof duration === 'string' && /^\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)?\s*$/.exec(duration);
  if (match) {
    // The rounding undoes binary error only: 1.1 * 1000 is not 1100.
    ms = Number((Number(match[1]) * UNIT_MS[(match[2] ?? 'ms') as keyof typeof UNIT_MS]).toFixed(4));
  }
  if (Number.isSafeInteger(ms) && ms >= minMs) return ms;
  refuse(
    'BAD_PLAN',
    `${what} is ${preview(duration)}, which is not a duration${minMs > 0 ? ' above zero' : ''}. ` +
      `Give whole milliseconds, or a string such as '500ms', '10s', '5m', '1h' or '7d'.`,
  );
}

/** In the largest unit that divides it, so that `parseDuration` reads it back. */
export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).find(([, size]) => ms !== 0 && ms % size === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}

/** Rounded up to a unit that one can picture. */
export function formatRoughly(ms: number): string {
  const unitMs = Object.values(UNIT_MS).find((size) => ms >= 2 * size) ?? 1;
  return formatDuration(Math.ceil(ms / unitMs) * unitMs);
}
