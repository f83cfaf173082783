// The server's settings, its identity and its slots.
import { unreachable } from '../../../io/postgres/errors.ts';
import { isPlace, parseLsn, type Place, type Position } from './position.ts';
import type { Sql, Subject } from './subject.ts';
import type { Wire } from './wire.ts';

export interface Server {
  readonly id: string;
  /** The major version. */
  readonly version: number;
}

export interface Slot {
  readonly name: string;
  /** Whether it is a slot of `pgoutput` in this database. */
  readonly fits: boolean;
  readonly pid: number | null;
  readonly lost: boolean;
  readonly confirmed: string | null;
}

/** Connects the wire, which proves the right to replicate, and refuses a server that the position is not from. */
export async function identify(sql: Sql, wire: Wire, subject: Subject, position?: Position): Promise<Server> {
  const [settings] = await sql.query<{ level: string; senders: number; standby: boolean; version: number }>(
    `SELECT current_setting('wal_level') AS level, current_setting('max_wal_senders')::int AS senders,
       pg_is_in_recovery() AS standby, current_setting('server_version_num')::int / 10000 AS version`,
  );
  const { level, senders, standby, version } = settings!;
  if (standby) throw unreachable(subject.where, 'it is a standby, and changes are read from the primary');
  const restart = 'and then restart the server.';
  if (level !== 'logical') {
    subject.refuse(`its wal_level is "${level}". Run ALTER SYSTEM SET wal_level = logical, ${restart}`);
  }
  if (senders === 0)
    subject.refuse(`its max_wal_senders is 0. Run ALTER SYSTEM SET max_wal_senders = 10, ${restart}`);
  await wire.connect();
  const [system] = await wire.query<{ systemid: string; timeline: string; xlogpos: string }>(
    'IDENTIFY_SYSTEM',
  );
  const id = `${system!.systemid}/${system!.timeline}`;
  if (
    position &&
    isPlace(position) &&
    (position.server !== id || parseLsn(position.lsn) > parseLsn(system!.xlogpos))
  ) {
    subject.lose(
      'the state has read another server, or this one before a failover or a restore. Check the URL. ' +
        `The server that was read may still have the slot "${position.slot}".`,
    );
  }
  return { id, version };
}

export function listSlots(sql: Sql): Promise<Slot[]> {
  return sql.query<Slot>(
    `SELECT slot_name AS name, coalesce(plugin = 'pgoutput' AND database = current_database(), false) AS fits,
       active_pid AS pid, coalesce(wal_status = 'lost', false) AS lost, confirmed_flush_lsn AS confirmed
     FROM pg_replication_slots ORDER BY 1`,
  );
}

/**
 * The server would start at the slot's own place without a word, if that is later than the one asked for.
 *
 * A run that is reading moves the slot on while the state's position is being fetched. So `seen` keeps where each
 * slot was at the last call, and a position that was fetched since is held against that.
 */
export async function checkSlot(
  sql: Sql,
  subject: Subject,
  place: Place,
  seen?: Map<string, string | null>,
): Promise<void> {
  const slot = (await listSlots(sql)).find(({ name }) => name === place.slot);
  const what = `the slot "${place.slot}"`;
  if (!slot) subject.lose(`${what} has been dropped, and the changes after ${place.lsn} with it.`);
  if (!slot.fits) subject.lose(`${what} belongs to another database or program. Check the URL.`);
  if (slot.lost) {
    subject.lose(
      `the server has invalidated ${what} and removed changes that were not read. ` +
        'It does so when a slot falls behind by max_slot_wal_keep_size.',
      place,
    );
  }
  const confirmed = (slot.pid !== null && seen?.get(slot.name)) || slot.confirmed;
  seen?.set(slot.name, slot.confirmed);
  if (confirmed === null || parseLsn(confirmed) > parseLsn(place.lsn)) {
    subject.lose(
      `${what} is at ${slot.confirmed ?? 'its start'}, ahead of the state at ${place.lsn}, and the changes between ` +
        'are gone. The state is an older copy, or another reader has moved the slot or made it anew. ' +
        'If there is a newer state, go on with that and leave the slot alone.',
      place,
    );
  }
}

/** A place that is past every commit so far, and that the stream is sure to reach. */
export async function presentEnd(sql: Sql): Promise<bigint> {
  // The server streams only what is on its disk. Taking an xid makes a commit, for which it soon writes the rest.
  const [end] = await sql.query<{ lsn: string }>(
    `SELECT lsn, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN pg_current_xact_id() END
     FROM pg_current_wal_insert_lsn() AS lsn`,
  );
  return parseLsn(end!.lsn);
}
