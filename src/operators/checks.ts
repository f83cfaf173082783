// Checks on what a user hands to the pipeline API. Programs run without a type check, so nothing is assumed.
import { types } from 'node:util';
import { type Duration, parseDuration } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import { checkOptions as checkAnyOptions } from '../base/options.ts';
import { isPromise } from '../base/promise.ts';

/** About 9,500 years. Any time plus any duration is then still an exact number. */
const DURATION_MAX_MS = 3e14;

const ASYNC_ADVICE = 'Do the waiting in a mapAsync before it, or in a sink after it.';

export function checkFunction(fn: unknown, what: string): void {
  if (typeof fn !== 'function') refuse('BAD_PLAN', `${what} must be a function, but is ${preview(fn, 80)}.`);
}

export function checkSyncFunction(fn: unknown, what: string): void {
  checkFunction(fn, what);
  if (types.isAsyncFunction(fn))
    refuse('BAD_PLAN', `${what} is async, but must give its result at once. ${ASYNC_ADVICE}`);
}

/** Passes on what a user's function returned, unless it is a promise. */
export function notPromise<T>(result: T, what: string): T {
  if (!isPromise(result)) return result;
  // Its rejection would end the process before the message below is shown.
  result.then(undefined, () => {});
  refuse('BAD_VALUE', `${what} returned a promise, but must finish at once. ${ASYNC_ADVICE}`);
}

export function checkOptions(options: unknown, known: readonly string[], what: string): void {
  checkAnyOptions(options, known, what, 'BAD_PLAN');
}

/** An option that was ignored would give another result than the one meant. */
export function checkNoMore(extra: readonly unknown[], usage: string): void {
  if (extra[0] !== undefined)
    refuse('BAD_PLAN', `${usage} takes nothing more, but also got ${preview(extra[0], 80)}.`);
}

export function checkChoice<const T>(value: T, choices: readonly T[], what: string): T {
  if (choices.includes(value)) return value;
  return refuse(
    'BAD_PLAN',
    `${what} is ${preview(value, 80)}. Use ${choices.map((c) => preview(c)).join(' or ')}.`,
  );
}

export function checkCount(value: number, what: string, least = 1): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  return refuse('BAD_PLAN', `${what} is ${preview(value, 80)}. Give a whole number, ${least} or more.`);
}

export function checkDuration(duration: Duration, what: string, minMs = 0): number {
  const ms = parseDuration(duration, what, minMs);
  if (ms <= DURATION_MAX_MS) return ms;
  return refuse(
    'BAD_PLAN',
    `${what} is ${preview(duration)}, which is thousands of years. Numbers are milliseconds.`,
  );
}
