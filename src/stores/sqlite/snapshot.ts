// A savepoint is a SQLite file whatever the store. This turns a snapshot into one, and one into a snapshot.
import { randomUUID } from 'node:crypto';
import { hashText } from '../../base/key.ts';
import type { Snapshot, SnapshotPage, SnapshotRows } from '../../contracts/snapshot.ts';
import { connect, migrate, type Connection } from './connection.ts';
import { explain } from './errors.ts';
import { connectToNewest } from './open.ts';
import { SqliteReader } from './reader.ts';
import { PartialFile, refuseExisting } from './savepoint.ts';
import { CLOCK_IDS } from './schema.ts';

const PAGE_ROWS = 2000;
const PAGE_CHARACTERS = 2 ** 21;

type Table = keyof SnapshotRows;
type Row = Record<string, unknown>;

const NAME_ID = '(SELECT id FROM names WHERE name = @name)';

/** `json` names the fields that are stored as JSON text. */
const TABLES: Record<Table, { select: string; insert: string; json?: readonly string[] }> = {
  entries: {
    select: `SELECT name, key, subkey, value, shown, window_start AS start, window_end AS "end"
      FROM entries JOIN names ON names.id = name_id`,
    insert: `INSERT INTO entries VALUES (${NAME_ID}, @key, @subkey, @value, @shown, @start, @end)`,
  },
  timers: {
    select: `SELECT name, iif(clock = ${CLOCK_IDS.event}, 'event', 'wall') AS clock, time, phase, key, timers.id, value
      FROM timers JOIN names ON names.id = name_id`,
    insert: `INSERT INTO timers VALUES (${NAME_ID}, iif(@clock = 'event', ${CLOCK_IDS.event}, ${CLOCK_IDS.wall}),
      @time, @phase, @key, @id, @hash, @value)`,
  },
  partitions: {
    select:
      'SELECT source, partition, label, position, rows, active_ms AS activeMs, times, txid FROM partitions',
    insert:
      'INSERT INTO partitions VALUES (@source, @partition, @label, @position, @rows, @activeMs, @times, @txid)',
    json: ['partition', 'times'],
  },
  outbox: {
    select: 'SELECT sink, txid, lineage, rows FROM outbox ORDER BY id',
    insert: 'INSERT INTO outbox VALUES (NULL, @sink, @txid, @lineage, @rows)',
  },
  letters: {
    select: 'SELECT id, txid, reason, origin, cause, operator, row, retry FROM dead_letters ORDER BY id',
    insert: 'INSERT INTO dead_letters VALUES (@id, @txid, @reason, @origin, @cause, @operator, @row, @retry)',
  },
  checkpoints: {
    select: `SELECT txid, time_ms AS timeMs, rows, dead_letters AS deadLetters, watermark, positions
      FROM checkpoints ORDER BY txid`,
    insert: 'INSERT INTO checkpoints VALUES (@txid, @timeMs, @rows, @deadLetters, @watermark, @positions)',
    json: ['positions'],
  },
};

/** Writes a new savepoint, whole or not at all, and gives its txid. */
export async function saveSnapshot(path: string, snapshot: Snapshot): Promise<number> {
  refuseExisting(path);
  const partial = new PartialFile(path);
  let file: Connection | undefined;
  try {
    partial.prepare();
    const into = (file = connect(partial.path, {}, (db) => {
      // The file is synced before it gets its name, and discarded after any failure.
      db.pragma('journal_mode = MEMORY');
      db.pragma('synchronous = OFF');
      migrate(db, path, '');
    }));
    await into.write(() => writeHead(into, snapshot));
    for await (const page of snapshot.pages) await into.write(() => writePage(into, page));
    into.db.close();
    partial.publish();
    return snapshot.head.txid;
  } catch (error) {
    throw explain(error, path);
  } finally {
    file?.db.close();
    partial.discard();
  }
}

function writeHead(file: Connection, { head, names, letterIdMax }: Snapshot): void {
  file
    .sql(
      `UPDATE head SET pipeline = @pipeline, lineage = @lineage, owner = @owner, attempt = @attempt, txid = @txid,
       rows = @rows, progress = @progress, last = @last`,
    )
    .run({ ...head, progress: JSON.stringify(head.progress), last: JSON.stringify(head.last) });
  for (const { name, kind, detail, fields, mark } of names) {
    file
      .sql('INSERT INTO names (name, kind, detail, fields, mark) VALUES (?, ?, ?, ?, ?)')
      .run(name, kind, detail, fields ? JSON.stringify(fields) : null, mark);
  }
  file.sql(`INSERT INTO sqlite_sequence VALUES ('dead_letters', CAST(? AS INTEGER))`).run(letterIdMax);
}

function writePage(file: Connection, { table, rows }: SnapshotPage): void {
  const { insert, json = [] } = TABLES[table];
  for (const given of rows) {
    const row: Row = { ...given };
    for (const field of json) row[field] = JSON.stringify(row[field]);
    if (table === 'timers') row['hash'] = hashText(row['key'] as string);
    file.sql(insert).run(row);
  }
}

/**
 * Reads a savepoint in order to restore it, so the snapshot has a new lineage and no owner. A caller that may try
 * again gives the lineage, by which a store knows a restore that has already happened.
 */
export async function withSavepoint<T>(
  path: string,
  use: (snapshot: Snapshot) => Promise<T>,
  lineage: string = randomUUID(),
): Promise<T> {
  const file = connectToNewest(path, 'savepoint');
  const pages = pagesOf(file);
  try {
    // The file may be the state of a run, so all of it is read in one transaction.
    await file.attempt(() => file.sql('BEGIN').run());
    const reader = new SqliteReader(file);
    const head = { ...(await reader.head()), lineage, owner: '' };
    const catalog = await reader.catalog();
    const rest = await file.attempt(() => ({
      names: catalog.map((entry) => ({
        ...entry,
        ...file.sql<{ mark: string | null }>('SELECT mark FROM names WHERE name = ?').get(entry.name)!,
      })),
      letterIdMax:
        file.sql<{ seq: number }>(`SELECT seq FROM sqlite_sequence WHERE name = 'dead_letters'`).get()?.seq ??
        0,
    }));
    return await use({ head, ...rest, pages });
  } finally {
    await pages.return();
    file.db.close();
  }
}

async function* pagesOf(file: Connection): AsyncGenerator<SnapshotPage, void, void> {
  try {
    for (const [table, { select, json = [] }] of Object.entries(TABLES)) {
      let rows: unknown[] = [];
      let characters = 0;
      for (const row of file.sql<Row>(select).iterate()) {
        for (const value of Object.values(row)) if (typeof value === 'string') characters += value.length;
        for (const field of json) row[field] = JSON.parse(row[field] as string);
        if (rows.push(row) < PAGE_ROWS && characters < PAGE_CHARACTERS) continue;
        yield { table, rows } as SnapshotPage;
        [rows, characters] = [[], 0];
      }
      if (rows.length > 0) yield { table, rows } as SnapshotPage;
    }
  } catch (error) {
    throw explain(error, file.path);
  }
}
