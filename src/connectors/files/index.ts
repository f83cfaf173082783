export { readJsonl, type ReadJsonlOptions } from './read-jsonl.ts';
export { readLines } from './read-lines.ts';
export type { ReadFileOptions } from './source.ts';
export { writeJsonl } from './write-jsonl.ts';
