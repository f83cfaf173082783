// The ways into state on PostgreSQL: to read it, to run on it, and to restore it.
import { refuse } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import type { StoreServer } from '../../contracts/snapshot.ts';
import { Database } from '../../io/postgres/database.ts';
import type { Session } from '../../io/postgres/session.ts';
import { lockName, quoteName } from '../../io/postgres/sql.ts';
import { parametersOf } from '../../io/postgres/url.ts';
import { newerFormat, noState } from '../rules.ts';
import { postgresHeartbeat } from './heartbeat.ts';
import { PostgresReader } from './reader.ts';
import { MIGRATIONS } from './schema.ts';
import { writeSnapshot } from './snapshot.ts';
import { PostgresStore } from './store.ts';

interface Place {
  readonly db: Database;
  readonly namespace: string;
  /** The namespace, quoted as a schema's name. */
  readonly s: string;
}

export const postgresServer: StoreServer = {
  read: (url) =>
    enter(url, undefined, async (place) => {
      const version = await formatOf(place.db, place);
      if (!version) throw noState(place.db.where);
      return new PostgresReader(place.db, place.s);
    }),

  open: (url, notice) =>
    enter(url, notice, async (place) => {
      const { db, s } = place;
      if ((await formatOf(db, place)) !== MIGRATIONS.length) {
        await db.transaction((session) => migrate(session, place));
      }
      return Object.assign(new PostgresStore(db, s), {
        heartbeat: postgresHeartbeat(db, place.namespace, s),
      });
    }),

  heartbeat(url) {
    const { db, namespace, s } = placeOf(url);
    return { ...postgresHeartbeat(db, namespace, s), close: () => db.close() };
  },

  restore: (url, snapshot, overwrite) =>
    enter(url, undefined, async (place) => {
      const { db, s } = place;
      await db.transaction(async (session) => {
        await migrate(session, place);
        await writeSnapshot(session, s, snapshot, { where: db.where, overwrite });
      });
      db.close();
    }),
};

function placeOf(url: string): Place {
  const namespace = parametersOf(url).get('namespace') ?? 'leister';
  return { namespace, s: quoteName(namespace, 'a namespace'), db: new Database(url) };
}

/** Connects, and disconnects again if `use` throws. */
async function enter<T>(
  url: string,
  notice: Notice | undefined,
  use: (place: Place) => Promise<T>,
): Promise<T> {
  const place = placeOf(url);
  const { db } = place;
  try {
    const { encoding } = await db.check(notice);
    if (encoding !== 'UTF8') {
      refuse(
        'STATE_ACCESS',
        `The database at ${db.where} has the encoding ${encoding}, which cannot hold every key. ` +
          `Use one made with: CREATE DATABASE name TEMPLATE template0 ENCODING 'UTF8'`,
      );
    }
    return await use(place);
  } catch (error) {
    db.close();
    throw error;
  }
}

/** The format version: 0 for an empty schema, and `undefined` for none. */
async function formatOf(
  on: Pick<Session, 'query'>,
  { db, namespace, s }: Place,
): Promise<number | undefined> {
  const [schema] = await on.query<{ tables: number; ours: number }>(
    `SELECT count(relname) AS tables, count(*) FILTER (WHERE relname = 'leister_format') AS ours
     FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid WHERE nspname = $1 GROUP BY nspname`,
    [namespace],
  );
  if (!schema?.tables) return schema?.tables;
  if (!schema.ours) {
    refuse(
      'STATE_FOREIGN',
      `The schema ${s} at ${db.where} holds another program's tables. It was left as it is. ` +
        'Name a new schema with ?namespace=NAME in the URL.',
    );
  }
  const { version } = (await on.query<{ version: number }>(`SELECT version FROM ${s}.leister_format`))[0]!;
  if (version > MIGRATIONS.length) throw newerFormat(db.where, version, MIGRATIONS.length);
  return version;
}

/** Brings the schema to the newest format, inside the session's transaction. Many processes may try at once. */
async function migrate(session: Session, place: Place): Promise<void> {
  const { namespace, s } = place;
  await session.query(lockName(namespace));
  const version = await formatOf(session, place);
  // Only if it is missing: a user may own a schema without the right to make one.
  if (version === undefined) await session.query(`CREATE SCHEMA ${s}`);
  for (const migration of MIGRATIONS.slice(version)) await session.query(migration(s));
  await session.query(`UPDATE ${s}.leister_format SET version = $1`, [MIGRATIONS.length]);
}
