// Types do not guard JavaScript or values from `p.arg`, and an option that is ignored is a silent misread.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { preview, refuse } from '../base/errors.ts';

export function checkChoice(what: string, option: string, value: unknown, choices: readonly unknown[]): void {
  if (value === undefined || choices.includes(value)) return;
  const list = choices.map((choice) => preview(choice)).join(' or ');
  refuse('USAGE', `The option "${option}" of ${what} must be ${list}, not ${preview(value)}.`);
}

export function checkDelimiter(what: string, value: unknown): void {
  if (value === undefined || (typeof value === 'string' && /^[^"\r\n]$/.test(value))) return;
  refuse('USAGE', `The "delimiter" of ${what} must be one character, not ${preview(value)}.`);
}

export function checkStrings(what: string, option: string, value: unknown): void {
  if (value === undefined || (Array.isArray(value) && value.every((item) => typeof item === 'string')))
    return;
  refuse('USAGE', `The "${option}" of ${what} must be a list of strings, not ${preview(value)}.`);
}

export function checkSchema(what: string, schema: StandardSchemaV1 | undefined): void {
  if (schema === undefined || typeof schema?.['~standard']?.validate === 'function') return;
  refuse('USAGE', `The "schema" of ${what} must be a Standard Schema, such as z.object({...}).`);
}
