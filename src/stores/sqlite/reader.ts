import { Phase, type TimerClock } from '../../contracts/operator.ts';
import type {
  Checkpoint,
  Counts,
  Declared,
  Head,
  LetterPage,
  PartitionRecord,
  QueryOptions,
  StateRow,
  StoredLetter,
  StoredTimer,
  StoreReader,
  TimerPage,
} from '../../contracts/store.ts';
import { pageWithin } from '../read-limits.ts';
import { HEAD, parseHead, type HeadRow } from '../sql-rows.ts';
import type { Connection } from './connection.ts';
import { explain } from './errors.ts';
import { writeSavepoint } from './savepoint.ts';
import { CLOCK_IDS } from './schema.ts';

const PAGE_ROWS = 1000;

/** A row in which the named columns are still JSON text. */
type Raw<T, Json extends keyof T> = Omit<T, Json> & Record<Json, string>;

const SHOWN = `SELECT key, coalesce(shown, value) AS value, window_start AS start, window_end AS "end"
  FROM entries WHERE name_id = (SELECT id FROM names WHERE name = ?) AND (subkey = '' OR shown IS NOT NULL)`;
const TIMERS = `SELECT time, phase, key, id, value FROM timers
  WHERE name_id = (SELECT id FROM names WHERE name = ?) AND clock = ?`;
const IN_ORDER = 'key, window_start, subkey';
const MAGNITUDE = `CASE
  WHEN typeof(coalesce(shown, value)) <> 'text' THEN coalesce(shown, value)
  WHEN coalesce(shown, value) LIKE '{"$bigint":%' THEN CAST(coalesce(shown, value) ->> '$."$bigint"' AS NUMERIC)
  WHEN coalesce(shown, value) = '{"$number":"Infinity"}' THEN 9e999 END`;

export class SqliteReader implements StoreReader {
  protected readonly file: Connection;

  constructor(file: Connection) {
    this.file = file;
  }

  head(): Promise<Head> {
    return this.file.attempt(() => this.readHead());
  }

  protected readHead(): Head {
    return parseHead(this.file.sql<HeadRow>(`SELECT ${HEAD} FROM head`).get()!);
  }

  catalog(): Promise<Declared[]> {
    return this.file.attempt(() =>
      this.file
        .sql<Raw<Declared, 'fields'>>('SELECT name, kind, detail, fields FROM names ORDER BY id')
        .all()
        .map(({ fields, ...rest }) => (fields ? { ...rest, fields: JSON.parse(fields) } : rest)),
    );
  }

  counts(): Promise<Counts> {
    return this.file.read(() => ({
      ...this.file
        .sql<Omit<Counts, 'undelivered'>>(
          'SELECT count(*) AS deadLetters, coalesce(max(id), 0) AS lastLetterId FROM dead_letters',
        )
        .get()!,
      undelivered: this.file
        .sql<Counts['undelivered'][number]>(
          'SELECT sink, count(DISTINCT txid) AS txids FROM outbox GROUP BY sink',
        )
        .all(),
    }));
  }

  partitions(afterTxid = 0): Promise<PartitionRecord[]> {
    return this.file.attempt(() =>
      this.file
        .sql<Raw<PartitionRecord, 'times'>>(
          `SELECT source, partition, label, position, rows, active_ms AS activeMs, times
           FROM partitions INDEXED BY partitions_by_txid WHERE txid > ? ORDER BY source, partition`,
        )
        .all(afterTxid)
        .map((row) =>
          Object.assign(row, { partition: JSON.parse(row.partition), times: JSON.parse(row.times) }),
        ),
    );
  }

  async *query(name: string, options: QueryOptions = {}): AsyncIterable<StateRow[]> {
    const { key, top, from = '', limit = -1 } = options;
    const shown = options.keysOnly ? SHOWN.replace('coalesce(shown, value)', '0') : SHOWN;
    const where = `${shown} AND key ${key === undefined ? '>=' : '='} ?`;
    const given = [name, key ?? from];
    try {
      if (top !== undefined) {
        yield this.file
          .sql<StateRow>(`${where} ORDER BY ${MAGNITUDE} DESC NULLS LAST, ${IN_ORDER} LIMIT ?`)
          .all(...given, top);
        return;
      }
      // One statement is one snapshot. Two scans may be open at once, and the second needs one of its own.
      const text = `${where} ORDER BY ${IN_ORDER} LIMIT +?`;
      const kept = this.file.sql<StateRow>(text);
      const statement = kept.busy ? this.file.db.prepare<unknown[], StateRow>(text) : kept;
      const rows = key === undefined ? statement.iterate(...given, limit) : statement.all(...given, limit);
      let page: StateRow[] = [];
      for (const row of rows) {
        if (page.push(row) < PAGE_ROWS) continue;
        yield page;
        page = [];
      }
      if (page.length > 0) yield page;
    } catch (error) {
      throw explain(error, this.file.path);
    }
  }

  openWindows(name: string): Promise<number> {
    const text = `SELECT count(*) AS windows FROM (${SHOWN} AND window_end IS NOT NULL)`;
    return this.file.attempt(() => this.file.sql<{ windows: number }>(text).get(name)!.windows);
  }

  waitingRows(name: string): Promise<number> {
    const text = `SELECT count(*) AS rows FROM timers
      WHERE name_id = (SELECT id FROM names WHERE name = ?) AND clock = ${CLOCK_IDS.event} AND phase = ${Phase.After}`;
    return this.file.attempt(() => this.file.sql<{ rows: number }>(text).get(name)!.rows);
  }

  readTimers(
    name: string,
    clock: TimerClock,
    { after, limit, task, tasks, bytesMax }: TimerPage,
  ): Promise<StoredTimer[]> {
    const cursor = after ? [after.time, after.phase, after.key, after.id] : [-Infinity, 0, '', ''];
    return this.file.attempt(() =>
      pageWithin(
        this.file
          .sql<StoredTimer>(
            `${TIMERS} AND (time, phase, key, id) > (?, ?, ?, ?) AND hash % ? = ? ORDER BY time, phase, key, id LIMIT +?`,
          )
          .iterate(name, CLOCK_IDS[clock], cursor, tasks, task, limit),
        ({ value }) => value,
        bytesMax,
      ),
    );
  }

  lastTimer(name: string, clock: TimerClock): Promise<StoredTimer | undefined> {
    const text = `${TIMERS} AND phase < ${Phase.Cleanup} ORDER BY time DESC, phase DESC LIMIT 1`;
    return this.file.attempt(() => this.file.sql<StoredTimer>(text).get(name, CLOCK_IDS[clock]));
  }

  letters({ afterId, limit, bytesMax }: LetterPage): Promise<StoredLetter[]> {
    return this.file.attempt(() =>
      pageWithin(
        this.file
          .sql<StoredLetter>('SELECT * FROM dead_letters WHERE id > ? ORDER BY id LIMIT +?')
          .iterate(afterId, limit),
        ({ row }) => row,
        bytesMax,
      ),
    );
  }

  checkpoints(limit: number): Promise<Checkpoint[]> {
    return this.file.attempt(() =>
      this.file
        .sql<Raw<Checkpoint, 'positions'>>(
          `SELECT txid, time_ms AS timeMs, rows, dead_letters AS deadLetters, watermark, positions
           FROM checkpoints ORDER BY txid DESC LIMIT ?`,
        )
        .all(limit)
        .map((row) => ({ ...row, positions: JSON.parse(row.positions) })),
    );
  }

  async savepoint(path: string): Promise<number> {
    return writeSavepoint(this.file, path);
  }

  close(): Promise<void> {
    return this.file.attempt(() => void this.file.db.close());
  }
}
