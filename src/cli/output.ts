// Data goes to stdout through `write`; messages go to stderr through `say`.
import { fstatSync, writeFileSync } from 'node:fs';
import { codeOf, LeisterError, messageOf } from '../core/errors.ts';
import { redact } from '../io/redact.ts';

/** Whoever read stdout has had enough, as `head` does. */
export class ReaderGone extends Error {}

// What a terminal would obey or garble: controls, line separators, direction overrides and lone surrogates.
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu;

/** Text that is safe on one line of a terminal. The escapes are JSON's, so JSON text keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (char) =>
    char < ' ' ? JSON.stringify(char).slice(1, -1) : `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** For messages. Passwords are masked here too, since a message may quote any argument or error. */
export const printableLines = (text: string): string => redact(text).split('\n').map(printable).join('\n');

export function say(message: string): void {
  process.stderr.write(`${printableLines(message)}\n`);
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
