// Turns Kafka's messages into rows, for readKafka and KafkaSpout.
import { isUtf8 } from 'node:buffer';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { decode, encode } from '../../base/codec.ts';
import { refuse } from '../../base/errors.ts';
import { isNativePromise } from '../../base/realm.ts';
import type { Awaitable } from '../../contracts/source.ts';
import { describeIssues, parseJson } from '../json.ts';
import { checkChoice, checkSchema } from '../options.ts';
import { headerOf, type Message } from './client.ts';
import type { KafkaConnection } from './options.ts';

export type Format = 'json' | 'text' | 'bytes';
export const FORMATS: readonly Format[] = ['json', 'text', 'bytes'];

export interface KafkaRecord<V = unknown, K = string> {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  /** Epoch milliseconds. */
  readonly timestamp: number;
  readonly key: K | null;
  /** `null` for a tombstone. */
  readonly value: V | null;
  /** Text where it is valid UTF-8. Of several with one name, the last. */
  readonly headers: Readonly<Record<string, string | Uint8Array>>;
}

export interface ReadOptions<V = unknown> extends KafkaConnection {
  readonly topic: string | readonly string[];
  /** Where to begin when nothing is saved. Default `'earliest'`. */
  readonly start?: 'earliest' | 'latest';
  /** What to do when retention has removed records that were not read yet. Default `'stop'`. */
  readonly onLoss?: 'stop' | 'skip';
  /** Of values. Default `'json'`. */
  readonly format?: Format;
  /** Default `'text'`. */
  readonly keyFormat?: 'text' | 'bytes';
  /** Any Standard Schema, for each value but a tombstone's. Its output becomes the value. */
  readonly schema?: StandardSchemaV1<unknown, V>;
}

export const READ_OPTIONS: readonly string[] = ['topic', 'start', 'onLoss', 'format', 'keyFormat', 'schema'];

export function checkReadOptions(what: string, options: ReadOptions): void {
  checkChoice(what, 'start', options.start, ['earliest', 'latest']);
  checkChoice(what, 'onLoss', options.onLoss, ['stop', 'skip']);
  checkChoice(what, 'format', options.format, FORMATS);
  checkChoice(what, 'keyFormat', options.keyFormat, ['text', 'bytes']);
  checkSchema(what, options.schema);
}

/** Stops, or gives the notice to show. */
export function onLoss(options: ReadOptions, partition: string, from: number, first: number): string {
  const offsets = first - from === 1 ? `offset ${from}` : `offsets ${from} to ${first - 1}`;
  const problem = `Kafka has removed ${offsets} of ${partition}, which had not been read.`;
  if (options.onLoss === 'skip') return `${problem} Going on from offset ${first}.`;
  refuse('KAFKA_LOST', `${problem} To go on from offset ${first} all the same, set onLoss: 'skip'.`);
}

/** How to get past a damaged batch of records. */
export const GIVE_UP: string =
  "To give that batch up, delete the partition's records up to its end with kafka-delete-records.sh, and set onLoss: 'skip'.";

type AnyRecord = KafkaRecord<unknown, unknown>;

/** Throws if the message cannot be read. Only a schema makes it wait. */
export function toRecord(message: Message, options: ReadOptions, onBigint: () => void): Awaitable<AnyRecord> {
  const { format = 'json', keyFormat = 'text', schema } = options;
  const key = message.key && (keyFormat === 'bytes' ? message.key : textOf(message.key, 'key', 'keyFormat'));
  if (message.value === null) return withParts(message, key, null);
  let value: unknown = format === 'bytes' ? message.value : textOf(message.value, 'value', 'format');
  try {
    if (format === 'json') value = parseJson(value as string, onBigint);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    refuse('UNREADABLE', `It is not valid JSON: ${error.message}`);
  }
  if (!schema) return withParts(message, key, value);
  const finish = (result: StandardSchemaV1.Result<unknown>): AnyRecord => {
    if (result.issues) refuse('UNREADABLE', describeIssues(result.issues));
    return withParts(message, key, result.value);
  };
  const result = schema['~standard'].validate(value);
  return isNativePromise(result) ? result.then(finish) : finish(result);
}

/** Repairing bad bytes would make different keys equal. */
function textOf(bytes: Buffer, part: string, option: string): string {
  const text = textOrBytes(bytes);
  if (typeof text === 'string') return text;
  refuse('UNREADABLE', `Its ${part} is not UTF-8. To read it as it is, set ${option}: 'bytes'.`);
}

function textOrBytes(bytes: Buffer): string | Buffer {
  const text = bytes.toString();
  return !text.includes('\ufffd') || isUtf8(bytes) ? text : bytes;
}

function withParts(message: Message, key: unknown, value: unknown): AnyRecord {
  const { topic, partition, offset, timestamp } = message;
  // Not by assignment, which would lose one named `__proto__`.
  const headers = message.headers
    ? Object.fromEntries(message.headers.map(headerOf).map(([name, bytes]) => [name, textOrBytes(bytes)]))
    : {};
  return { topic, partition, offset, timestamp, key, value, headers };
}

/** A message that could not be read, with every byte kept. */
export function rawRecord(message: Message): AnyRecord {
  const { key, value } = message;
  return withParts(message, key && textOrBytes(key), value && textOrBytes(value));
}

/** A storage format: the text of a dead letter. */
export const toLetter = (message: Message): string => encode(rawRecord(message));

export function fromLetter(text: string): Message {
  const { key, value, headers, ...place } = decode(text) as KafkaRecord<
    string | Uint8Array,
    string | Uint8Array
  >;
  return {
    ...place,
    key: key === null ? null : Buffer.from(key),
    value: value === null ? null : Buffer.from(value),
    headers: Object.entries(headers).map(([name, bytes]) => ({ [name]: Buffer.from(bytes) })),
  };
}
