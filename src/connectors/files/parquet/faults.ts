// Why a file cannot be read. The code that finds a fault does not know the file's name, so `explained` adds it.
import { isLeisterError, LeisterError, messageOf } from '../../../base/errors.ts';
import { isError } from '../../../base/realm.ts';

class Unsupported extends Error {}

/** For a sound file that is not read. The text follows "Cannot read FILE: ", and gives the way out. */
export function unsupported(text: string): never {
  throw new Unsupported(text);
}

/** Throws unless the file agrees with itself. */
export function demand(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}

export const REWRITE = "Write the file again, as with DuckDB's COPY (FROM 'old.parquet') TO 'new.parquet'.";

/** Whatever else a decoder throws, it was given bytes that made no sense. */
export function explained(cause: unknown, name: string): unknown {
  if (isLeisterError(cause) || (isError(cause) && 'syscall' in cause)) return cause;
  const message =
    cause instanceof Unsupported
      ? `Cannot read ${name}: ${cause.message}`
      : `${name} is a damaged Parquet file (${messageOf(cause)}). Copy or export it again, or move it out of the input.`;
  return new LeisterError('INPUT_FORMAT', message, { cause });
}
