// The options of `writeFiles`, checked.
import { parseDuration, type Duration } from '../../base/duration.ts';
import { preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import type { OutputFormat } from '../output-format.ts';
import { FORMATS, idOf } from './formats.ts';
import type { PartitionValue } from './partition.ts';
import { addressOf, type Address } from './targets/address.ts';

export interface WriteFilesOptions<T = unknown> {
  readonly format: 'jsonl' | 'csv' | OutputFormat<T>;
  /** A row's folder: `{ day: '2024-03-01' }` stands for `day=2024-03-01/`. */
  readonly partitionBy?: (row: T) => Readonly<Record<string, PartitionValue>>;
  /** How long a committed row may wait for its file. By default, 5 minutes. */
  readonly rollAfter?: Duration;
  /** How many MiB of rows, as JSON and of all partitions together, may wait. No file holds more. By default, 128. */
  readonly rollAtMb?: number;
}

export interface Settings {
  readonly address: Address;
  readonly format: OutputFormat;
  readonly formatId: string;
  readonly partitionBy: ((row: unknown) => unknown) | undefined;
  readonly rollAfterMs: number;
  readonly rollAtBytes: number;
}

const ROLL_AT_MB_MAX = 10_240;

export async function settingsOf(target: unknown, options: WriteFilesOptions): Promise<Settings> {
  const address = addressOf(target);
  checkOptions(options, ['format', 'partitionBy', 'rollAfter', 'rollAtMb'], 'writeFiles');
  const { partitionBy, rollAfter = '5m', rollAtMb = 128 } = options;
  const format = typeof options.format === 'string' ? FORMATS.get(options.format) : options.format;
  if (!isFormat(format))
    refuseOption('format', options.format, "'jsonl', 'csv', or parquet({ columns }) from leister/parquet");
  if (partitionBy !== undefined && typeof partitionBy !== 'function')
    refuseOption('partitionBy', partitionBy, 'a function, such as (row) => ({ day: row.day })');
  if (typeof rollAtMb !== 'number' || !(rollAtMb > 0 && rollAtMb <= ROLL_AT_MB_MAX))
    refuseOption('rollAtMb', rollAtMb, `a number above 0, up to ${ROLL_AT_MB_MAX}`);
  const rollAfterMs = parseDuration(rollAfter, 'The "rollAfter" of writeFiles');
  await format.load();
  const rollAtBytes = Math.ceil(rollAtMb * 2 ** 20);
  return { address, format, formatId: idOf(format), partitionBy, rollAfterMs, rollAtBytes };
}

function isFormat(value: unknown): value is OutputFormat {
  const { extension, load, pick, encode } = (value ?? {}) as Record<string, unknown>;
  const isExtension = typeof extension === 'string' && /^\w[\w.]{0,19}$/.test(extension);
  return isExtension && [load, pick, encode].every((method) => typeof method === 'function');
}

function refuseOption(option: string, value: unknown, wanted: string): never {
  refuse('USAGE', `The "${option}" of writeFiles must be ${wanted}, not ${preview(value, 80)}.`);
}
