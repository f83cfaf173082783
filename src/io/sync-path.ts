import { closeSync, fsyncSync, openSync } from 'node:fs';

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
