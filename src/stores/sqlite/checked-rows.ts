/// <reference lib="es2024.string" />
// Rows with a checksum, which is their first column.
import { crc32 } from 'node:zlib';
import type { Connection } from './connection.ts';
import { corrupt } from './errors.ts';

const LONG_TEXT = 256;

const isLong = (value: unknown): value is string | Uint8Array =>
  typeof value === 'string' ? value.length > LONG_TEXT : ArrayBuffer.isView(value);

/** Stored. Bytes and long texts count by their own checksum, which spares escaping them. */
function sumOf(values: readonly unknown[]): number {
  return crc32(JSON.stringify(values.map((one) => (isLong(one) ? [crc32(one)] : one))));
}

export interface Layout<Row> {
  readonly table: string;
  /** For a message, such as `the outbox`. */
  readonly what: string;
  /** In the order of the table's columns. */
  readonly fields: readonly (keyof Row & string)[];
  /** Those that are stored as JSON. */
  readonly json?: readonly (keyof Row)[];
  /** A text that may be given as its UTF-8, and is then stored as a blob. */
  readonly utf8?: keyof Row;
}

/** Gives the row's checksum. */
export function insertRow<Row>(file: Connection, { table, fields, json }: Layout<Row>, row: Row): number {
  const values = fields.map((field) => {
    const value = json?.includes(field) ? JSON.stringify(row[field] ?? null) : row[field];
    // SQLite would give a lone surrogate back as something else.
    return typeof value === 'string' ? value.toWellFormed() : value;
  });
  const sum = sumOf(values);
  file.sql(`INSERT INTO ${table} VALUES (?${', ?'.repeat(fields.length)})`).run(sum, values);
  return sum;
}

/** Takes all the columns of a row. */
export function checkedRow<Row>(file: Connection, layout: Layout<Row>, [sum, ...values]: unknown[]): Row {
  if (sum !== sumOf(values)) throw corrupt(file.path, `a checksum fails in ${layout.what}`);
  const row: Partial<Record<keyof Row, unknown>> = {};
  layout.fields.forEach((field, i) => {
    row[field] = layout.json?.includes(field) ? JSON.parse(values[i] as string) : values[i];
  });
  if (layout.utf8) row[layout.utf8] = String(row[layout.utf8]);
  return row as Row;
}
