// Decimal sums, deviations and sketches over two public data sets, through kills, against DuckDB.
import { describe, expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { duckdb, sqlText } from '../support/duckdb.ts';
import { hasShared, jsonlFile, shared } from '../support/files.ts';
import { program, workspace } from './workspace.ts';

/** The columns are the time, the key, the amount, what is counted, and the key of a table. */
const SETS = [
  { file: 'taxis.csv', rows: 6433, columns: ['pickup', 'color', 'total', 'dropoff', 'distance'] },
  { file: 'earthquakes.csv', rows: 11_413, columns: ['time', 'net', 'depth', 'id', 'place'] },
  { file: 'earthquakes.csv', rows: 11_413, columns: ['time', 'type', 'mag', 'place', 'latitude'] },
];

const QUANTILES = { p01: 0.01, p50: 0.5, p99: 0.99 };

function askDuckdb({ file, columns: [time, key, amount, item, slot] }, group: string, where = 'true') {
  const ranks = Object.entries(QUANTILES).map(
    ([name, q]) => `list_sort(list(number))[1 + floor(${q}::DOUBLE * (count(number) - 1))::INT] AS ${name}`,
  );
  return duckdb(`
    CREATE TABLE raw AS FROM read_csv(${sqlText(shared('data', file))}, all_varchar = true);
    CREATE TABLE typed AS
      SELECT "${key}" AS key, epoch_ms("${time}"::TIMESTAMP) // 86400000 * 86400000 AS day, "${item}" AS item,
        "${amount}" AS text, text::DECIMAL(38, 20) AS amount, text::DOUBLE AS number,
        rowid = max(rowid) OVER (PARTITION BY "${slot}") AS latest
      FROM raw;
    SELECT ${group} AS id, coalesce(sum(amount), 0)::VARCHAR AS total,
      coalesce(max(length(split_part(text, '.', 2))), 0) AS decimals,
      arg_min(text, (amount, -length(text))) AS least, arg_max(text, (amount, length(text))) AS most,
      arg_min(item, (number, item)) FILTER (number IS NOT NULL) AS lowest,
      arg_max(item, (number, item)) FILTER (number IS NOT NULL) AS highest,
      stddev_samp(number) AS deviation, count(DISTINCT item) AS items, ${ranks}
    FROM typed WHERE ${where} GROUP BY id`);
}

function expectAgreement(actual: Map<string, any>, expected: any[]) {
  expect([...actual.keys()].sort()).toEqual(expected.map(({ id }) => id).sort());
  for (const { id, total, decimals, least, most, lowest, highest, ...figures } of expected) {
    const value = actual.get(id);
    expect(
      [value.total, value.least, value.most, value.lowest?.item ?? null, value.highest?.item ?? null],
      id,
    ).toEqual([total.slice(0, decimals - 20).replace(/\.$/, ''), least, most, lowest, highest]);
    const expectWithin = (name: string, share: number) =>
      figures[name] === null
        ? expect(value[name], `${name} of ${id}`).toBeNull()
        : expect(Math.abs(value[name].valueOf() - figures[name]), `${name} of ${id}`).toBeLessThanOrEqual(
            share * Math.abs(figures[name]),
          );
    // DuckDB rounds at every step.
    expectWithin('deviation', 1e-12);
    for (const name of Object.keys(QUANTILES)) expectWithin(name, 0.01);
    // Three standard errors, and none while the values are few.
    if ('items' in value) expectWithin('items', figures.items > 1024 ? 0.025 : 0);
  }
}

async function resultsOf({ file, rows, columns }, kills: string[][], last: string[]) {
  const w = workspace();
  const args = [`input=${shared('data', file)}`, 'output=out', `columns=${columns}`].flatMap((a) => [
    '--arg',
    a,
  ]);
  const command = ['run', program('statistics'), '--state', 's.db', ...args];
  for (const settings of kills) {
    const before = await w.txid();
    const run = w.launch(...command, ...settings, '--follow');
    await until(async () => run.child.exitCode !== null || (await w.txid()) > before + 15);
    run.child.kill('SIGKILL');
    expect(await run.exited).toMatchObject({ signal: 'SIGKILL' });
    expect((await w.head()).rows).toBeLessThan(rows);
  }
  await w.ok(...command, ...last, '--drain');
  const windows = jsonlFile(w.path('out'));
  const daily = new Map(windows.map(({ key, start, value }) => [`${key} ${start}`, value]));
  expect(daily.size).toBe(windows.length);
  return { daily, ever: await w.values('ever'), now: await w.values('now') };
}

const cut = (batchSize: number, workers: number) => [
  '--batch-size',
  `${batchSize}`,
  '--workers',
  `${workers}`,
];

describe.runIf(hasShared)('on public data', { timeout: 300_000 }, () => {
  test.each(SETS)(
    '$columns.2 of $file agrees with DuckDB, and is the same however it is run',
    async (set) => {
      const killed = await resultsOf(set, [cut(1, 1), cut(23, 2), cut(7, 3)], cut(500, 2));
      expectAgreement(killed.ever, askDuckdb(set, 'key'));
      expectAgreement(killed.daily, askDuckdb(set, `key || ' ' || day`));
      expectAgreement(killed.now, askDuckdb(set, 'key', 'latest'));
      for (const settings of [cut(100_000, 1), cut(211, 3)])
        expect(await resultsOf(set, [], settings)).toEqual(killed);
    },
  );
});
