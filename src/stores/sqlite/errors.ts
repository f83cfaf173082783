import { codeOf, isLeisterError, LeisterError, messageOf, UnreachableError } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';

export function notOurs(path: string, what: string, doubt = ''): LeisterError {
  return new LeisterError(
    'STATE_FOREIGN',
    `${path} is not a Leister state file: ${what}. It was left as it is. Check the path, or name a new file.${doubt}`,
  );
}

export function corrupt(path: string, damage: string, options?: ErrorOptions): LeisterError {
  const message =
    `The state file ${path} is corrupt (${damage}). Restore a savepoint with ${option({ from: 'SAVEPOINT', overwrite: true })}, ` +
    'or move the file away to start again from the beginning. `leister check` lists all the damage.';
  return Object.assign(new LeisterError('STATE_CORRUPT', message, options), { damage });
}

/** What a `corrupt` error found, without its advice. */
export const damageOf = (error: unknown): string | undefined => (error as { damage?: string }).damage;

/** Turns SQLite's and the file system's errors into ones that name the file and the way out. */
export function explain(error: unknown, path: string): unknown {
  const code = codeOf(error);
  if (code === undefined || isLeisterError(error)) return error;
  const options = { cause: error };
  const said = messageOf(error).replace(/^SqliteError: /, '');
  if (code === 'SQLITE_NOTADB') {
    const doubt = ` If it was state, move it away and restore a savepoint with ${option('from')}.`;
    return notOurs(path, 'it is not a SQLite database, or its header is corrupt', doubt);
  }
  // No statement of ours breaks a constraint in a file that is whole.
  if (/^SQLITE_(CORRUPT|CONSTRAINT)/.test(code) || said === 'unsupported file format')
    return corrupt(path, said, options);
  if (/^SQLITE_(BUSY|LOCKED|PROTOCOL)/.test(code)) {
    return new UnreachableError(
      `The state file ${path} is locked by another program's transaction.`,
      options,
    );
  }
  if (/^(SQLITE_(FULL|IOERR)|ENOSPC|EDQUOT|EFBIG|EIO)/.test(code)) {
    const why = /FULL|ENOSPC/.test(code)
      ? 'the disk is full'
      : `${said}; the disk may be full, or a size limit reached`;
    return new LeisterError(
      'DISK',
      `Cannot write ${path}: ${why}. What was committed is safe. Free some space and run again to resume.`,
      options,
    );
  }
  if (
    /^(SQLITE_(CANTOPEN|READONLY|PERM)|EACCES|EPERM|EROFS|ENOTDIR|EISDIR|EEXIST|ENOENT|ENAMETOOLONG)/.test(
      code,
    )
  ) {
    // One byte of the header makes SQLite treat a file as read-only.
    const doubt =
      code === 'SQLITE_READONLY'
        ? ' If its permissions are right, its header is corrupt: take a savepoint, and restore that.'
        : '';
    return new LeisterError(
      'STATE_ACCESS',
      `Cannot use ${path} (${said}). It must be a file, in a folder that you may write to.${doubt}`,
      options,
    );
  }
  return error;
}
