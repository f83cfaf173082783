import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type {
  Alteration,
  Commit,
  DeliveryPage,
  Fence,
  Handle,
  Head,
  LetterFilter,
  OutboxEntry,
  RangeRequest,
  SinkChange,
  Store,
  Stored,
  WriteSet,
} from '../../contracts/store.ts';
import type { Database } from '../../io/postgres/database.ts';
import { DURABLY } from '../../io/postgres/sql.ts';
import { entriesWithin, rangesWithin } from '../read-limits.ts';
import { deliveryOf, progressAfter, type OutboxRow } from '../rules.ts';
import { HEAD, parseHead, type HeadRow } from '../sql-rows.ts';
import { commit, stage } from './commit.ts';
import { allOrNone, octetsOf } from './limits.ts';
import { changeNames } from './names.ts';
import { PrimaryReads } from './primary.ts';
import { PostgresReader } from './reader.ts';
import { fromText, indexedKey, restOf, startOf } from './rows.ts';

/** The row of `head` is the one lock: whatever needs an owner takes it first. */
export class PostgresStore extends PostgresReader implements Store {
  readonly #writes: Database;
  /** The newest commit that this process has seen. */
  #seen: Pick<Head, 'lineage' | 'txid'> | undefined;

  constructor(db: Database, schema: string) {
    super(new PrimaryReads(db, schema), schema);
    this.#writes = db;
  }

  alter(change: Alteration): Promise<boolean> {
    const { s } = this;
    return this.#writes.transaction(async (session) => {
      const [head] = await session.query<HeadRow>(`SELECT ${HEAD} FROM ${s}.head FOR UPDATE`);
      const progress = progressAfter(change, parseHead(head!));
      if (!progress) return false;
      await changeNames(session, s, change);
      await session.query(
        `UPDATE ${s}.head SET pipeline = $1, owner = '', attempt = attempt + 1, progress = $2`,
        [change.pipeline, JSON.stringify(progress)],
      );
      return true;
    });
  }

  override head(): Promise<Head> {
    return this.#watched(() => super.head());
  }

  /** It waits for a commit that is under way, so a commit whose reply was lost is either seen or fenced. */
  recover(owner: string, claim: boolean): Promise<Head | undefined> {
    return this.#watched(async () => {
      const [row] = await this.#writes.query<HeadRow>(
        `WITH raised AS (
           UPDATE ${this.s}.head SET owner = $1, attempt = attempt + 1 WHERE $2 OR owner = $1 RETURNING ${HEAD}
         ), abandoned AS (DELETE FROM ${this.s}.staged WHERE attempt < (SELECT attempt FROM raised))
         SELECT *, ${DURABLY} FROM raised`,
        [owner, claim],
      );
      return row && parseHead(row);
    });
  }

  /** After a failover to a standby that lagged, txids that sinks have taken would be given to other rows. */
  async #watched<H extends Head | undefined>(read: () => Promise<H>): Promise<H> {
    const before = this.#seen;
    const head = await read();
    if (head && head.lineage === before?.lineage && head.txid < before.txid) {
      refuse(
        'STATE_LOST',
        `PostgreSQL at ${this.db.where} has lost commits: it was at txid ${before.txid}, and is now at ${head.txid}. ` +
          'A sink may hold rows of the lost txids, and would skip new ones that get their numbers. Check the sinks, ' +
          `then take a savepoint and resume with ${option({ from: 'SAVEPOINT', overwrite: true })}, which starts a new lineage.`,
      );
    }
    this.#seen = head ?? this.#seen;
    return head;
  }

  async isEmpty(name: string): Promise<boolean> {
    const text = `SELECT 1 FROM ${this.s}.entries WHERE name_id = ${this.nameId} ORDER BY key LIMIT 1`;
    return (await this.db.query(text, [name])).length === 0;
  }

  async readEntries(
    name: string,
    keys: readonly string[],
    subkeys: readonly string[],
    bytesMax: number = Infinity,
  ): Promise<(Stored | null)[] | undefined> {
    const rows = await this.db.query<{ n: number; value: string }>(
      allOrNone(
        `SELECT n, value
       FROM unnest((SELECT $2::text[]), (SELECT $3::text[]), (SELECT $4::text[])) WITH ORDINALITY wanted (k, s, d, n),
         LATERAL (SELECT value FROM ${this.s}.entries
           WHERE name_id = ${this.nameId} AND key = k AND subkey = s AND digest = d LIMIT 1) one`,
        '$5',
      ),
      [name, keys.map(indexedKey), subkeys.map(startOf), subkeys.map(restOf), octetsOf(bytesMax)],
    );
    if (rows[0]?.n === null) return undefined;
    const values = new Array<Stored | null>(keys.length).fill(null);
    for (const { n, value } of rows) values[n - 1] = fromText(value);
    return entriesWithin(values, bytesMax);
  }

  /** The index orders long subkeys by their start alone, so ties are fetched too, and then sorted. */
  async readRanges(
    name: string,
    ranges: readonly RangeRequest[],
    bytesMax: number = Infinity,
  ): Promise<[string, Stored][][] | undefined> {
    const query = `SELECT n, whole, value
       FROM unnest((SELECT $2::text[]), (SELECT $3::text[]), (SELECT $4::text[]), (SELECT $5::text[]),
           (SELECT $6::text[]), (SELECT $7::bigint[])) WITH ORDINALITY wanted (k, low, high, low_start, high_start, most, n),
         LATERAL (SELECT * FROM (SELECT coalesce(long_subkey, subkey) AS whole, value FROM ${this.s}.entries
           WHERE name_id = ${this.nameId} AND key = k AND subkey BETWEEN low_start AND high_start
             AND coalesce(long_subkey, subkey) >= low AND coalesce(long_subkey, subkey) < high
           ORDER BY subkey FETCH FIRST (most) ROWS WITH TIES) tied ORDER BY whole LIMIT most) one`;
    const rows = await this.db.query<{ n: number; whole: string; value: string }>(
      `${allOrNone(query, '$8')} ORDER BY n, whole`,
      [
        name,
        ranges.map(({ key }) => indexedKey(key)),
        ranges.map(({ from }) => from),
        ranges.map(({ to }) => to),
        ranges.map(({ from }) => startOf(from)),
        ranges.map(({ to }) => startOf(to)),
        ranges.map(({ limit }) => Math.min(limit, Number.MAX_SAFE_INTEGER)),
        octetsOf(bytesMax),
      ],
    );
    if (rows[0]?.n === null) return undefined;
    const found = ranges.map((): [string, Stored][] => []);
    for (const { n, whole, value } of rows) found[n - 1]!.push([whole, fromText(value)]);
    return rangesWithin(found, bytesMax);
  }

  stage(fence: Fence, writes: WriteSet): Promise<Handle> {
    return stage(this.#writes, this.s, fence, writes);
  }

  commit(batch: Commit): Promise<'committed' | 'fenced'> {
    return commit(this.#writes, this.s, batch);
  }

  /** It walks the index a part at a time, so that a page costs the same however many follow. */
  async nextDelivery(
    sink: string,
    { bytesMax, from }: DeliveryPage = { bytesMax: Infinity },
  ): Promise<OutboxEntry | undefined> {
    const outbox = `${this.s}.outbox`;
    const nextPart = `(SELECT min(part) FROM ${outbox} later WHERE sink = $1 AND txid = one.txid AND part > one.part)`;
    const parts = await this.lasting.query<OutboxRow & { next: number | null }>(
      `WITH RECURSIVE page AS (
         (SELECT txid, part, lineage, rows, octet_length(rows)::bigint AS bytes, ${nextPart} AS next FROM ${outbox} one
          WHERE sink = $1 AND txid = coalesce($2, (SELECT min(txid) FROM ${outbox} WHERE sink = $1)) AND part >= $3
          ORDER BY part LIMIT 1)
         UNION ALL
         SELECT one.txid, one.part, one.lineage, one.rows, bytes + octet_length(one.rows), ${nextPart}
         FROM page, LATERAL (SELECT * FROM ${outbox} WHERE sink = $1 AND txid = page.txid AND part = page.next LIMIT 1) one
         WHERE bytes < $4
       ) SELECT txid, lineage, rows, next FROM page ORDER BY part`,
      [sink, from?.txid, from?.part ?? 0, Math.min(Math.ceil(bytesMax), Number.MAX_SAFE_INTEGER)],
    );
    return deliveryOf(parts, parts.at(-1)?.next ?? undefined);
  }

  async updateSink(owner: string, sink: string, { delivered, mark }: SinkChange): Promise<boolean> {
    // If another task has delivered this txid already, its mark may be a later one.
    const owned = await this.#writes.query(
      `WITH owned AS (SELECT FROM ${this.s}.head WHERE owner = $1 FOR SHARE),
         taken AS (
           DELETE FROM ${this.s}.outbox WHERE sink = $2 AND txid = $3 AND EXISTS (SELECT FROM owned) RETURNING 1
         ), marked AS (
           UPDATE ${this.s}.names SET mark = $4 WHERE name = $2 AND $4::text IS NOT NULL AND EXISTS (SELECT FROM owned)
             AND ($3::bigint IS NULL OR EXISTS (SELECT FROM taken))
         )
       SELECT ${DURABLY} FROM owned`,
      [owner, sink, delivered, mark],
    );
    return owned.length > 0;
  }

  async setNote(key: string, text: string | undefined): Promise<void> {
    const table = `${this.s}.notes`;
    if ((await this.db.query('SELECT WHERE to_regclass($1) IS NULL', [table])).length > 0) {
      if (text === undefined) return;
      await this.#writes.query(
        `CREATE TABLE IF NOT EXISTS ${table} (key text PRIMARY KEY, text text NOT NULL)`,
      );
    }
    const upsert = `INSERT INTO ${table} VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET text = $2`;
    await (text === undefined
      ? this.#writes.query(`DELETE FROM ${table} WHERE key = $1`, [key])
      : this.#writes.query(upsert, [key, text]));
  }

  async purgeLetters({ reason, upToId, ids }: LetterFilter): Promise<number> {
    const [row] = await this.#writes.query<{ count: number }>(
      `WITH purged AS (
         DELETE FROM ${this.s}.dead_letters WHERE reason = coalesce($1, reason) AND id <= coalesce($2, id)
           AND ($3::bigint[] IS NULL OR id = ANY ($3)) RETURNING 1
       ) SELECT count(*), ${DURABLY} FROM purged`,
      [reason, upToId, ids],
    );
    return row!.count;
  }
}
