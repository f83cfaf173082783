import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const root = join(import.meta.dirname, '..', '..');

/** Public data sets live beside the project. Guard tests with `test.skipIf(!hasShared)`. */
export const shared = (...parts: string[]) => join(root, '..', 'shared', ...parts);
export const hasShared = existsSync(shared('data'));

/** A folder that is removed when the current test ends. */
export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'leister-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export const parseJsonl = (text: string) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export const jsonlFile = (path: string) => parseJsonl(readFileSync(path, 'utf8'));

export const jsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
