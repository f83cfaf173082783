// Staging and committing. Each is one statement, unless names change too, and a write set goes from its task straight to the server.
import { randomUUID } from 'node:crypto';
import type { Commit, Fence, WriteSet } from '../../contracts/store.ts';
import type { Database } from '../../io/postgres/database.ts';
import { unreachable } from '../../io/postgres/errors.ts';
import { DURABLY, Parameters } from '../../io/postgres/sql.ts';
import {
  checkpointOf,
  endsAttempt,
  HISTORY_POSITIONS,
  HISTORY_TXIDS,
  lastOf,
  partsAsText,
  positionsOf,
} from '../rules.ts';
import { changeNames } from './names.ts';
import { selectRows, type Rows, type Table } from './rows.ts';

/** Gives the handle. Under a stale fence nothing is stored, since it could never be committed. */
export async function stage(db: Database, s: string, fence: Fence, writes: WriteSet): Promise<string> {
  const {
    entries = [],
    timers = [],
    partitions = [],
    outbox = [],
    letters = [],
    removedLetters = [],
  } = writes;
  const id = randomUUID();
  const parameters = new Parameters();
  const array = <T extends Table>(table: T, rows: readonly Rows[T][]): string =>
    rows.length === 0 ? 'NULL' : `ARRAY(${selectRows(s, table, rows, parameters)})`;
  const entryRows = entries.flatMap(({ name, keys, values, details }) =>
    keys.map((key, i) => ({
      name,
      key,
      subkey: details?.subkeys[i] ?? '',
      value: values[i] ?? null,
      shown: details?.shown[i] ?? null,
      start: details?.starts[i] ?? null,
      end: details?.ends[i] ?? null,
    })),
  );
  const set = timers.flatMap(({ name, clock, set }) => set.map((timer) => ({ ...timer, name, clock })));
  const deleted = timers.flatMap(({ name, clock, deleted }) =>
    deleted.map((timer) => ({ ...timer, name, clock, value: null })),
  );
  const positions = positionsOf(partitions).map((moved) => JSON.stringify(moved));
  await db.query(
    `INSERT INTO ${s}.staged
     SELECT ${parameters.add(id, 'uuid')}, attempt, ${array('entries', entryRows)}, ${array('timers', set)},
       ${array('timers', deleted)}, ${array('partitions', partitions)}, ${array('outbox', partsAsText(outbox))},
       ${array('letters', letters)}, ${parameters.add(removedLetters, 'bigint[]')}, ${parameters.add(positions, 'text[]')}
     FROM ${s}.head
     WHERE owner = ${parameters.add(fence.owner, 'text')} AND attempt = ${parameters.add(fence.attempt, 'bigint')}`,
    parameters.values,
  );
  return id;
}

/**
 * Rows are found one by one through the index. Given a join, the planner can take minutes over a table that was
 * empty when it was last analysed, as `timers` often is.
 */
function deleteEach(table: string, changes: string, key: readonly string[]): string {
  const match = key.map((column) => `old.${column} = change.${column}`).join(' AND ');
  return `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM ${table} old WHERE ${match} LIMIT 1) FROM ${changes}))`;
}

const replace = (...columns: string[]): string =>
  columns.map((name) => `${name} = excluded.${name}`).join(', ');
const ENTRY_KEY = ['name_id', 'key', 'subkey', 'digest'];
const TIMER_KEY = ['name_id', 'clock', 'time', 'phase', 'place', 'digest'];

/** Every change hangs on `won`, the update of the head, which has a row only if the fence holds. */
const commitText = (s: string): string => `
  WITH found AS MATERIALIZED (
    SELECT staged.*, n FROM unnest($1::uuid[]) WITH ORDINALITY handles (id, n) JOIN ${s}.staged USING (id)
  ), tally AS (
    SELECT count(*) = cardinality($1::uuid[]) AS whole, coalesce(sum(cardinality(letters)), 0) AS letters FROM found
  ), won AS (
    UPDATE ${s}.head SET txid = $4, rows = rows + $5, progress = $6, last = $7, letter_id_max = letter_id_max + letters
    FROM tally WHERE whole AND owner = $2 AND attempt = $3 AND txid = $4::bigint - 1
    RETURNING txid, lineage, tally.letters AS letter_count, letter_id_max - tally.letters AS letter_id
  ), sets AS MATERIALIZED (
    SELECT * FROM found, won
  ), removed_entries AS (
    ${deleteEach(`${s}.entries`, 'sets, unnest(entries) change WHERE change.value IS NULL', ENTRY_KEY)}
  ), entries AS (
    INSERT INTO ${s}.entries SELECT change.* FROM sets, unnest(entries) change WHERE change.value IS NOT NULL
    ON CONFLICT (${ENTRY_KEY}) DO UPDATE SET ${replace('value', 'shown', 'window_start', 'window_end')}
  ), removed_timers AS (
    ${deleteEach(`${s}.timers`, 'sets, unnest(removed_timers) change', TIMER_KEY)}
  ), timers AS (
    INSERT INTO ${s}.timers SELECT change.* FROM sets, unnest(timers) change
    ON CONFLICT (${TIMER_KEY}) DO UPDATE SET ${replace('value')}
  ), partitions AS (
    INSERT INTO ${s}.partitions
    SELECT digest, source, partition, label, position, rows, active_ms, times, sets.txid
    FROM sets, unnest(partitions) change
    ON CONFLICT (digest) DO UPDATE SET ${replace('label', 'position', 'rows', 'active_ms', 'times', 'txid')}
  ), outbox AS (
    INSERT INTO ${s}.outbox SELECT sink, sets.txid, n << 32 | ordinality, sets.lineage, rows
    FROM sets, unnest(outbox) WITH ORDINALITY change
  ), removed_letters AS (
    DELETE FROM ${s}.dead_letters WHERE id = ANY (ARRAY(SELECT unnest(removed_letters) FROM sets))
  ), letters AS (
    INSERT INTO ${s}.dead_letters
    SELECT letter_id + row_number() OVER (ORDER BY n, ordinality), sets.txid, reason, origin, cause, operator, "row", retry
    FROM sets, unnest(letters) WITH ORDINALITY change
  ), history AS (
    INSERT INTO ${s}.checkpoints
    SELECT txid, $8, $5, letter_count, $9, '[' || array_to_string(ARRAY(
      SELECT position FROM sets, unnest(positions) WITH ORDINALITY moved (position, i)
      ORDER BY n, i LIMIT ${HISTORY_POSITIONS}), ',') || ']'
    FROM won
  ), forgotten AS (
    DELETE FROM ${s}.checkpoints WHERE txid <= (SELECT txid - ${HISTORY_TXIDS} FROM won)
  ), unstaged AS (
    DELETE FROM ${s}.staged WHERE (id = ANY ($1::uuid[]) OR attempt < $3) AND EXISTS (SELECT FROM won)
  )
  SELECT EXISTS (SELECT FROM won) AS won, NOT whole AND owner = $2 AND attempt = $3 AND txid = $4::bigint - 1 AS lost,
    ${DURABLY}
  FROM ${s}.head, tally`;

export function commit(db: Database, s: string, batch: Commit): Promise<'committed' | 'fenced'> {
  const { owner, attempt, txid, alters } = batch;
  if (!alters) return commitWrites(db, db.where, s, batch);
  return db.transaction(async (session) => {
    const current = await session.query(
      `SELECT FROM ${s}.head WHERE owner = $1 AND attempt = $2 AND txid = $3 FOR UPDATE`,
      [owner, attempt, txid - 1],
    );
    if (current.length === 0) return 'fenced';
    await changeNames(session, s, alters, true);
    const result = await commitWrites(session, db.where, s, batch);
    if (endsAttempt(batch)) await session.query(`UPDATE ${s}.head SET attempt = attempt + 1`);
    return result;
  });
}

async function commitWrites(
  db: Pick<Database, 'query'>,
  where: string,
  s: string,
  batch: Commit,
): Promise<'committed' | 'fenced'> {
  const { handles, owner, attempt, txid, timeMs, rows, progress } = batch;
  const { watermark } = checkpointOf(batch, []);
  const [result] = await db.query<{ won: boolean; lost: boolean }>(commitText(s), [
    ...[handles, owner, attempt, txid, rows],
    ...[JSON.stringify(progress), JSON.stringify(lastOf(batch)), timeMs, watermark],
  ]);
  // The staging table is not logged, so a crash of the server or a failover empties it.
  if (result!.lost) throw unreachable(where, 'it restarted or failed over in the middle of a batch');
  return result!.won ? 'committed' : 'fenced';
}
