// Data goes to stdout through `write`; messages go to stderr through `say`.
import { fstatSync, writeFileSync } from 'node:fs';
import { codeOf, LeisterError, messageOf } from '../base/errors.ts';
import { logLine, printableLines, type LogFields, type LogFormat } from '../io/log-line.ts';

/** Whoever read stdout has had enough, as `head` does. */
export class ReaderGone extends Error {}

export { printableLines };

let logFormat: LogFormat = 'text';

export const getLogFormat = (): LogFormat => logFormat;

export function setLogFormat(format: LogFormat = 'text'): void {
  logFormat = format;
}

export function log(message: string, fields: LogFields): void {
  process.stderr.write(logLine(logFormat, message, fields));
}

export function say(message: string): void {
  log(message, {});
}

export function warn(message: string): void {
  log(message, { level: 'warn' });
}

/** Resolves once the text has left the process, so a slow reader holds the command back. */
export async function write(text: string): Promise<void> {
  try {
    // Node's stream ignores a short write to a file, which is how a disk that fills up first shows.
    if (fstatSync(1).isFile()) return writeFileSync(1, text);
    await new Promise<void>((resolve, reject) => {
      process.stdout.write(text, (error) => (error ? reject(error) : resolve()));
    });
  } catch (cause) {
    if (codeOf(cause) === 'EPIPE' || codeOf(cause) === 'ECONNRESET') throw new ReaderGone();
    throw new LeisterError('OUTPUT', `Cannot write the output, so it is incomplete: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/** `process.exit` drops what a pipe has not taken yet. */
export async function flush(): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.write('', resolve));
  }
}
