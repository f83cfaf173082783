// pyarrow, as a second opinion on files. It is installed from PyPI if missing.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { decode } from '../../../src/base/codec.ts';

const FOLDER = join(tmpdir(), 'leister-servers', 'pyarrow');

export function installPyarrow() {
  mkdirSync(dirname(FOLDER), { recursive: true });
  // Test files run side by side, and each may find it missing.
  const script =
    '[ -d "$0" ] || { rm -rf "$0.new" && python3 -m pip install -q --target "$0.new" pyarrow && mv "$0.new" "$0"; }';
  execFileSync('flock', [`${FOLDER}.lock`, 'sh', '-c', script, FOLDER], { stdio: ['ignore', 2, 2] });
}

/** Runs Python in a folder, with the names of arrow_rows.py and samples.py. Gives the values that it `show`s. */
export function python(cwd: string, code: string): any[] {
  const output = execFileSync(
    'python3',
    ['-B', '-c', `from arrow_rows import *\nfrom samples import *\n${code}`],
    {
      cwd,
      encoding: 'utf8',
      env: { ...process.env, PYTHONPATH: [FOLDER, import.meta.dirname].join(delimiter) },
      maxBuffer: 2 ** 28,
      stdio: 'pipe',
    },
  );
  return output.split('\n').filter(Boolean).map(decode);
}
