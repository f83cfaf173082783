import { preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { checkTableName, parseAddress } from '../../io/hbase/address.ts';

export interface WriteHBaseOptions<T> {
  /** The REST gateway: `hbase://host:8080`, or `hbases://` for TLS. */
  readonly url: string;
  /** `name` or `namespace:name`. It must exist. */
  readonly table: string;
  /** The column family in which a row's fields become cells. It must exist. */
  readonly family: string;
  /** The fields that make the row key. They are not written as cells. */
  readonly key: readonly string[];
  /** Gives a row's fields. It runs at delivery, so it can also mend rows that wait in the outbox. */
  readonly row?: (row: T) => object;
  /** Says whether a row of the stream deletes the family's cells under its `key`. Only its key fields are then used. */
  readonly deleted?: (row: T) => boolean;
}

/** What `p.arg` gives where a pipeline is only planned. */
const isPlaceholder = (text: string): boolean => /^<.+>$/.test(text);

export function checkSinkOptions<T>(options: WriteHBaseOptions<T>): void {
  checkOptions(options, ['url', 'table', 'family', 'key', 'row', 'deleted'], 'writeHBase');
  const bad = (name: keyof typeof options, what: string): never =>
    refuse('USAGE', `writeHBase takes as ${name} ${what}, and was given ${preview(options[name], 80)}.`);
  const { url, table, family, key } = options;
  if (!isPlaceholder(url)) parseAddress(url);
  if (!isPlaceholder(table)) checkTableName(table);
  if (typeof family !== 'string' || !/^[^:]+$/.test(family)) bad('family', "a column family's name");
  const isList = Array.isArray(key) && key.length > 0 && new Set(key).size === key.length;
  if (!isList || !key.every((name) => typeof name === 'string'))
    bad('key', "an array of different field names, such as ['id']");
  for (const name of ['row', 'deleted'] as const)
    if (options[name] !== undefined && typeof options[name] !== 'function') bad(name, 'a function');
}
