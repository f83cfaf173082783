import { inspect } from 'node:util';
import { CommanderError } from 'commander';
import { isLeisterError } from '../base/errors.ts';
import { useFlags } from '../io/flags.ts';
import { flush, log, ReaderGone } from './output.ts';
import { createProgram } from './program.ts';

/** Runs a command and ends the process, whatever timers or sockets the user's code has left open. */
export async function main(args: readonly string[]): Promise<never> {
  useFlags();
  // `write` reports failures of our own output. A closed pipe must not end a run that only logs to it.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  process.once('beforeExit', () => {
    log('Error: The program waits for a promise that nothing can settle. Look for a missing resolve().', {
      level: 'error',
    });
    process.exitCode = 1;
  });
  const code = await createProgram()
    .parseAsync(args, { from: 'user' })
    .then(() => process.exitCode ?? 0, report);
  await flush();
  process.exit(code);
}

function report(error: unknown): number {
  if (error instanceof ReaderGone) return 0;
  // Commander has printed its message already.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (!isLeisterError(error)) {
    log(inspect(error), { level: 'error' });
    return 1;
  }
  log(`Error: ${error.message}`, { level: 'error', code: error.code });
  if (error.code === 'INTERNAL' || process.env['LEISTER_DEBUG']) log(inspect(error), { level: 'error' });
  return error.code === 'USAGE' ? 2 : 1;
}
