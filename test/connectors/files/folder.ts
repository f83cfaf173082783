import * as fs from 'node:fs';
import { join } from 'node:path';
import { readLines, type ReadFileOptions } from '../../../src/connectors/files/index.ts';
import { tempDir } from '../../support/files.ts';
import { reader } from './harness.ts';

export function folder(pattern: string, options: ReadFileOptions = {}) {
  const dir = tempDir();
  const at = (name: string) => join(dir, name);
  return {
    at,
    write: (name: string, text: string | Buffer) => fs.writeFileSync(at(name), text),
    append: (name: string, text: string | Buffer) => fs.appendFileSync(at(name), text),
    move: (from: string, to: string) => fs.renameSync(at(from), at(to)),
    copy: (from: string, to: string) => fs.copyFileSync(at(from), at(to)),
    remove: (name: string) => fs.rmSync(at(name)),
    age: (name: string, seconds: number) => fs.utimesSync(at(name), 0, Date.now() / 1000 - seconds),
    ...reader(() => readLines(at(pattern), options)),
  };
}

export const numbered = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, i) => `line ${from + i}`);
export const text = (lines: string[]) => lines.map((line) => `${line}\n`).join('');
