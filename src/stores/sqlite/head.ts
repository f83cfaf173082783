// The one row of `head`. It also holds a total of the checksums in each table and tree, which shows a missing row.
import type { Head } from '../../contracts/store.ts';
import { checkedRow, insertRow, type Layout } from './checked-rows.ts';
import type { Connection } from './connection.ts';
import { corrupt } from './errors.ts';

export interface StoredHead extends Head {
  readonly letterIdMax: number;
  readonly packIdMax: number;
  /** By a table's name or a tree's id, modulo 2^32. */
  readonly totals: Record<string, number>;
}

const HEAD: Layout<StoredHead> = {
  table: 'head',
  what: 'the record of the last commit',
  fields: [
    'pipeline',
    'lineage',
    'owner',
    'attempt',
    'txid',
    'rows',
    'letterIdMax',
    'packIdMax',
    'progress',
    'last',
    'totals',
  ],
  json: ['progress', 'last', 'totals'],
};

/** The SQL for such a total. */
export const TOTAL = 'coalesce(sum(sum & 0xffffffff) & 0xffffffff, 0)';

export function createHead(file: Connection, lineage: string): void {
  const progress = { watermarks: [], drain: null, drained: false };
  const counts = { attempt: 0, txid: 0, rows: 0, letterIdMax: 0, packIdMax: 0 };
  insertRow(file, HEAD, { pipeline: null, lineage, owner: '', ...counts, progress, last: null, totals: {} });
}

/** The connection's own copy, which its writes change. */
export function readHead(file: Connection): StoredHead {
  return file.remember(HEAD.table, () => checkedRow(file, HEAD, file.raw('SELECT * FROM head').get() ?? []));
}

export function updateHead(file: Connection, change: Partial<StoredHead>): void {
  const head = Object.assign(readHead(file), change);
  if (file.pending.has(HEAD.table)) return;
  file.pending.set(HEAD.table, () => {
    file.sql('DELETE FROM head').run();
    insertRow(file, HEAD, head);
    // So that a run sees the head as a resume would, after its way through JSON.
    file.forget(HEAD.table);
  });
}

export function addToTotal(file: Connection, of: string | number, sum: number): void {
  const { totals } = readHead(file);
  totals[of] = ((totals[of] ?? 0) + sum) >>> 0;
  updateHead(file, {});
}

export function dropTotal(file: Connection, of: string | number): void {
  delete readHead(file).totals[of];
  updateHead(file, {});
}

export function checkTotal(file: Connection, of: string | number, found: number, what: string): void {
  if (found >>> 0 === (readHead(file).totals[of] ?? 0)) return;
  throw corrupt(file.path, `part of ${what} is missing or out of date`);
}
