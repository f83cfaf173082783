import { homedir } from 'node:os';
import { isAbsolute, relative, resolve } from 'node:path';
import { codeOf, isLeisterError, LeisterError, messageOf, preview, refuse } from '../../base/errors.ts';

export function absolute(path: unknown, what: string): string {
  if (typeof path !== 'string' || path === '' || path.includes('\0'))
    refuse('USAGE', `${what} needs the path of a file, but was given ${preview(path)}.`);
  // Not every shell expands a tilde after `--arg input=`.
  return resolve(path.replace(/^~(?=[\\/])/, homedir));
}

/** A path as messages give it: relative when it lies under the working folder. */
export function shown(path: string): string {
  const short = relative('.', path);
  return short === '' || short.startsWith('..') || isAbsolute(short) ? path : short;
}

const FULL = 'Free some space and run again; nothing is lost.';
const DENIED = 'permission is denied. Check the owner and mode of the file and its folder.';
const CAUSES: Record<string, string> = {
  ENOSPC: `the disk is full. ${FULL}`,
  SQLITE_FULL: `the disk is full. ${FULL}`,
  EDQUOT: `the disk quota is used up. ${FULL}`,
  EFBIG: 'it has reached the largest size allowed. Move it away and run again; nothing is lost.',
  EACCES: DENIED,
  EPERM: DENIED,
  SQLITE_CANTOPEN: 'no lock file can be made beside it. Check that its folder is writable.',
  EROFS: 'the file system is read-only. Give another path.',
  EISDIR: 'it is a folder. Give the path of a file.',
  ENOTDIR: 'a part of the path is a file, not a folder.',
  EEXIST: 'a part of the path is a file, not a folder.',
  ENAMETOOLONG: 'the name is too long.',
  ELOOP: 'its symbolic links form a loop.',
};

/** A system error that the user can put right, in words. Any other is left as it is, to be retried. */
export function explain(error: unknown, verb: 'read' | 'write', path: string): unknown {
  const code = codeOf(error) ?? '';
  const cause = code.startsWith('Z_')
    ? `its gzip data is damaged (${messageOf(error)}). Replace it with a good copy.`
    : CAUSES[code];
  if (isLeisterError(error) || cause === undefined) return error;
  const kind = cause.endsWith(FULL)
    ? 'DISK_FULL'
    : verb === 'read'
      ? 'INPUT_UNREADABLE'
      : 'OUTPUT_UNWRITABLE';
  return new LeisterError(kind, `Cannot ${verb} ${shown(path)}: ${cause}`, { cause: error });
}
