import { refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';

/** What was given in place of the options is not repeated, since it is most likely a URL with a password. */
export function checkRedisOptions(options: unknown, names: readonly string[], what: string): void {
  if (typeof options === 'object' && options !== null) return checkOptions(options, names, what);
  refuse('USAGE', `${what} takes one object: { ${names.join(', ')} }.`);
}
