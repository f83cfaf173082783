// POSIX drops all of a process's locks on a file when the process closes any descriptor of it. Only Linux can tell a
// process of its own locks.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** `undefined` for a descriptor that has just been closed, or with no /proc. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const isLocking = (fd: string): boolean | undefined =>
  attempt(() => readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8').includes('\nlock:'));

/** For each path, a descriptor through which this process has a lock on it. */
function lockingDescriptors(paths: readonly string[]): Map<string, string> {
  const found = new Map<string, string>();
  for (const fd of attempt(() => readdirSync('/proc/self/fd')) ?? []) {
    const path = attempt(() => readlinkSync(`/proc/self/fd/${fd}`));
    if (path !== undefined && paths.includes(path) && isLocking(fd)) found.set(path, fd);
  }
  return found;
}

/** Takes real paths. The function that it gives says whether the locks that the process has on them now are still held. */
export function watchLocks(paths: readonly string[]): () => boolean {
  const descriptors = [...lockingDescriptors(paths).values()];
  // What cannot be read, as when the process is out of descriptors, is no sign of a loss.
  return () => descriptors.every((fd) => isLocking(fd) !== false);
}
