// The storage format. docs/reference/postgres.md describes it for users.

/**
 * Entry n takes the schema `s` from format n to n + 1, and new state runs them all. A released entry never changes:
 * a new format appends one, and adds a frozen dump of the old format to the tests.
 */
export const MIGRATIONS: readonly ((s: string) => string)[] = [
  (s) => `
CREATE TABLE ${s}.leister_format (version integer PRIMARY KEY);
INSERT INTO ${s}.leister_format VALUES (1);
CREATE TABLE ${s}.head (
  id integer PRIMARY KEY CHECK (id = 1),
  pipeline text,
  lineage text NOT NULL,
  owner text NOT NULL,
  attempt bigint NOT NULL,
  txid bigint NOT NULL,
  rows bigint NOT NULL,
  letter_id_max bigint NOT NULL,
  progress text NOT NULL,
  last text NOT NULL
);
INSERT INTO ${s}.head
  VALUES (1, NULL, gen_random_uuid(), '', 0, 0, 0, 0, '{"watermarks":[],"drain":null,"drained":false}', 'null');
CREATE TABLE ${s}.names (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text COLLATE "C" NOT NULL UNIQUE,
  kind text NOT NULL,
  shape text NOT NULL,
  mark text
);
CREATE TABLE ${s}.entries (
  name_id integer NOT NULL,
  key text COLLATE "C" NOT NULL,
  subkey text COLLATE "C" NOT NULL,
  digest text COLLATE "C" NOT NULL,
  long_key text COLLATE "C",
  long_subkey text COLLATE "C",
  value text NOT NULL,
  shown text,
  window_start numeric,
  window_end numeric,
  PRIMARY KEY (name_id, key, subkey, digest)
) WITH (fillfactor = 70);
CREATE TABLE ${s}.timers (
  name_id integer NOT NULL,
  clock text COLLATE "C" NOT NULL,
  time numeric NOT NULL,
  phase smallint NOT NULL,
  place text COLLATE "C" NOT NULL,
  digest text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  id text COLLATE "C" NOT NULL,
  hash integer NOT NULL,
  value text,
  PRIMARY KEY (name_id, clock, time, phase, place, digest)
);
CREATE TABLE ${s}.partitions (
  digest text COLLATE "C" PRIMARY KEY,
  source text COLLATE "C" NOT NULL,
  partition text COLLATE "C" NOT NULL,
  label text NOT NULL,
  position text,
  rows bigint NOT NULL,
  active_ms numeric NOT NULL,
  times text NOT NULL,
  txid bigint NOT NULL
);
CREATE INDEX partitions_by_txid ON ${s}.partitions (txid);
CREATE TABLE ${s}.outbox (
  sink text COLLATE "C" NOT NULL,
  txid bigint NOT NULL,
  part bigint NOT NULL,
  lineage text NOT NULL,
  rows text NOT NULL,
  PRIMARY KEY (sink, txid, part)
);
CREATE TABLE ${s}.dead_letters (
  id bigint PRIMARY KEY,
  txid bigint NOT NULL,
  reason text NOT NULL,
  origin text NOT NULL,
  cause text NOT NULL,
  operator text NOT NULL,
  "row" text NOT NULL,
  retry text
);
CREATE TABLE ${s}.checkpoints (
  txid bigint PRIMARY KEY,
  time_ms numeric NOT NULL,
  rows bigint NOT NULL,
  dead_letters bigint NOT NULL,
  watermark numeric,
  positions text NOT NULL
);
CREATE UNLOGGED TABLE ${s}.staged (
  id uuid PRIMARY KEY,
  attempt bigint NOT NULL,
  entries ${s}.entries[],
  timers ${s}.timers[],
  removed_timers ${s}.timers[],
  partitions ${s}.partitions[],
  outbox ${s}.outbox[],
  letters ${s}.dead_letters[],
  removed_letters bigint[],
  positions text[]
);
ALTER TABLE ${s}.staged
  ALTER entries SET STORAGE EXTERNAL, ALTER timers SET STORAGE EXTERNAL,
  ALTER removed_timers SET STORAGE EXTERNAL, ALTER outbox SET STORAGE EXTERNAL;
CREATE VIEW ${s}.state AS
  SELECT name, key, value::json,
    CASE WHEN value ~ '^[-0-9]' THEN value::numeric
      WHEN value ~ '^[{]"[$](bigint|number)":"(-?[0-9]+|-?Infinity)"[}]$' THEN split_part(value, '"', 4)::numeric
    END AS number,
    window_start, window_end
  FROM (
    SELECT name_id, key, subkey, shown, coalesce(shown, value) AS value, window_start, window_end
    FROM ${s}.entries WHERE long_key IS NULL
    UNION ALL
    SELECT name_id, long_key, subkey, shown, coalesce(shown, value), window_start, window_end
    FROM ${s}.entries WHERE key >= '#' AND key < '$'
  ) entries JOIN ${s}.names ON names.id = name_id
  WHERE subkey = '' OR shown IS NOT NULL;
`,
];
