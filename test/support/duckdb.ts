// DuckDB, as a second opinion on results.
import { execFileSync } from 'node:child_process';
import { duckdbShell } from './duckdb-shell.mjs';
import { parseJsonl } from './files.ts';

export { sqlText } from './duckdb-shell.mjs';

/**
 * Runs statements in an empty database, of which only the last may give rows. They come through JSON, so cast a
 * decimal to VARCHAR, and give a time as `epoch_ms(time)`.
 */
export function duckdb(sql: string): any[] {
  const [command, ...args] = duckdbShell();
  const output = execFileSync(command, args, {
    input: `.mode jsonlines\n${sql};`,
    encoding: 'utf8',
    env: { ...process.env, TZ: 'UTC' },
    maxBuffer: 2 ** 28,
    stdio: 'pipe',
  });
  // Version 1.5 opens a row even where there is none.
  return output.trim() === '{' ? [] : parseJsonl(output);
}
