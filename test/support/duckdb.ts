// DuckDB's shell, as a second opinion on results. It is installed from conda-forge if missing.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { parseJsonl } from './files.ts';

const CONDA = join(tmpdir(), 'leister-servers', 'duckdb');

function findShell() {
  const folders = [...process.env.PATH!.split(delimiter), join(CONDA, 'bin')];
  return folders.map((bin) => join(bin, 'duckdb')).find(existsSync);
}

function install() {
  mkdirSync(dirname(CONDA), { recursive: true });
  // Test files run side by side, and each may find it missing.
  const script = '[ -x "$0/bin/duckdb" ] || micromamba create -y -q -p "$0" -c conda-forge duckdb-cli';
  spawnSync('flock', [`${CONDA}.lock`, 'sh', '-c', script, CONDA], { stdio: ['ignore', 2, 2] });
  const shell = findShell();
  if (!shell) throw new Error('Install DuckDB, so that duckdb is on the PATH.');
  return shell;
}

/** A string as SQL writes it, such as a file's path. */
export const sqlText = (text: string) => `'${text.replaceAll("'", "''")}'`;

/**
 * Runs statements in an empty database, of which only the last may give rows. They come through JSON, so cast a
 * decimal to VARCHAR, and give a time as `epoch_ms(time)`.
 */
export function duckdb(sql: string): any[] {
  const output = execFileSync(findShell() ?? install(), ['-init', '/dev/null', '-batch', '-bail'], {
    input: `.mode jsonlines\nSET autoinstall_known_extensions = false;\n${sql};`,
    encoding: 'utf8',
    env: { ...process.env, TZ: 'UTC' },
    maxBuffer: 2 ** 28,
    stdio: 'pipe',
  });
  // Version 1.5 opens a row even where there is none.
  return output.trim() === '{' ? [] : parseJsonl(output);
}
