// Rows that SQLite and PostgreSQL lay out alike.
import type { Head, OutboxEntry } from '../contracts/store.ts';
import { headOf } from './rules.ts';

export const HEAD = 'pipeline, lineage, owner, attempt, txid, rows, progress, last';
export type HeadRow = Omit<Head, 'progress' | 'last'> & { progress: string; last: string };

export function parseHead(row: HeadRow): Head {
  return headOf({ ...row, progress: JSON.parse(row.progress), last: JSON.parse(row.last) });
}

export type OutboxRow = { txid: number; lineage: string; rows: string };

/** Takes the parts of one txid, in order. */
export function deliveryOf(parts: readonly OutboxRow[]): OutboxEntry | undefined {
  return parts[0] && { txid: parts[0].txid, lineage: parts[0].lineage, parts: parts.map(({ rows }) => rows) };
}
