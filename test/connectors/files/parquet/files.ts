// Makes Parquet files: with Leister's format, and with the writing library alone.
import { parquetWriteBuffer } from 'hyparquet-writer';
import { decode, encode } from '../../../../src/base/codec.ts';
import { parquet, type ParquetOptions } from '../../../../src/parquet.ts';

export async function loaded(columns: ParquetOptions['columns']) {
  const format = parquet({ columns });
  await format.load();
  return format;
}

/** The bytes of a file of these rows, which are stored in between as a sink would store them. */
export async function written(columns: ParquetOptions['columns'], rows: unknown[], later = columns) {
  const format = await loaded(columns);
  const picked = rows.map((row) => decode(encode(format.pick(row))));
  async function* pieces() {
    for (let i = 0; i < picked.length; i += 1000) yield picked.slice(i, i + 1000);
  }
  const parts: Uint8Array[] = [];
  for await (const part of (await loaded(later)).encode(pieces())) parts.push(part);
  return Buffer.concat(parts);
}

/** `fields` are the schema below its root, of which those at the top are the keys of `data`. */
export function made(fields: object[], data: Record<string, unknown[]>, options: any = {}) {
  const { encodings, ...rest } = options;
  const columnData = Object.entries(data).map(([name, data]) => ({
    name,
    data,
    encoding: encodings?.[name],
  }));
  const schema = [{ name: 'root', num_children: columnData.length }, ...fields];
  return Buffer.from(parquetWriteBuffer({ schema, columnData, ...rest }));
}

export const field = (name: string, type: string, more = {}) => ({
  name,
  type,
  repetition_type: 'OPTIONAL',
  ...more,
});

export const text = (name: string, more = {}) =>
  field(name, 'BYTE_ARRAY', { converted_type: 'UTF8', ...more });

export const list = (name: string, ...item: object[]) => [
  { name, repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 },
  { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
  ...item,
];

export const map = (name: string, key: object, value: object) => [
  { name, repetition_type: 'OPTIONAL', converted_type: 'MAP', num_children: 1 },
  { name: 'key_value', repetition_type: 'REPEATED', num_children: 2 },
  { ...key, repetition_type: 'REQUIRED' },
  value,
];
