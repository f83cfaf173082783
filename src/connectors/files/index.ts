export type { CsvColumn, CsvRow, ReadCsvOptions } from './csv/options.ts';
export { readCsv } from './read-csv.ts';
export { readJsonl, type ReadJsonlOptions } from './read-jsonl.ts';
export { readLines } from './read-lines.ts';
export type { ReadFileOptions } from './source.ts';
export { writeCsv, type WriteCsvOptions } from './write-csv.ts';
export { writeJsonl } from './write-jsonl.ts';
