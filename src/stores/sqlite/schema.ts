// The storage format. state/README.md describes it for users.
import type Database from 'better-sqlite3';

/** "LSTR", in the file's header. */
export const APPLICATION_ID = 0x4c535452;

/** Takes a file from one format version to the next. It runs inside a transaction. */
export type Migration = (db: Database.Database) => void;

const FIRST_FORMAT = `
CREATE TABLE head (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  pipeline TEXT,
  lineage TEXT NOT NULL,
  owner TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  txid INTEGER NOT NULL,
  rows INTEGER NOT NULL,
  progress TEXT NOT NULL,
  last TEXT NOT NULL
);
INSERT INTO head VALUES (1, NULL, '', '', 0, 0, 0, '{"watermarks":[],"drain":null,"drained":false}', 'null');
CREATE TABLE names (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  kind TEXT NOT NULL,
  detail TEXT NOT NULL,
  fields TEXT,
  mark TEXT
);
CREATE TABLE entries (
  name_id INTEGER NOT NULL,
  key TEXT NOT NULL,
  subkey TEXT NOT NULL,
  value NUMERIC NOT NULL,
  shown NUMERIC,
  window_start INTEGER,
  window_end INTEGER,
  PRIMARY KEY (name_id, key, subkey)
) WITHOUT ROWID;
CREATE TABLE timers (
  name_id INTEGER NOT NULL,
  clock INTEGER NOT NULL,
  time INTEGER NOT NULL,
  phase INTEGER NOT NULL,
  key TEXT NOT NULL,
  id TEXT NOT NULL,
  hash INTEGER NOT NULL,
  value TEXT,
  PRIMARY KEY (name_id, clock, time, phase, key, id)
) WITHOUT ROWID;
CREATE TABLE partitions (
  source TEXT NOT NULL,
  partition TEXT NOT NULL,
  label TEXT NOT NULL,
  position TEXT,
  rows INTEGER NOT NULL,
  active_ms INTEGER NOT NULL,
  times TEXT NOT NULL,
  txid INTEGER NOT NULL,
  PRIMARY KEY (source, partition)
);
CREATE INDEX partitions_by_txid ON partitions (txid);
CREATE TABLE outbox (
  id INTEGER PRIMARY KEY,
  sink TEXT NOT NULL,
  txid INTEGER NOT NULL,
  lineage TEXT NOT NULL,
  rows TEXT NOT NULL
);
CREATE TABLE dead_letters (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  txid INTEGER NOT NULL,
  reason TEXT NOT NULL,
  origin TEXT NOT NULL,
  cause TEXT NOT NULL,
  operator TEXT NOT NULL,
  row TEXT NOT NULL,
  retry TEXT
);
CREATE TABLE checkpoints (
  txid INTEGER PRIMARY KEY,
  time_ms INTEGER NOT NULL,
  rows INTEGER NOT NULL,
  dead_letters INTEGER NOT NULL,
  watermark INTEGER,
  positions TEXT NOT NULL
);
CREATE VIEW state AS
  SELECT names.name, key, coalesce(shown, value) AS value, window_start, window_end
  FROM entries JOIN names ON names.id = name_id
  WHERE subkey = '' OR shown IS NOT NULL;
`;

/**
 * Entry n takes a file from format n to n + 1, and a new file runs them all. A released entry never changes: a
 * new format appends one, and adds a frozen file of the old format to the tests.
 */
export const MIGRATIONS: readonly Migration[] = [(db) => db.exec(FIRST_FORMAT)];

export const CLOCK_IDS = { event: 0, wall: 1 } as const;
