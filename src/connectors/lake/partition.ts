// The folder of a row, named as Hive names a partition's.
import { preview, refuse } from '../../base/errors.ts';
import { isDate } from '../../base/realm.ts';
import { isRecord } from '../json.ts';

export type PartitionValue = string | number | bigint | boolean | Date | null | undefined;

const NO_VALUE = '__HIVE_DEFAULT_PARTITION__';
/** The longest name of a folder, on most disks and on HDFS. */
const FOLDER_BYTES_MAX = 255;
const SPECIAL = new RegExp(
  `[\\x00-\\x1f\\x7f"#%'*/:=?\\\\{[\\]^${process.platform === 'win32' ? ' <>|' : ''}]`,
  'g',
);

const hex = (character: string): string =>
  `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
const escape = (text: string): string => text.replace(SPECIAL, hex);

/** Such as `day=2024-03-01/hour=7/`, of at most `bytesMax`. `sink` is for messages. */
export function folderOf(partition: unknown, bytesMax: number, sink: string): string {
  if (!isRecord(partition))
    refuseRow(sink, `gave ${preview(partition)}. It must give an object, such as { day: '2024-03-01' }.`);
  let path = '';
  for (const [name, value] of Object.entries(partition)) {
    if (name === '') refuseRow(sink, `gave ${preview(partition)}. Each field needs a name.`);
    // Readers pass over a folder that starts with one of these.
    const folder = `${escape(name).replace(/^[._]/, hex)}=${escape(textOf(name, value, sink)) || NO_VALUE}`;
    if (isLonger(folder, FOLDER_BYTES_MAX)) refuseLong(sink, folder, FOLDER_BYTES_MAX);
    path += `${folder}/`;
  }
  if (isLonger(path, bytesMax)) refuseLong(sink, path, bytesMax);
  return path;
}

function textOf(name: string, value: unknown, sink: string): string {
  if (value === null || value === undefined) return '';
  if (isDate(value) && !Number.isNaN(value.getTime())) return value.toISOString();
  if (['string', 'bigint', 'boolean'].includes(typeof value) || Number.isFinite(value)) return String(value);
  refuseRow(
    sink,
    `gave ${preview(value)} for "${name}". A value must be a string, a finite number, a bigint, a boolean, a ` +
      'valid Date or null.',
  );
}

const isLonger = (text: string, bytesMax: number): boolean =>
  text.length * 3 > bytesMax && Buffer.byteLength(text) > bytesMax;

function refuseLong(sink: string, folder: string, bytesMax: number): never {
  refuseRow(
    sink,
    `names the folder ${preview(folder, 80)}, which has ${Buffer.byteLength(folder)} bytes where ${bytesMax} fit. ` +
      'Cut the value short or hash it.',
  );
}

function refuseRow(sink: string, why: string): never {
  refuse(
    'OUTPUT_PARTITION',
    `The partitionBy of the sink "${sink}" ${why} Correct it and run again: the rows wait in the checkpoint.`,
  );
}
