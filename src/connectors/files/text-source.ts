import type { Source } from '../../contracts/source.ts';
import type { Format } from './format.ts';
import { fileSource, type ReadFileOptions } from './source.ts';
import { stdinSource } from './stdin/source.ts';

/** Reads the files at a path, or standard input for `-`. */
export function textSource<T, L>(path: string, options: ReadFileOptions, format: Format<T, L>): Source<T> {
  return path === '-' ? stdinSource(options, format) : fileSource(path, options, format);
}
