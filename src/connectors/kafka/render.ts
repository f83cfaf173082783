// Turns rows into Kafka's messages.
import { preview, refuse } from '../../base/errors.ts';
import { isDate, isNativePromise } from '../../base/realm.ts';
import { isRecord, toJson } from '../json.ts';
import type { Format } from './records.ts';
import type { Outgoing } from './transactions.ts';

export interface RenderOptions<T> {
  /** Text and bytes are written as they are, `null` and `undefined` as no key, anything else as JSON. */
  key?(row: T): unknown;
  /** Default: the row. `null` writes a tombstone. */
  value?(row: T): unknown;
  /** Says whether to write a tombstone for the row's `key`. Then `value` is not called. */
  deleted?(row: T): boolean;
  /** Of values. Default `'json'`. */
  readonly format?: Format;
  headers?(row: T): Readonly<Record<string, string | Uint8Array | undefined>>;
  /** Default: the time of writing. */
  timestamp?(row: T): number | Date;
}

export function render<T>(row: T, topic: string, options: RenderOptions<T>): Outgoing {
  const badPart = (part: string, found: unknown, wanted: string): never =>
    refuse(
      'BAD_ROW',
      `Cannot write ${preview(row)} to the topic "${topic}": its ${part} is ${preview(found, 80)}, but must be ` +
        `${wanted}. The row is kept: correct the option "${part}" of writeKafka and run again.`,
    );
  const { format = 'json' } = options;

  const key = options.key?.(row) ?? null;
  if (isNativePromise(key)) badPart('key', key, 'given without waiting');

  const deletes: unknown = options.deleted ? options.deleted(row) : false;
  if (typeof deletes !== 'boolean') badPart('deleted', deletes, 'true or false');
  if (deletes && key === null) badPart('key', key, 'given for a row that is deleted');

  const value = deletes ? null : options.value ? options.value(row) : row;
  // A misspelt field would otherwise delete its key from a compacted topic.
  if (value === undefined || isNativePromise(value))
    badPart('value', value, 'a value, or null for a tombstone');
  if (value !== null && format === 'text' && typeof value !== 'string') badPart('value', value, 'text');
  if (value !== null && format === 'bytes' && !(value instanceof Uint8Array))
    badPart('value', value, 'bytes');

  const time = options.timestamp?.(row);
  const timestamp = isDate(time) ? time.getTime() : time;
  // The client takes 0 to mean now.
  if (options.timestamp && !(Number.isSafeInteger(timestamp) && timestamp! > 0))
    badPart('timestamp', time, 'a Date or whole epoch milliseconds above 0');

  const headers = options.headers?.(row);
  if (options.headers && !isRecord(headers)) badPart('headers', headers, 'an object');

  return {
    topic,
    partition: null,
    key: key === null ? null : bytesOf(key),
    value: value === null ? null : format === 'json' ? Buffer.from(toJson(value)) : bytesOf(value),
    timestamp,
    headers:
      headers &&
      Object.entries(headers).flatMap(([name, item]) => {
        if (item === undefined) return [];
        if (typeof item !== 'string' && !(item instanceof Uint8Array))
          badPart('headers', headers, 'text or bytes');
        // The client would cut the name there.
        if (name.includes('\0')) badPart('headers', headers, 'without a NUL in any name');
        return [{ [name]: bytesOf(item) }];
      }),
  };
}

/** The client writes an empty buffer that has no memory behind it as null, which would be a tombstone. */
const EMPTY = Buffer.allocUnsafeSlow(128).subarray(0, 0);

function bytesOf(value: unknown): Buffer {
  if (value === '' || (value instanceof Uint8Array && value.length === 0)) return EMPTY;
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  return Buffer.from(typeof value === 'string' ? value : toJson(value));
}
