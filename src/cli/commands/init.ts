import { lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { codeOf, LeisterError, messageOf } from '../../base/errors.ts';
import { say } from '../output.ts';
import { shellWord } from '../words.ts';

const STARTER = new URL('../../../docs/examples/starter/', import.meta.url);
const FILES = {
  'sales.mts': 'the pipeline: a count and a sum for each shop',
  'sales.csv': 'its input',
  'sales.test.mjs': 'its recovery test',
};

type Row = readonly [left: string, right: string];

export function init(folder: string): void {
  writeStarter(folder);
  const written = Object.entries(FILES).map(([name, what]) => [join(folder, name), what] as const);
  const steps: Row[] = [];
  if (resolve(folder) !== process.cwd()) {
    steps.push([`cd ${shellWord(folder.startsWith('-') ? `./${folder}` : folder)}`, '']);
  }
  if (!finds(folder, 'leister')) {
    steps.push(['npm install PATH', "where PATH is Leister's tarball or git URL"]);
  } else if (!finds(folder, 'fast-check')) {
    steps.push(['npm install -D fast-check', 'the test uses it']);
  }
  steps.push(
    ['npx leister run sales.mts', 'add a line to sales.csv and run it again: it resumes'],
    ['npx leister query totals', 'shows the results'],
    ['node --test', 'tries it under simulated crashes'],
  );
  say(`Wrote:\n${columns(written)}\nNext:\n${columns(steps)}`);
}

/** Writes all of the files or none. */
function writeStarter(folder: string): void {
  const made: string[] = [];
  try {
    mkdirSync(folder, { recursive: true });
    for (const name of Object.keys(FILES)) {
      const path = join(folder, name);
      if (lstatSync(path, { throwIfNoEntry: false })) throw new Error(`${path} exists already`);
      // A write that fails on a full disk leaves a file too, so the file is claimed before it is filled.
      writeFileSync(path, '', { flag: 'wx' });
      made.push(path);
      writeFileSync(path, readFileSync(new URL(name, STARTER)));
    }
  } catch (cause) {
    for (const path of made) rmSync(path, { force: true });
    const isFile = codeOf(cause) === 'EEXIST' || codeOf(cause) === 'ENOTDIR';
    const why = isFile ? `${folder} is not a folder` : messageOf(cause);
    throw new LeisterError(
      'INIT',
      `Nothing was written, because ${why}. Name another folder, as in: leister init starter`,
      { cause },
    );
  }
}

function finds(folder: string, name: string): boolean {
  try {
    return Boolean(createRequire(resolve(folder, 'sales.test.mjs')).resolve(name));
  } catch {
    return false;
  }
}

function columns(rows: readonly Row[]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`.trimEnd()).join('\n');
}
