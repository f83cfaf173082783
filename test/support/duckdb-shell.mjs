// Finds DuckDB's shell, for the tests and the benchmark. It is installed from conda-forge if missing.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

const CONDA = join(tmpdir(), 'leister-servers', 'duckdb');

function findShell() {
  const folders = [...process.env.PATH.split(delimiter), join(CONDA, 'bin')];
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

/** The command, with its arguments, that runs the statements on its standard input in an empty database. */
export const duckdbShell = () => [
  findShell() ?? install(),
  ...['-init', '/dev/null', '-batch', '-bail', '-cmd', 'SET autoinstall_known_extensions = false'],
];

/** A string as SQL writes it, such as a file's path. */
export const sqlText = (text) => `'${text.replaceAll("'", "''")}'`;
