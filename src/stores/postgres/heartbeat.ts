// The heartbeat has a table outside the numbered formats, so that a release which knows none can still use the state.
import type { Beat, Heartbeat, LastBeat } from '../../contracts/heartbeat.ts';
import type { Database } from '../../io/postgres/database.ts';
import { lockName } from '../../io/postgres/sql.ts';

export function postgresHeartbeat(db: Database, namespace: string, s: string): Heartbeat {
  let exists = false;
  async function query<Row>(text: string, values?: readonly unknown[]): Promise<Row[]> {
    if (!exists) await create(db, namespace, s);
    exists = true;
    return db.query<Row>(text, values);
  }
  return {
    async read() {
      const [last] = await query<LastBeat>(
        `SELECT owner, coalesce(holder, '') AS holder, coalesce(count, 0) AS count, coalesce(timeout_ms, 0) AS "timeoutMs",
           coalesce(extract(epoch FROM clock_timestamp() - time) * 1000, 0) AS "ageMs"
         FROM ${s}.head LEFT JOIN ${s}.heartbeat USING (id)`,
      );
      return last!;
    },
    async write({ holder, timeoutMs }: Beat, expected) {
      // It waits for no disk and no replica: a beat that is lost in a crash is made again.
      const written = await query(
        `INSERT INTO ${s}.heartbeat AS old VALUES (1, $1, 1, $2, clock_timestamp())
         ON CONFLICT (id) DO UPDATE SET holder = $1, count = old.count + 1, timeout_ms = $2, time = excluded.time
         WHERE old.holder = coalesce($3, old.holder) AND old.count = coalesce($4, old.count)
         RETURNING set_config('synchronous_commit', 'off', true)`,
        [holder, timeoutMs, expected.holder, expected.count],
      );
      return written.length > 0;
    },
  };
}

async function create(db: Database, namespace: string, s: string): Promise<void> {
  // Asked first, since a user may have the right to write the table and none to make it.
  const found = await db.query('SELECT WHERE to_regclass($1) IS NOT NULL', [`${s}.heartbeat`]);
  if (found.length > 0) return;
  await db.transaction(async (session) => {
    await session.query(lockName(namespace));
    await session.query(`CREATE TABLE IF NOT EXISTS ${s}.heartbeat (
      id integer PRIMARY KEY CHECK (id = 1),
      holder text NOT NULL,
      count bigint NOT NULL,
      timeout_ms bigint NOT NULL,
      time timestamptz NOT NULL
    )`);
  });
}
