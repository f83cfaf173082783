// A whole checkpoint, out of a schema and into one.
import type { Snapshot, SnapshotPage } from '../../contracts/snapshot.ts';
import type { Session } from '../../io/postgres/session.ts';
import { Parameters } from '../../io/postgres/sql.ts';
import { stateExists } from '../rules.ts';
import { HEAD, parseHead, type HeadRow } from '../sql-rows.ts';
import { pagesOf } from './cursor.ts';
import { showJoinRows } from './join-view.ts';
import { LAYOUTS, parseName, parseRows, selectRows, shapeOf, type NameRow, type Table } from './rows.ts';

/** The session's transaction must see one moment, and stay open until the pages are read. */
export async function readSnapshot(session: Session, s: string): Promise<Snapshot> {
  const [head] = await session.query<HeadRow & { id: number }>(
    `SELECT ${HEAD}, letter_id_max AS id FROM ${s}.head`,
  );
  const names = await session.query<NameRow>(`SELECT * FROM ${s}.names ORDER BY id`);
  async function* pages(): AsyncIterable<SnapshotPage> {
    for (const kind of Object.keys(LAYOUTS) as Table[]) {
      const { table, select, named } = LAYOUTS[kind];
      const text = `SELECT ${select} FROM ${s}.${table} ${named ? `JOIN ${s}.names ON names.id = name_id` : ''}
        ${kind === 'outbox' ? 'ORDER BY sink, txid, part' : ''}`;
      for await (const rows of pagesOf<Record<string, unknown>>(session, text)) {
        yield { table: kind, rows: parseRows(kind, rows) } as SnapshotPage;
      }
    }
  }
  return {
    head: parseHead(head!),
    names: names.map((row) => ({ ...parseName(row), mark: row.mark })),
    letterIdMax: head!.id,
    pages: pages(),
  };
}

/** Runs inside the session's transaction. */
export async function writeSnapshot(
  session: Session,
  s: string,
  { head, names, letterIdMax, pages }: Snapshot,
  { where, overwrite }: { where: string; overwrite: boolean },
): Promise<void> {
  const [now] = await session.query<HeadRow>(`SELECT ${HEAD} FROM ${s}.head FOR UPDATE`);
  if (now!.lineage === head.lineage) return;
  if (now!.txid > 0 && !overwrite) throw stateExists(where, now!.txid);
  // Not TRUNCATE, under which a reader that is under way would see empty tables.
  const tables = ['staged', 'names', ...Object.values(LAYOUTS).map(({ table }) => table)];
  for (const table of tables) await session.query(`DELETE FROM ${s}.${table}`);
  await session.query(
    `UPDATE ${s}.head SET pipeline = $1, lineage = $2, owner = '', attempt = greatest(attempt, $3) + 1, txid = $4,
       rows = $5, letter_id_max = $6, progress = $7, last = $8`,
    [
      ...[head.pipeline, head.lineage, head.attempt, head.txid, head.rows, letterIdMax],
      ...[JSON.stringify(head.progress), JSON.stringify(head.last)],
    ],
  );
  for (const entry of names) {
    const values = [entry.name, entry.kind, shapeOf(entry), entry.mark];
    await session.query(`INSERT INTO ${s}.names (name, kind, shape, mark) VALUES ($1, $2, $3, $4)`, values);
  }
  await showJoinRows(session, s, names);
  let part = 0;
  for await (const page of pages) {
    const parameters = new Parameters();
    const rows = page.table === 'outbox' ? page.rows.map((row) => ({ ...row, part: part++ })) : page.rows;
    const select = selectRows(s, page.table, rows, parameters);
    await session.query(
      `INSERT INTO ${s}.${LAYOUTS[page.table].table} SELECT (one).* FROM (${select}) page`,
      parameters.values,
    );
  }
}
