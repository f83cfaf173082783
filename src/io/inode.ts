import { statSync } from 'node:fs';

/** Changes when a file is replaced. A URL, or a file that is not there, has none. */
export function inodeOf(path: string): bigint | undefined {
  try {
    return statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
  } catch {
    return undefined;
  }
}
