// Reads format 1, which kept every entry and timer as a row, with no checksums.
import type { SnapshotRows } from '../../contracts/snapshot.ts';
import { HEAD, parseHead, type HeadRow } from '../sql-rows.ts';
import { checkPages } from './check.ts';
import type { Connection } from './connection.ts';
import { paged, type FileSnapshot } from './snapshot-pages.ts';

/** `json` names the fields that are stored as JSON text. */
const TABLES: Record<keyof SnapshotRows, { select: string; json?: readonly string[] }> = {
  entries: {
    select: `SELECT name, key, subkey, value, shown, window_start AS start, window_end AS "end"
      FROM entries CROSS JOIN names ON names.id = name_id`,
  },
  timers: {
    select: `SELECT name, iif(clock = 0, 'event', 'wall') AS clock, time, phase, key, timers.id, value
      FROM timers CROSS JOIN names ON names.id = name_id`,
  },
  partitions: {
    select:
      'SELECT source, partition, label, position, rows, active_ms AS activeMs, times, txid FROM partitions',
    json: ['partition', 'times'],
  },
  outbox: { select: 'SELECT sink, txid, lineage, rows FROM outbox ORDER BY id' },
  letters: {
    select: 'SELECT id, txid, reason, origin, cause, operator, row, retry FROM dead_letters ORDER BY id',
  },
  checkpoints: {
    select: `SELECT txid, time_ms AS timeMs, rows, dead_letters AS deadLetters, watermark, positions
      FROM checkpoints ORDER BY txid`,
    json: ['positions'],
  },
};

export const DROP_FORMAT_1 = `DROP VIEW state; DELETE FROM sqlite_sequence;
  DROP TABLE head; DROP TABLE names; DROP TABLE entries; DROP TABLE timers; DROP TABLE partitions;
  DROP TABLE outbox; DROP TABLE dead_letters; DROP TABLE checkpoints`;

/** The caller holds the file's reads to one commit. */
export function snapshotOfFormat1(file: Connection): FileSnapshot {
  // Or damage would get checksums of its own, and pass for whole ever after.
  checkPages(file);
  type Name = { name: string; kind: string; detail: string; fields: string | null; mark: string | null };
  const names = file.sql<Name>('SELECT name, kind, detail, fields, mark FROM names ORDER BY id').all();
  function* rowsOf(table: keyof SnapshotRows): Generator<object> {
    for (const row of file.sql<Record<string, unknown>>(TABLES[table].select).iterate()) {
      for (const field of TABLES[table].json ?? []) row[field] = JSON.parse(row[field] as string);
      yield row;
    }
  }
  return {
    head: parseHead(file.sql<HeadRow>(`SELECT ${HEAD} FROM head`).get()!),
    names: names.map(({ fields, ...rest }) => (fields ? { ...rest, fields: JSON.parse(fields) } : rest)),
    letterIdMax: file.value<number>(`SELECT seq FROM sqlite_sequence WHERE name = 'dead_letters'`) ?? 0,
    pages: paged(file, rowsOf),
  };
}
