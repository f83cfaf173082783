import { closeSync, existsSync, fsyncSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../base/errors.ts';

/** Makes a file durable, or the names in a folder. Windows cannot open a folder, and does not need to. */
export function syncPath(path: string): void {
  if (process.platform === 'win32') return;
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Makes a folder and those above it. A power cut would take a folder whose parent was not synced, with all that it holds. */
export function makeFolder(path: string): void {
  const parents: string[] = [];
  for (let at = path; !existsSync(at) && dirname(at) !== at; at = dirname(at)) parents.push(dirname(at));
  mkdirSync(path, { recursive: true });
  for (const parent of parents) {
    try {
      syncPath(parent);
    } catch (error) {
      // A folder that may be written but not read cannot be opened to be synced.
      if (codeOf(error) !== 'EACCES') throw error;
    }
  }
}
