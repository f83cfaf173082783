import { LeisterError } from '../base/errors.ts';
import { isError } from '../base/realm.ts';
import { redactedMessage } from './redact.ts';

/** Not `SyntaxError`, which an answer that broke off can cause. */
const BUGS = ['TypeError', 'RangeError', 'ReferenceError'];

/**
 * What stops the run, if this is a programming error. Whoever takes a client's unknown errors for an outage asks this
 * first, since no wait cures one.
 */
export function bugOf(
  error: unknown,
  secrets: readonly (string | undefined)[] = [],
): LeisterError | undefined {
  // `fetch` reports the network's failures as the cause of a TypeError.
  if (!isError(error) || !BUGS.includes(error.name) || error.cause !== undefined) return undefined;
  const where = /^\s+(at .*)/m.exec(error.stack ?? '')?.[1];
  const said = redactedMessage(`${error.name}: ${error.message}${where ? ` (${where})` : ''}`, secrets);
  return new LeisterError('INTERNAL', `Internal error, please report it: ${said}`);
}
