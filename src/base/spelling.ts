// Messages that advise an option spell it as their reader would write it: for `start`, or as a flag of the command.
// A message calls `option` where it names one, so no text of the user's is ever searched or changed.
import { inspect } from 'node:util';

/** On the global object, because a user's module may load another copy of this package. */
const AS_FLAGS = Symbol.for('leister.flags');
const shared = globalThis as { [AS_FLAGS]?: boolean };

type Value = true | number | string | readonly string[] | Readonly<Record<string, string>>;

/** For this thread. */
export function spellAsFlags(asFlags: boolean): void {
  shared[AS_FLAGS] = asFlags;
}

/**
 * Takes an option of `start` by its name, or some with their values.
 *
 *     option('state')                      `state`             --state
 *     option({ drain: true })              drain: true         --drain
 *     option({ reset: ['a', 'b'] })        reset: ['a', 'b']   --reset a --reset b
 *     option({ rename: { a: 'b' } })       rename: { a: 'b' }  --rename a=b
 */
export function option(given: string | Readonly<Record<string, Value>>): string {
  if (typeof given === 'string') return shared[AS_FLAGS] ? flagOf(given) : `\`${given}\``;
  const entries = Object.entries(given);
  if (shared[AS_FLAGS]) return entries.flatMap(([name, value]) => flagsOf(flagOf(name), value)).join(' ');
  return entries.map(([name, value]) => `${name}: ${codeOf(value)}`).join(', ');
}

export const flagOf = (name: string): string =>
  name === 'args' ? '--arg' : `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

function flagsOf(flag: string, value: Value): string[] {
  if (value === true) return [flag];
  if (typeof value !== 'object') return [`${flag} ${value}`];
  const words = isList(value) ? value : Object.entries(value).map((pair) => pair.join('='));
  return words.map((word) => `${flag} ${word}`);
}

function codeOf(value: Value): string {
  return isList(value) ? `[${value.map(codeOf).join(', ')}]` : inspect(value, { breakLength: Infinity });
}

const isList = (value: Value): value is readonly string[] => Array.isArray(value);
