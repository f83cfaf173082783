// From a row's fields to the bytes of its key and cells. Other programs read these, so they are a stored format.
import { preview } from '../../base/errors.ts';
import { isDate } from '../../base/realm.ts';
import { isRecord, toJson } from '../json.ts';

const KEY_BYTES_MAX = 32_767;
const ZERO = Buffer.of(0);

/** A row that HBase could not hold as it is. */
export class Unfit extends Error {}

export function unfit(row: unknown, why: string): never {
  throw new Unfit(`${why} The row is ${preview(row)}.`);
}

export function bytesOfField(row: Record<string, unknown>, name: string): Buffer {
  const value = row[name];
  const bad = (why: string): never => unfit(row, `the field "${name}" ${why}.`);
  switch (typeof value) {
    case 'string':
      return /\p{Cs}/u.test(value)
        ? bad('has a lone surrogate, which UTF-8 cannot hold')
        : Buffer.from(value);
    case 'number':
    case 'bigint':
    case 'boolean':
      return Buffer.from(String(value));
  }
  if (value === null) return Buffer.alloc(0);
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  if (isDate(value))
    return Number.isNaN(value.getTime()) ? bad('is an invalid date') : Buffer.from(value.toISOString());
  if (Array.isArray(value) || isRecord(value)) return Buffer.from(toJson(value));
  return bad(`is ${preview(value, 60)}, which has no form in a cell`);
}

/** The key's fields with a zero byte between them, which sorts them field by field. */
export function keyOf(row: Record<string, unknown>, names: readonly string[]): Buffer {
  const parts = names.flatMap((name, index) => {
    const value = row[name];
    if (value === undefined || value === null) unfit(row, `the key "${name}" is missing or null.`);
    if (isRecord(value)) unfit(row, `the key "${name}" is an object, whose fields could come in any order.`);
    const bytes = bytesOfField(row, name);
    if (index === names.length - 1) return [bytes];
    if (bytes.includes(0))
      unfit(row, `the key "${name}" has a zero byte, which only a key's last field may.`);
    return [bytes, ZERO];
  });
  const key = parts.length === 1 ? parts[0]! : Buffer.concat(parts);
  if (key.length === 0 || key.length > KEY_BYTES_MAX)
    unfit(row, `its key has ${key.length} bytes, and HBase takes 1 to ${KEY_BYTES_MAX}.`);
  return key;
}
