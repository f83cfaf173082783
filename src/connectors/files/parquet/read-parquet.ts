import type { StandardSchemaV1 } from '@standard-schema/spec';
import { decode, encode } from '../../../base/codec.ts';
import { refuse } from '../../../base/errors.ts';
import { checkOptions } from '../../../base/options.ts';
import type { Source } from '../../../contracts/source.ts';
import { describeIssues } from '../../json.ts';
import { checkSchema, checkStrings } from '../../options.ts';
import type { CsvRow } from '../csv/options.ts';
import { isLossy } from '../limits.ts';
import { validate } from '../schema.ts';
import { binarySource, FILE_OPTIONS, type ReadFileOptions } from '../source.ts';
import { declared, entriesOf, type TypeName } from './columns.ts';
import type { Wanted } from './fields.ts';
import { loadReader, type ReaderLibrary } from './libraries.ts';
import { Readers } from './readers.ts';

type Columns = Readonly<Record<string, TypeName | `${TypeName}?`>>;

export interface ReadParquetOptions<T = unknown> extends Omit<ReadFileOptions, 'encoding'> {
  /** The columns to read: a list of names, or names with `readCsv`'s types. By default, all. */
  readonly columns?: readonly string[] | Columns;
  /** Any Standard Schema, such as zod's or valibot's. Its output is the row; a row it refuses is a dead letter. */
  readonly schema?: StandardSchemaV1<unknown, T>;
}

/** One object for each row of Parquet files. A decimal is a string, and a timestamp is epoch milliseconds. */
export function readParquet<const C extends Columns>(
  path: string,
  options: Omit<ReadParquetOptions, 'columns'> & { readonly columns: C; readonly schema?: undefined },
): Source<CsvRow<C>>;
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- without columns or a schema nothing is known
export function readParquet<T = any>(path: string, options?: ReadParquetOptions<T>): Source<T>;
export function readParquet(path: string, options: ReadParquetOptions = {}): Source<unknown> {
  let library: ReaderLibrary | undefined;
  let readers: Readers | undefined;
  const source = binarySource(path, options, {
    name: 'readParquet',
    kind: 'file-parquet',
    check() {
      const shared = FILE_OPTIONS.filter((name) => name !== 'encoding');
      checkOptions(options, ['columns', 'schema', ...shared], 'readParquet');
      checkSchema('readParquet', options.schema);
      wantedOf(options.columns);
      if (path === '-')
        refuse(
          'USAGE',
          'readParquet cannot read standard input, since it starts at the end. Save it to a file.',
        );
    },
    async read(file, skipped, limit) {
      library ??= await loadReader();
      readers ??= new Readers(wantedOf(options.columns));
      const read = readers.read(file, library, skipped, limit);
      if (read === 'incomplete' || !options.schema) return read;
      return validate(read, options.schema, (_line, i) => encode(read.rows[i]));
    },
    close: () => void (readers = undefined),
  });
  source.reread = async (text) => {
    if (isLossy(text)) refuse('UNREADABLE', 'Only a part of the row was kept.');
    const value = decode(text);
    const result = options.schema ? await options.schema['~standard'].validate(value) : { value };
    if (result.issues) refuse('UNREADABLE', describeIssues(result.issues));
    return [result.value];
  };
  return source;
}

function wantedOf(columns: unknown): Wanted[] | undefined {
  if (columns === undefined) return undefined;
  if (!Array.isArray(columns) || columns.length === 0)
    return entriesOf(columns, 'readParquet').map(([name, type]) => declared(name, type, 'readParquet'));
  checkStrings('readParquet', 'columns', columns);
  return Array.from(new Set(columns as string[]), (name) => ({ name }));
}
