import type { Sink } from '../../contracts/sink.ts';
import { toJson } from '../json.ts';
import { fileSink } from './sink.ts';

export const jsonLines = (rows: readonly unknown[]): string => `${Array.from(rows, toJson).join('\n')}\n`;

/** Appends each row to a file as one line of JSON, exactly once. */
export function writeJsonl<T = unknown>(path: string): Sink<T> {
  return fileSink<T, never>(path, {
    name: 'writeJsonl',
    kind: 'file-jsonl',
    prepare: () => ({ head: '', textOf: jsonLines }),
  });
}
