import { ALL_TXIDS, type Backlog, type TxidRange } from '../../contracts/notes.ts';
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
  TimerPage,
} from '../../contracts/store.ts';
import type { CommitView, ViewingReader } from '../../contracts/view.ts';
import type { Database } from '../../io/postgres/database.ts';
import type { Session } from '../../io/postgres/session.ts';
import { pageWithin } from '../read-limits.ts';
import { HEAD, parseHead, type HeadRow } from '../sql-rows.ts';
import { saveSnapshot } from '../sqlite/snapshot.ts';
import { pagesOf } from './cursor.ts';
import { octetsOf, pageOf } from './limits.ts';
import {
  fromText,
  indexedKey,
  LAYOUTS,
  parseName,
  parseRows,
  placeOf,
  startOf,
  type NameRow,
} from './rows.ts';
import { readSnapshot } from './snapshot.ts';

const VALUE = 'coalesce(shown, value)';
const LONG_KEYS = `key >= '#' AND key < '$'`;
const IN_ORDER = 'key, start NULLS FIRST, subkey';
const MAGNITUDE = `CASE WHEN value ~ '^[-0-9]' THEN value::numeric
  WHEN value ~ '^[{]"[$](bigint":"-?[0-9]+|number":"Infinity)"[}]$' THEN split_part(value, '"', 4)::numeric END`;

type ShownRow = StateRow & { value: string };
type Queryable = Pick<Database, 'query'>;

export interface Reads extends Pick<Database, 'where' | 'query' | 'reading' | 'snapshot' | 'close'> {
  /** For what a run acts on outside the state, so that a failover must not take it back. Without it, `query` serves. */
  lasting?: Database['query'];
}

const parseShown = (rows: ShownRow[]): StateRow[] =>
  rows.map((row) => ({ ...row, value: fromText(row.value) }));

/** The session goes on after a scan that is left early, so that must not leave its cursor open. */
async function* scan(session: Session, text: string, values: unknown[]): AsyncIterable<StateRow[]> {
  let isLeft = false;
  try {
    for await (const rows of pagesOf<ShownRow>(session, text, values)) {
      isLeft = true;
      yield parseShown(rows);
      isLeft = false;
    }
  } finally {
    if (isLeft) await session.query('CLOSE ALL');
  }
}

export class PostgresReader implements ViewingReader {
  protected readonly db: Reads;
  protected readonly lasting: Queryable;
  /** The schema's name, quoted. */
  protected readonly s: string;
  /** SQL for the id of the name in $1. It is looked up each time, because another process may reset the name. */
  protected readonly nameId: string;

  constructor(db: Reads, schema: string) {
    this.db = db;
    this.lasting = { query: (db.lasting ?? db.query).bind(db) };
    this.s = schema;
    this.nameId = `(SELECT id FROM ${schema}.names WHERE name = $1)`;
  }

  head(): Promise<Head> {
    return this.#head(this.lasting);
  }

  catalog(): Promise<Declared[]> {
    return this.#catalog(this.db);
  }

  async #head(from: Queryable): Promise<Head> {
    return parseHead((await from.query<HeadRow>(`SELECT ${HEAD} FROM ${this.s}.head`))[0]!);
  }

  async #catalog(from: Queryable): Promise<Declared[]> {
    const text = `SELECT name, kind, shape FROM ${this.s}.names ORDER BY id`;
    return (await from.query<NameRow>(text)).map(parseName);
  }

  async counts(): Promise<Counts> {
    const [row] = await this.db.query<Omit<Counts, 'undelivered'> & { undelivered: string }>(
      `SELECT count(*) AS "deadLetters", coalesce(max(id), 0) AS "lastLetterId",
         (SELECT coalesce(json_agg(waiting ORDER BY sink), '[]')
          FROM (SELECT sink, count(DISTINCT txid) AS txids FROM ${this.s}.outbox GROUP BY sink) waiting) AS undelivered
       FROM ${this.s}.dead_letters`,
    );
    return { ...row!, undelivered: JSON.parse(row!.undelivered) };
  }

  async backlog(sink: string, { from, to }: TxidRange = ALL_TXIDS): Promise<Backlog | undefined> {
    const [backlog] = await this.db.query<Backlog>(
      `SELECT count(DISTINCT txid) AS txids, sum(octet_length(rows)) AS bytes, min(txid) AS "firstTxid",
         max(txid) AS "lastTxid"
       FROM ${this.s}.outbox WHERE sink = $1 AND txid BETWEEN $2 AND $3 HAVING count(*) > 0`,
      [sink, from, to],
    );
    return backlog;
  }

  /** Their table is made with the first, perhaps after a reader was granted the others. */
  async notes(): Promise<Map<string, string>> {
    const table = `${this.s}.notes`;
    const readable = await this.db.query(`SELECT WHERE has_table_privilege(to_regclass($1), 'SELECT')`, [
      table,
    ]);
    if (readable.length === 0) return new Map();
    const rows = await this.db.query<{ key: string; text: string }>(`SELECT key, text FROM ${table}`);
    return new Map(rows.map(({ key, text }) => [key, text]));
  }

  async partitions(afterTxid = 0): Promise<PartitionRecord[]> {
    const text = `SELECT source, partition, label, position, rows, active_ms AS "activeMs", times
      FROM ${this.s}.partitions WHERE txid > $1 ORDER BY source, partition`;
    return parseRows('partitions', await this.lasting.query(text, [afterTxid]));
  }

  async *query(name: string, options: QueryOptions = {}): AsyncIterable<StateRow[]> {
    const statement = this.#statement(name, options);
    if (options.key !== undefined || (options.top ?? options.limit) !== undefined) {
      const rows = await this.db.query<ShownRow>(...statement);
      if (rows.length > 0) yield parseShown(rows);
      return;
    }
    const session = await this.db.snapshot();
    try {
      for await (const rows of pagesOf<ShownRow>(session, ...statement)) yield parseShown(rows);
    } finally {
      session.end();
    }
  }

  atOneCommit<T>(use: (view: CommitView) => Promise<T>): Promise<T> {
    const atKeys = `SELECT key, value, start, "end"
      FROM (${this.#select('coalesce(long_key, key)', 'key = ANY ($2::text[])')}) part ORDER BY ${IN_ORDER}`;
    return this.db.reading((session) =>
      use({
        head: () => this.#head(session),
        catalog: () => this.#catalog(session),
        scan: (name, ranges) => scan(session, ...this.#statement(name, { ranges })),
        rowsAt: async (name, keys) => parseShown(await session.query(atKeys, [name, keys.map(indexedKey)])),
      }),
    );
  }

  #statement(name: string, options: QueryOptions): [text: string, values: unknown[]] {
    const { key, top, from = '', limit, keysOnly, ranges } = options;
    const values: unknown[] = [name, top ?? limit];
    const add = (value: string): string => `$${values.push(value)}`;
    // Long keys are apart in the index, which gives the others in order.
    const between = (low: string, high?: string): string[] =>
      Object.entries({ key: 'long_key IS NULL', long_key: LONG_KEYS }).map(([column, where]) => {
        const below = high === undefined ? '' : ` AND ${column} < ${high}`;
        return this.#select(column, `${where} AND ${column} >= ${low}${below}`, keysOnly);
      });
    const parts =
      ranges?.flatMap(([low, high]) => between(add(low), add(high))) ??
      (key === undefined
        ? // A parameter cannot hold NUL, and no key holds that or the next character.
          between(add(from.replaceAll('\0', '\x01')))
        : [this.#select('coalesce(long_key, key)', `key = ${add(indexedKey(key))}`, keysOnly)]);
    const order = `ORDER BY ${top === undefined ? '' : `${MAGNITUDE} DESC NULLS LAST,`} ${IN_ORDER} LIMIT $2`;
    const all = parts.map((part) => `(SELECT * FROM (${part}) part ${order})`).join(' UNION ALL ');
    return [`SELECT key, value, start, "end" FROM (${all}) parts ${order}`, values];
  }

  #select(column: string, where: string, keysOnly = false): string {
    return `SELECT ${column} AS key, ${keysOnly ? `'0'::text` : VALUE} AS value, window_start AS start, window_end AS "end",
      coalesce(long_subkey, subkey) AS subkey FROM ${this.#shown} AND ${where}`;
  }

  get #shown(): string {
    return `${this.s}.entries WHERE name_id = ${this.nameId} AND (subkey = '' OR shown IS NOT NULL)`;
  }

  openWindows(name: string): Promise<number> {
    return this.#count(`${this.#shown} AND window_end IS NOT NULL`, name);
  }

  waitingRows(name: string): Promise<number> {
    const from = `${this.s}.timers WHERE name_id = ${this.nameId} AND clock = 'event' AND phase = ${Phase.After}`;
    return this.#count(from, name);
  }

  async #count(from: string, name: string): Promise<number> {
    return (await this.db.query<{ count: number }>(`SELECT count(*) FROM ${from}`, [name]))[0]!.count;
  }

  async readTimers(
    name: string,
    clock: TimerClock,
    { after, limit, task, tasks, bytesMax }: TimerPage,
  ): Promise<StoredTimer[]> {
    const cursor = after
      ? [after.time, after.phase, startOf(placeOf(after)), after.key, after.id]
      : [-Infinity, 0, '', '', ''];
    const order = 'time, phase, key, id';
    const query = `SELECT ${order}, value FROM (
         SELECT * FROM ${this.s}.timers WHERE name_id = ${this.nameId} AND clock = $2 AND hash % $3 = $4
           AND (time, phase, place) >= ($6, $7, $8) AND (time, phase, key, id) > ($6, $7, $9, $10)
         ORDER BY time, phase, place FETCH FIRST ($5::bigint) ROWS WITH TIES
       ) tied ORDER BY ${order} LIMIT $5`;
    const timers = await this.db.query<StoredTimer>(pageOf(query, `${order}, value`, 'value', order, '$11'), [
      name,
      clock,
      tasks,
      task,
      limit,
      ...cursor,
      octetsOf(bytesMax),
    ]);
    return pageWithin(timers, ({ value }) => value, bytesMax);
  }

  async lastTimer(name: string, clock: TimerClock): Promise<StoredTimer | undefined> {
    const [timer] = await this.db.query<StoredTimer>(
      `SELECT time, phase, key, id, value FROM ${this.s}.timers
       WHERE name_id = ${this.nameId} AND clock = $2 AND phase < ${Phase.Cleanup}
       ORDER BY time DESC, phase DESC, place DESC LIMIT 1`,
      [name, clock],
    );
    return timer;
  }

  async letters({ afterId, limit, bytesMax }: LetterPage): Promise<StoredLetter[]> {
    const query = `SELECT * FROM ${this.s}.dead_letters WHERE id > $1 ORDER BY id LIMIT $2`;
    const text = pageOf(query, LAYOUTS.letters.select, '"row"', 'id', '$3');
    const letters = parseRows('letters', await this.db.query(text, [afterId, limit, octetsOf(bytesMax)]));
    return pageWithin(letters, ({ row }) => row, bytesMax);
  }

  async checkpoints(limit: number): Promise<Checkpoint[]> {
    const text = `SELECT ${LAYOUTS.checkpoints.select} FROM ${this.s}.checkpoints ORDER BY txid DESC LIMIT $1`;
    return parseRows('checkpoints', await this.db.query(text, [limit]));
  }

  async savepoint(path: string): Promise<number> {
    const session = await this.db.snapshot();
    try {
      return await saveSnapshot(path, await readSnapshot(session, this.s));
    } finally {
      session.end();
    }
  }

  async sinkMark(sink: string): Promise<string | undefined> {
    const text = `SELECT mark FROM ${this.s}.names WHERE name = $1`;
    return (await this.lasting.query<{ mark: string | null }>(text, [sink]))[0]?.mark ?? undefined;
  }

  async close(): Promise<void> {
    this.db.close();
  }
}
