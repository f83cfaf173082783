// The storage format. state/README.md describes it for users. The statements' text is part of it.
import type Database from 'better-sqlite3';
import { CHANGES, PART } from '../../contracts/stored.ts';

/** "LSTR", in the file's header. */
export const APPLICATION_ID = 0x4c535452;

/** A new format reads each older one as a `Snapshot`, and adds a frozen file of the last to the tests. */
export const FORMAT = 2;

/** Of a new file. Each page costs calls into the system, which at 4 kB are most of a large commit. */
export const PAGE_BYTES = 16_384;

/** A tree's id is its name's id times this, plus the number of its part. Entries are part 0. */
export const IDS_PER_NAME = 8;

const TABLES = [
  `CREATE TABLE head (
  sum INTEGER, pipeline TEXT, lineage TEXT, owner TEXT, attempt INTEGER, txid INTEGER, rows INTEGER,
  letter_id_max INTEGER, pack_id_max INTEGER, progress TEXT, last TEXT, totals TEXT
)`,
  `CREATE TABLE names (
  sum INTEGER, id INTEGER PRIMARY KEY, name TEXT, kind TEXT, detail TEXT, fields TEXT, mark TEXT
)`,
  `CREATE TABLE entries (
  tree INTEGER, key TEXT, subkey TEXT, value NUMERIC, shown NUMERIC, window_start INTEGER, window_end INTEGER,
  PRIMARY KEY (tree, key, subkey)
) WITHOUT ROWID`,
  `CREATE TABLE spans (
  tree INTEGER, first_key TEXT, first_subkey TEXT, end_key TEXT, end_subkey TEXT, bytes INTEGER, sum INTEGER,
  peak NUMERIC, peak_sum INTEGER, PRIMARY KEY (tree, first_key, first_subkey)
) WITHOUT ROWID`,
  `CREATE TABLE runs (
  sum INTEGER, id INTEGER PRIMARY KEY, tree INTEGER, rank INTEGER, first TEXT, "end" TEXT, weight INTEGER,
  target INTEGER
)`,
  'CREATE TABLE blocks (tree INTEGER, layer INTEGER, first TEXT, "end" TEXT, sum INTEGER, body BLOB)',
  'CREATE UNIQUE INDEX blocks_in_order ON blocks (tree, layer, first)',
  'CREATE TABLE packs (id INTEGER PRIMARY KEY, tree INTEGER, sum INTEGER, body BLOB)',
  `CREATE TABLE pack_uses (
  tree INTEGER, id INTEGER, sum INTEGER, used INTEGER, live INTEGER, PRIMARY KEY (tree, id)
) WITHOUT ROWID`,
  'CREATE INDEX sparse_packs ON pack_uses (tree, id) WHERE used >= 2 * live',
  `CREATE TABLE partitions (
  sum INTEGER, source TEXT, partition TEXT, label TEXT, position TEXT, rows INTEGER, active_ms INTEGER, times TEXT,
  txid INTEGER, PRIMARY KEY (source, partition)
)`,
  'CREATE INDEX partitions_by_txid ON partitions (txid)',
  'CREATE TABLE outbox (sum INTEGER, id INTEGER PRIMARY KEY, sink TEXT, txid INTEGER, lineage TEXT, rows BLOB)',
  `CREATE TABLE dead_letters (
  sum INTEGER, id INTEGER PRIMARY KEY, txid INTEGER, reason TEXT, origin TEXT, cause TEXT, operator TEXT, row TEXT,
  retry TEXT
)`,
  `CREATE TABLE checkpoints (
  sum INTEGER, txid INTEGER PRIMARY KEY, time_ms INTEGER, rows INTEGER, dead_letters INTEGER, watermark INTEGER,
  positions TEXT
)`,
];

const FIELD = 'coalesce(shown, value)';
const reference = (part: number): string => `json_extract(substr(${FIELD}, 2), '$[${part}]')`;
const PACKED = `WHEN ${FIELD} BETWEEN '@' AND 'A' THEN (
    SELECT CAST(substr(body, ${reference(1)} + 1,
      ${reference(2)}) AS TEXT)
    FROM packs WHERE packs.id = ${reference(0)})`;

const ROWS_OF_BASE = `SELECT name, key,
  CASE ${PACKED}
  ELSE ${FIELD} END AS value,
  window_start, window_end
FROM names JOIN entries ON tree = names.id * ${IDS_PER_NAME}
WHERE subkey = '' OR shown IS NOT NULL`;

// A block's lines become a JSON object, with a field for each line and a last one that shows nothing. `max(rank)` picks
// each place's newest row. A user's condition may be tried on any row on the way, so keys and values are JSON or NULL.
const ROWS_OF_RUNS = `SELECT name, key,
  CASE ${PACKED}
  WHEN rank > 0 AND ${FIELD} GLOB '[-0-9]*' THEN CAST(${FIELD} AS NUMERIC)
  ELSE ${FIELD} END AS value,
  window_start, window_end
FROM (
  SELECT name, key, subkey, value, shown, window_start, window_end, max(rank) AS rank FROM (
    SELECT name, key, subkey, +value AS value, +shown AS shown, window_start, window_end, 0 AS rank
    FROM names JOIN entries ON tree = names.id * ${IDS_PER_NAME}
    UNION ALL
    SELECT name, CAST(line.key AS TEXT), CAST(json_extract(line.value, '$[0]') AS TEXT),
      nullif(json_extract(line.value, '$[1]'), ''), nullif(json_extract(line.value, '$[2]'), ''),
      CAST(json_extract(line.value, '$[3]') AS INTEGER), CAST(json_extract(line.value, '$[4]') AS INTEGER), +rank
    FROM names CROSS JOIN runs ON runs.tree = names.id * ${IDS_PER_NAME}
      CROSS JOIN blocks ON blocks.tree = runs.tree AND layer = runs.id
      CROSS JOIN json_each('{"' || replace(replace(replace(replace(replace(CAST(body AS TEXT), '\\', '\\\\'), '"', '\\"'),
        char(9), '":["'), char(31), '","'), char(10), '"],"') || 'null":[" "]}') line
    WHERE kind NOT IN ('${PART}', '${CHANGES}')
  ) GROUP BY name, key, subkey
)
WHERE value IS NOT NULL AND (subkey = '' OR shown IS NOT NULL)`;

const LEFT_ITEMS = "json_array_length(shown.value, '$[1][1]')";

// Gives each row of a join's block a row of the view. Only with two paths does json_extract leave a value's text as it is.
const withJoinRows = (rows: string): string => `SELECT name, shown.key AS key,
  CASE WHEN held.key IS NULL THEN shown.value
  ELSE '{"side":"' || CASE WHEN 4 * (held.key - 2) < ${LEFT_ITEMS}
      THEN 'left","time":' || coalesce(json_extract(shown.value, '$[1][1][' || (4 * (held.key - 2)) || ']'), 'null')
      ELSE 'right","time":' || coalesce(json_extract(shown.value, '$[1][2][' || (4 * (held.key - 2) - ${LEFT_ITEMS}) || ']'), 'null')
    END || ',"row":' || (SELECT substr(pair, 7, length(pair) - 7) FROM (SELECT json_extract(shown.value, '$.none', '$[' || held.key || ']') AS pair)) || '}'
  END AS value,
  window_start, window_end
FROM (${rows}) shown LEFT JOIN json_each(
  CASE WHEN name IN (SELECT name FROM names WHERE kind = 'join') AND shown.value GLOB '[[]*' THEN shown.value END
) held
WHERE held.key IS NULL OR held.key >= 2`;

function viewOf(hasRuns: boolean, hasJoins: boolean): string {
  const rows = hasRuns ? ROWS_OF_RUNS : ROWS_OF_BASE;
  return `CREATE VIEW state AS\n${hasJoins ? withJoinRows(rows) : rows}`;
}

export function createSchema(db: Database.Database): void {
  for (const statement of [...TABLES, viewOf(false, false)]) db.exec(statement);
  db.pragma(`application_id = ${APPLICATION_ID}`);
  db.pragma(`user_version = ${FORMAT}`);
}

/** With no run waiting and no join, the view is a plain index's, which SQLite can use for any lookup or join. */
export function setView(db: Database.Database, hasRuns: boolean, hasJoins: boolean): void {
  db.exec(`DROP VIEW state; ${viewOf(hasRuns, hasJoins)}`);
}

export function isSchemaWhole(db: Database.Database): boolean {
  const found = new Set(db.prepare('SELECT sql FROM sqlite_schema').pluck().all());
  const views = [false, true].flatMap((hasRuns) => [viewOf(hasRuns, false), viewOf(hasRuns, true)]);
  return TABLES.every((text) => found.has(text)) && views.some((text) => found.has(text));
}
