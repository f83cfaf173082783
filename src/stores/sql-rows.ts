// Rows that SQLite and PostgreSQL lay out alike.
import type { Head } from '../contracts/store.ts';
import { headOf } from './rules.ts';

export const HEAD = 'pipeline, lineage, owner, attempt, txid, rows, progress, last';
export type HeadRow = Omit<Head, 'progress' | 'last'> & { progress: string; last: string };

export function parseHead(row: HeadRow): Head {
  return headOf({ ...row, progress: JSON.parse(row.progress), last: JSON.parse(row.last) });
}
