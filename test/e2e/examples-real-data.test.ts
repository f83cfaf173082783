// Windows over two public data sets, against the same question in SQL. Another parser reads the files for SQL.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { launch, until } from '../support/cli.ts';
import { hasShared, jsonlFile, root, shared } from '../support/files.ts';
import { program, workspace } from './workspace.ts';

const DAY_MS = 86_400_000;
/** One changes its clocks within the taxi data, and the other is no whole number of hours from UTC. */
const ZONES = ['America/New_York', 'Asia/Kathmandu'];

const SETS = [
  {
    file: 'taxis.csv',
    module: join(root, 'docs/examples/taxi-revenue.ts'),
    time: 'pickup',
    size: 3_600_000,
    rows: 6433,
    counted: 'trips',
    key: `coalesce(nullif(pickup_borough, ''), 'unknown')`,
    // In cents, so that SQL's sum is exact.
    value: `'trips', count(*), 'fares', sum(round(fare * 100)) / 100.0`,
  },
  {
    file: 'earthquakes.csv',
    module: program('quakes'),
    time: 'time',
    size: DAY_MS,
    rows: 11_413,
    counted: 'quakes',
    key: 'net',
    value: `'quakes', count(*), 'strongest', max(nullif(mag, '') + 0),
      'hundredths', total(floor(nullif(mag, '') * 100 + 0.5)), 'places', count(DISTINCT place)`,
  },
];

function askSql({ file, time, size, key, value }, lagMs) {
  const records = parse(readFileSync(shared('data', file)));
  const header = records.shift();
  const db = new Database(':memory:');
  db.exec(`CREATE TABLE raw (${header.map((name) => `"${name}" TEXT`)})`);
  const insert = db.prepare(`INSERT INTO raw VALUES (${header.map(() => '?')})`);
  db.transaction(() => records.forEach((record) => insert.run(record)))();
  db.exec(`
    CREATE TABLE timed AS
      SELECT *, rowid + 1 AS line, CAST(round(unixepoch(${time}, 'subsec') * 1000) AS INTEGER) AS ms FROM raw;
    CREATE TABLE judged AS SELECT *, ms < max(ms) OVER (ORDER BY line) - ${lagMs} AS late FROM timed`);
  const column = (sql) => db.prepare(sql).pluck().all();
  const windows = column(`
    SELECT json_object('key', k, 'start', start, 'end', start + ${size}, 'value', json_object(${value}))
    FROM (SELECT *, ${key} AS k, ms / ${size} * ${size} AS start FROM judged WHERE NOT late) GROUP BY k, start`);
  const lateLines = column('SELECT line FROM judged WHERE late ORDER BY line');
  db.close();
  return { windows: windows.map((text) => JSON.parse(text)), lateLines };
}

/** An exact sum of binary fractions can be one last digit away from the decimal sum. */
const lines = (rows) =>
  rows.map((row) => JSON.stringify(row, (name, v) => (name === 'fares' ? v.toFixed(9) : v))).sort();

/** Kills the run once it has committed something in each zone, then lets it finish in the first. */
async function runWithKills({ file, module, rows }, lagMs, zones) {
  const w = workspace();
  const args = [`input=${shared('data', file)}`, 'output=out', `lag=${lagMs}`].flatMap((a) => ['--arg', a]);
  const start = (TZ, ...more) =>
    launch(['run', module, '--state', 's.db', ...args, ...more], { cwd: w.cwd, env: { ...process.env, TZ } });
  for (const zone of zones) {
    const before = await w.txid();
    // Tiny batches, so that the kill lands long before the end.
    const run = start(zone, '--batch-size', '3', '--follow');
    await until(async () => run.child.exitCode !== null || (await w.txid()) > before + 20);
    run.child.kill('SIGKILL');
    expect(await run.exited).toMatchObject({ signal: 'SIGKILL' });
  }
  expect((await w.head()).rows).toBeLessThan(rows);
  const { code, stderr } = await start(zones[0], '--batch-size', '2000', '--drain').exited;
  expect(code, stderr).toBe(0);
  return { w, stderr, windows: jsonlFile(w.path('out')) };
}

describe.skipIf(!hasShared).each(SETS)('$file', (set) => {
  const counted = (windows) => windows.reduce((sum, { value }) => sum + value[set.counted], 0);

  test('windows equal SQL, through kills in two time zones', async () => {
    const { windows } = await runWithKills(set, 32 * DAY_MS, ZONES);
    expect(lines(windows)).toEqual(lines(askSql(set, 32 * DAY_MS).windows));
    expect(counted(windows)).toBe(set.rows);
  });

  test('with a short lag, on-time rows and dead letters add up to the file', async () => {
    const { w, stderr, windows } = await runWithKills(set, 2 * DAY_MS, ZONES.slice(1));
    const expected = askSql(set, 2 * DAY_MS);
    const letters = await w.rows('dead-letters', '--state', 's.db');
    expect(lines(windows)).toEqual(lines(expected.windows));
    expect(new Set(letters.map(({ reason }) => reason))).toEqual(new Set(['late']));
    expect(letters.map(({ origin }) => Number(origin.split(':').at(-1)))).toEqual(expected.lateLines);
    expect(counted(windows) + letters.length).toBe(set.rows);
    expect(stderr).toContain('MOST ROWS WERE LATE');
  });
});
