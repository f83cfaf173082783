import { preview, refuse } from '../../../base/errors.ts';
import { checkOptions } from '../../../base/options.ts';
import { checkUrl } from '../../../io/postgres/url.ts';
import { quoteName } from '../../../io/postgres/sql.ts';

export interface ReadPostgresChangesOptions {
  /** `postgres://user:password@host:5432/database`. What it leaves out comes from `PGPASSWORD` and the like. */
  readonly url: string;
  /** Each is `name` or `schema.name`, taken as it is, with its case. */
  readonly tables: readonly string[];
  /** The replication slot that the first run makes. Default: a new name for each state. */
  readonly slot?: string;
  /** A publication of the tables. The first run makes it if it is missing. Default: the name of the slot. */
  readonly publication?: string;
}

export function checked(options: ReadPostgresChangesOptions): ReadPostgresChangesOptions {
  checkOptions(options, ['url', 'tables', 'slot', 'publication'], 'readPostgresChanges');
  const { url, tables, slot, publication } = options;
  const badOption = (what: string, value: unknown): never =>
    refuse('USAGE', `readPostgresChanges takes as ${what}, and was given ${preview(value)}.`);
  if (typeof url !== 'string') badOption(`url a text such as 'postgres://...'`, typeof url);
  checkUrl(url);
  const isName = (name: unknown): boolean => typeof name === 'string' && /^[^\0\p{Cs}]+$/u.test(name);
  const names: unknown[] = Array.isArray(tables) ? Array.from(tables) : [];
  if (names.length === 0 || !names.every(isName) || new Set(names).size < names.length) {
    badOption('tables an array of different table names', tables);
  }
  if (slot !== undefined && !(typeof slot === 'string' && /^[a-z\d_]{1,63}$/.test(slot))) {
    badOption('slot a name of 1 to 63 lower-case letters, digits and underscores', slot);
  }
  if (publication !== undefined) quoteName(publication, 'a publication');
  return { url, tables: [...tables], slot, publication: publication ?? slot };
}
