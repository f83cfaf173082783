import { distance } from 'fastest-levenshtein';
import { preview, refuse } from './errors.ts';
import { offerNearest } from './nearest.ts';

/** A misspelt option would otherwise do nothing, unnoticed. */
export function checkOptions(options: unknown, names: readonly string[], what: string, code = 'USAGE'): void {
  const known = names.join(', ');
  if (typeof options !== 'object' || options === null || Array.isArray(options))
    refuse(code, `${what} takes an object { ${known} }, but got ${preview(options, 80)}.`);
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  const isNear = (name: string): boolean =>
    name.startsWith(unknown) || distance(unknown, name) < Math.max(3, unknown.length / 2);
  const hint = names.some(isNear) ? offerNearest(unknown, names) : `It takes ${known}.`;
  refuse(code, `${what} has no option ${JSON.stringify(unknown)}. ${hint}`);
}
