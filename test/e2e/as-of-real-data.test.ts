// As-of joins over two public data sets, through real kills, against DuckDB's ASOF JOIN.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { duckdb, sqlText } from '../support/duckdb.ts';
import { hasShared, jsonlFile, shared } from '../support/files.ts';
import { program, workspace } from './workspace.ts';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const KILLS = 5;

/** Each cash ride, with the last card ride that ended in its borough. Each reviewed quake, with its network's last automatic one. */
const TAXIS = {
  left: { time: 'pickup', key: 'pickup_borough', only: ['payment', 'cash'], shown: 'total' },
  right: { time: 'dropoff', key: 'dropoff_borough', only: ['payment', 'credit card'], shown: 'total' },
};
const QUAKES = {
  left: { time: 'time', key: 'net', only: ['status', 'reviewed'], shown: 'id' },
  right: { time: 'time', key: 'net', only: ['status', 'automatic'], shown: 'id' },
};
// Neither file is in order, so a long lag keeps every row and a shorter one makes many late.
const CASES = [
  { file: 'taxis.csv', ...TAXIS, lag: 32 * DAY },
  { file: 'taxis.csv', ...TAXIS, lag: 20 * DAY, within: HOUR / 4 },
  { file: 'earthquakes.csv', ...QUAKES, lag: 32 * DAY, within: HOUR },
  { file: 'earthquakes.csv', ...QUAKES, lag: 20 * DAY },
];

function askDuckDb(path: string, { left, right, lag, within = undefined }: any) {
  const onTime = ({ time, key, only, shown }) => `
    SELECT rowid AS line, "${key}" AS key, epoch_ms("${time}"::TIMESTAMP) AS ms, "${shown}" AS shown FROM file
    WHERE "${only[0]}" = ${sqlText(only[1])} AND "${key}" IS NOT NULL
    QUALIFY ms >= max(ms) OVER (ORDER BY line) - ${lag}`;
  const ifYoung = (column: string) =>
    within === undefined ? column : `if(l.ms - r.ms <= ${within}, ${column}, NULL)`;
  // DuckDB takes any of tied rows, so it is given only the last.
  return duckdb(`
    CREATE TABLE file AS FROM read_csv(${sqlText(path)}, all_varchar = true);
    WITH l AS (${onTime(left)}),
      r AS (FROM (${onTime(right)}) QUALIFY line = max(line) OVER (PARTITION BY key, ms))
    SELECT l.key, l.ms, l.shown AS own, ${ifYoung('r.ms')} AS otherMs, ${ifYoung('r.shown')} AS other
    FROM l ASOF LEFT JOIN r ON l.key = r.key AND l.ms >= r.ms`);
}

const lines = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();

async function runWithKills(w: ReturnType<typeof workspace>, path: string, join: object, rowsMax: number) {
  const args = [
    'run',
    program('as-of'),
    '--state',
    's.db',
    '--arg',
    `input=${path}`,
    '--arg',
    `join=${JSON.stringify(join)}`,
  ];
  for (let kill = 0; kill < KILLS; kill++) {
    const before = await w.txid();
    const run = w.launch(
      ...args,
      '--follow',
      '--batch-size',
      String(7 + kill),
      '--workers',
      String(1 + (kill % 3)),
    );
    await until(async () => run.child.exitCode !== null || (await w.txid()) > before + 20);
    run.child.kill('SIGKILL');
    expect(await run.exited).toMatchObject({ signal: 'SIGKILL' });
  }
  expect((await w.head()).rows).toBeLessThan(rowsMax);
  await w.ok(...args, '--workers', '2', '--drain');
  return jsonlFile(w.path('out'));
}

test.skipIf(!hasShared).each(CASES)('$file with a lag of $lag ms', async ({ file, ...join }) => {
  const path = shared('data', file);
  const expected = askDuckDb(path, join);
  const unpaired = expected.filter(({ other }) => other === null).length;
  expect([unpaired > 0, expected.length - unpaired > 300]).toEqual([true, true]);
  const rows = readFileSync(path, 'utf8').trimEnd().split('\n').length - 1;
  expect(lines(await runWithKills(workspace(), path, join, 2 * rows))).toEqual(lines(expected));
});

// In time order rows leave as they come, so the kills also strike while pairs are made and delivered.
test.skipIf(!hasShared).each([CASES[1], CASES[2]])('$file in time order', async ({ file, ...given }) => {
  const join = { ...given, lag: given.left.time === given.right.time ? 0 : 3 * HOUR };
  const w = workspace();
  const path = w.path('sorted.csv');
  const [header, ...rows] = readFileSync(shared('data', file), 'utf8').trimEnd().split('\n');
  // Each line starts with its left time, as text that sorts.
  w.write('sorted.csv', `${[header, ...rows.sort()].join('\n')}\n`);
  const expected = askDuckDb(path, join);
  expect(expected.length).toBeGreaterThan(1000);
  expect(lines(await runWithKills(w, path, join, 2 * rows.length))).toEqual(lines(expected));
});
