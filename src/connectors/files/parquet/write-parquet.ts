// Parquet as a format of `writeFiles`.
import type { ColumnSource, SchemaElement } from 'hyparquet-writer';
import { assert, preview, refuse } from '../../../base/errors.ts';
import { checkOptions } from '../../../base/options.ts';
import { isRecord } from '../../json.ts';
import type { OutputFormat } from '../../output-format.ts';
import { type Cell, cellOf, fieldOf } from './cells.ts';
import { type ParquetColumn, type Written, writtenColumns } from './columns.ts';
import { loadWriter, type WriterLibrary } from './libraries.ts';

export interface ParquetOptions {
  /** The fields to write, in order, and their types. Other fields are left out. */
  readonly columns: Readonly<Record<string, ParquetColumn>>;
}

type Row = Record<string, unknown>;

/** A row group is held until it is written, and ends when its cells take about this much memory. */
const GROUP_BYTES = 16 * 1024 * 1024;
const CELL_BYTES = 32;

/** The `format` of `writeFiles` for Parquet files. */
export function parquet<T = unknown>(options: ParquetOptions): OutputFormat<T> {
  let columns: Written[] | undefined;
  let library: WriterLibrary | undefined;
  return {
    extension: 'parquet',
    get layout() {
      const typeOf = ({ type, precision, scale }: Written): string =>
        type === 'decimal' ? `decimal(${precision},${scale})` : type;
      return columns
        ?.map((one) => `${JSON.stringify(one.name)} ${typeOf(one)}${one.isNullable ? '?' : ''}`)
        .join(', ');
    },
    async load() {
      checkOptions(options, ['columns'], 'parquet');
      columns = writtenColumns(options.columns);
      library = await loadWriter();
    },
    pick(row) {
      assert(columns, 'a format is loaded before it is used');
      if (!isRecord(row)) {
        refuse(
          'OUTPUT_COLUMNS',
          `A row of a Parquet file must be an object, not ${preview(row, 80)}. ` +
            'Write these rows as jsonl, and map later ones to objects.',
        );
      }
      return Object.fromEntries(
        columns.map((column) => {
          const value = fieldOf(row, column.name);
          cellOf(value, column);
          return [column.name, value ?? null];
        }),
      );
    },
    encode(rows) {
      assert(columns && library, 'a format is loaded before it is used');
      return encode(rows as AsyncIterable<readonly Row[]>, columns, library);
    },
  };
}

async function* encode(
  pieces: AsyncIterable<readonly Row[]>,
  columns: readonly Written[],
  { ByteWriter, ParquetWriter }: WriterLibrary,
): AsyncIterable<Uint8Array> {
  const bytes = new ByteWriter();
  const schema = [{ name: 'schema', num_children: columns.length }, ...columns.map(elementOf)];
  const writer = new ParquetWriter({ writer: bytes, schema });
  const drain = (): Uint8Array => {
    const written = bytes.getBytes().slice();
    bytes.index = 0;
    return written;
  };
  for await (const group of groupsOf(pieces, columns)) {
    const columnData = columns.map((column, i) => sourceOf(column, group[i]!));
    await writer.write({ columnData, rowGroupSize: group[0]!.length });
    yield drain();
  }
  await writer.finish();
  yield drain();
}

/** Each group as the cells of each column. */
async function* groupsOf(
  pieces: AsyncIterable<readonly Row[]>,
  columns: readonly Written[],
): AsyncIterable<Cell[][]> {
  let group = columns.map((): Cell[] => []);
  let bytes = 0;
  for await (const rows of pieces) {
    for (const row of rows) {
      for (const [i, column] of columns.entries()) {
        const cell = cellOf(fieldOf(row, column.name), column);
        group[i]!.push(cell);
        bytes += CELL_BYTES + (typeof cell === 'string' ? cell.length : 0);
      }
      if (bytes < GROUP_BYTES) continue;
      yield group;
      [group, bytes] = [columns.map(() => []), 0];
    }
  }
  if (bytes > 0) yield group;
}

function sourceOf({ name, type }: Written, data: Cell[]): ColumnSource {
  if (type !== 'number') return { name, data };
  return {
    name,
    data,
    // The library's dictionary takes 0 and -0 for one value.
    encoding: data.some((cell) => Object.is(cell, -0)) ? 'PLAIN' : undefined,
    // Its bounds leave NaN out, and a reader that trusts them would skip those rows.
    statistics: !data.includes(NaN),
  };
}

function elementOf({ name, type, isNullable, precision, scale }: Written): SchemaElement {
  const element = { name, repetition_type: isNullable ? 'OPTIONAL' : 'REQUIRED' } as const;
  switch (type) {
    case 'string':
      return { ...element, type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };
    case 'number':
      return { ...element, type: 'DOUBLE' };
    case 'bigint':
      return { ...element, type: 'INT64' };
    case 'boolean':
      return { ...element, type: 'BOOLEAN' };
    case 'time':
      return {
        ...element,
        type: 'INT64',
        converted_type: 'TIMESTAMP_MICROS',
        logical_type: { type: 'TIMESTAMP', isAdjustedToUTC: true, unit: 'MICROS' },
      };
    case 'decimal':
      return {
        ...element,
        ...(precision > 18
          ? { type: 'FIXED_LEN_BYTE_ARRAY', type_length: Math.ceil((precision * Math.log2(10) + 1) / 8) }
          : { type: precision > 9 ? 'INT64' : 'INT32' }),
        converted_type: 'DECIMAL',
        precision,
        scale,
        logical_type: { type: 'DECIMAL', precision, scale },
      };
  }
}
