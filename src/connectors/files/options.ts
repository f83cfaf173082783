// Types do not guard JavaScript or values from `p.arg`, and an option that is ignored is a silent misread.
import { LeisterError, preview } from '../../core/errors.ts';

export function checkNames(what: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new LeisterError('USAGE', `${what} has no option "${unknown}". Its options are ${known.join(', ')}.`);
}

export function checkChoice(what: string, option: string, value: unknown, choices: readonly unknown[]): void {
  if (value === undefined || choices.includes(value)) return;
  const list = choices.map((choice) => preview(choice)).join(' or ');
  throw new LeisterError(
    'USAGE',
    `The option "${option}" of ${what} must be ${list}, not ${preview(value)}.`,
  );
}
