// The options that the sinks for SQL databases have in common.
import { preview, refuse } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';

export interface SqlSinkOptions<T> {
  readonly url: string;
  /** It must exist. The name is taken as it is, with its case. */
  readonly table: string;
  readonly schema?: string;
  /** The columns of a unique index. With it a row replaces the fields of the row that has its key. */
  readonly key?: readonly string[];
  /** Gives a row's columns. It runs at delivery, so it can also mend rows that wait in the outbox. */
  readonly row?: (row: T) => object;
  /** Says whether a row of the stream deletes its `key` from the table. Only its key columns are then used. */
  readonly deleted?: (row: T) => boolean;
}

/** The options as those see them who never call `row` or `deleted`. */
export type Target = SqlSinkOptions<never>;

const OPTIONS = ['url', 'table', 'schema', 'key', 'row', 'deleted'];

/** What a URL or a name may hold is left to the caller. */
export function checkSqlOptions(options: Target, maker: string, scheme: string): void {
  const badOption = (what: string): never => refuse('USAGE', `${maker} ${what}`);
  if (typeof options?.url !== 'string' || typeof options.table !== 'string') {
    badOption(`takes { url: '${scheme}://...', table: 'name' }.`);
  }
  for (const name of Object.keys(options)) {
    if (!OPTIONS.includes(name)) badOption(`has no option "${name}". ${offerNearest(name, OPTIONS)}`);
  }
  const { key, row, deleted } = options;
  const isList = Array.isArray(key) && key.length > 0 && new Set(key).size === key.length;
  if (key !== undefined && !(isList && key.every((name) => typeof name === 'string'))) {
    badOption(`takes as key an array of different column names, and was given ${preview(key)}.`);
  }
  if (row !== undefined && typeof row !== 'function') badOption('takes as row a function.');
  if (deleted !== undefined && typeof deleted !== 'function') badOption('takes as deleted a function.');
  if (deleted && !key) badOption(`deletes by key, so with deleted it needs one, as in key: ['id'].`);
}
