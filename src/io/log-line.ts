// One line of the command's log.
import { printable } from '../base/printable.ts';
import { redact } from './redact.ts';

export type LogFormat = 'text' | 'json';

/** What a JSON log adds to a message. */
export interface LogFields {
  readonly level?: 'info' | 'warn' | 'error';
  readonly [name: string]: unknown;
}

/** For messages. Passwords are masked here too, since a message may quote any argument or error. */
export const printableLines = (text: string): string => redact(text).split('\n').map(printable).join('\n');

export function logLine(
  format: LogFormat,
  message: string,
  { level = 'info', ...fields }: LogFields,
): string {
  const line =
    format === 'json'
      ? printable(JSON.stringify({ time: new Date(), level, message: redact(message), ...fields }))
      : printableLines(message);
  return `${line}\n`;
}
