// Renaming, emptying and declaring names, in a transaction that has locked the head.
import type { Declared, NameChanges } from '../../contracts/store.ts';
import type { Session } from '../../io/postgres/session.ts';
import { keepsRetry, retryRoots } from '../rules.ts';
import { showJoinRows } from './join-view.ts';
import { partitionDigest, shapeOf } from './rows.ts';

/** With `keepsIds`, a name that is reset and declared again keeps the id by which its writes were staged. */
export async function changeNames(
  session: Session,
  s: string,
  change: NameChanges,
  keepsIds = false,
): Promise<void> {
  const { declare, reset } = change;
  for (const [from, to] of change.rename ?? []) await rename(session, s, from, to);
  const id = `(SELECT id FROM ${s}.names WHERE name = $1)`;
  let rewound = false;
  for (const name of reset) {
    const stays = keepsIds && declare.some((entry) => entry.name === name);
    const partitions = await session.query(
      `WITH entries AS (DELETE FROM ${s}.entries WHERE name_id = ${id}),
         timers AS (DELETE FROM ${s}.timers WHERE name_id = ${id}),
         names AS (${stays ? `UPDATE ${s}.names SET mark = NULL` : `DELETE FROM ${s}.names`} WHERE name = $1)
       DELETE FROM ${s}.partitions WHERE source = $1 RETURNING 1`,
      [name],
    );
    rewound ||= partitions.length > 0;
  }
  if (rewound) await endRetries(session, s, change);
  for (const entry of declare) {
    await session.query(
      `WITH known AS (UPDATE ${s}.names SET kind = $2, shape = $3 WHERE name = $1 RETURNING 1)
       INSERT INTO ${s}.names (name, kind, shape) SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT FROM known)`,
      [entry.name, entry.kind, shapeOf(entry)],
    );
  }
  await showJoinRows(session, s, declare);
}

async function rename(session: Session, s: string, from: string, to: string): Promise<void> {
  const partitions = await session.query<{ digest: string; partition: string }>(
    `SELECT digest, partition FROM ${s}.partitions WHERE source = $1`,
    [from],
  );
  await session.query(
    `WITH names AS (UPDATE ${s}.names SET name = $2 WHERE name = $1),
       outbox AS (UPDATE ${s}.outbox SET sink = $2 WHERE sink = $1)
     UPDATE ${s}.partitions SET source = $2, digest = later
     FROM unnest($3::text[], $4::text[]) digests (earlier, later) WHERE digest = earlier`,
    [
      from,
      to,
      partitions.map(({ digest }) => digest),
      partitions.map(({ partition }) => partitionDigest({ source: to, partition: JSON.parse(partition) })),
    ],
  );
}

/** There may be millions of letters, but only as many operators as the programs had steps. */
async function endRetries(session: Session, s: string, change: NameChanges): Promise<void> {
  const named = await session.query<Declared>(`SELECT name, kind FROM ${s}.names`);
  const roots = retryRoots(
    change,
    named.filter(({ name }) => !change.reset.includes(name)),
  );
  const rows = await session.query<{ json: string }>(
    `SELECT DISTINCT operator AS json FROM ${s}.dead_letters`,
  );
  const ended = rows.map(({ json }) => json).filter((json) => !keepsRetry(JSON.parse(json), roots));
  await session.query(`UPDATE ${s}.dead_letters SET retry = NULL WHERE operator = ANY ($1)`, [ended]);
}
