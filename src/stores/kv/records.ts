// Stored: a record is the line `leister FORMAT CRC32`, and then JSON.
import { randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { LeisterError, refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import { newerFormat } from '../rules.ts';
import type { KvBackend } from './contract.ts';

/** A change to anything that this folder or text-rows.ts stores raises it. */
export const FORMAT = 1;

/** A record names its last few writes, since a server may deny a swap that it made. */
const STAMPS = 8;

export interface Found<T> {
  readonly value: T;
  readonly version: string;
  readonly stamps: readonly string[];
}

export function damaged({ shown }: KvBackend, what: string): LeisterError {
  return new LeisterError(
    'STATE_CORRUPT',
    `The state at ${shown} is damaged: ${what}. Restore a savepoint with ${option('from')} to another ${option('state')}.`,
  );
}

export async function readRecord<T>(kv: KvBackend, name: string): Promise<Found<T> | undefined> {
  const record = await kv.read(name);
  if (!record) return undefined;
  const [line, format, sum] = /^leister (\d+) (\d+)\n/.exec(record.value.toString('latin1', 0, 40)) ?? [];
  if (!line) {
    refuse('STATE_FOREIGN', `${kv.shown} has a "${name}" that Leister did not write. Give another URL.`);
  }
  if (Number(format) > FORMAT) throw newerFormat(kv.shown, Number(format), FORMAT);
  const body = record.value.subarray(line.length);
  if (crc32(body) !== Number(sum)) throw damaged(kv, `its "${name}" fails its checksum`);
  return { ...(JSON.parse(body.toString()) as Omit<Found<T>, 'version'>), version: record.version };
}

/**
 * Sets a record to what `change` makes of it, anew after each lost race. Gives the value that was set, or `undefined`
 * if `change` gave that.
 */
export async function updateRecord<T>(
  kv: KvBackend,
  name: string,
  change: (value: T | undefined) => T | undefined | Promise<T | undefined>,
  read: () => Promise<Found<T> | undefined> = () => readRecord<T>(kv, name),
): Promise<T | undefined> {
  for (let found = await read(); ;) {
    const value = await change(found?.value);
    if (value === undefined) return undefined;
    const stamp = randomBytes(6).toString('hex');
    const body = JSON.stringify({ stamps: [stamp, ...(found?.stamps ?? [])].slice(0, STAMPS), value });
    const bytes = Buffer.from(`leister ${FORMAT} ${crc32(body)}\n${body}`);
    if (bytes.length > kv.limits.valueBytes) {
      refuse(
        'STATE_FULL',
        `The "${name}" of ${kv.shown} would take ${bytes.length} bytes, and the server holds ${kv.limits.valueBytes}. ` +
          'Nothing is lost. Split the program, or move its state to another store with a savepoint.',
      );
    }
    if (await kv.swap(name, found?.version, bytes)) return value;
    found = await read();
    if (found?.stamps.includes(stamp)) return value;
  }
}
