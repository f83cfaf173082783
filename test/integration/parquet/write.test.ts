// DuckDB and pyarrow read what `parquet` writes, and find every row that a filter asks for.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { written } from '../../connectors/files/parquet/files.ts';
import { duckdb, sqlText } from '../../support/duckdb.ts';
import { tempDir } from '../../support/files.ts';
import { installPyarrow, python } from './pyarrow.ts';

beforeAll(installPyarrow);

async function fileOf(columns, rows: unknown[]) {
  const dir = tempDir();
  writeFileSync(join(dir, 'out.parquet'), await written(columns, rows));
  return { dir, from: `FROM ${sqlText(join(dir, 'out.parquet'))}` };
}

const decimal = (precision: number, scale: number) =>
  fc
    .tuple(
      fc.bigInt(1n - 10n ** BigInt(precision - scale), 10n ** BigInt(precision - scale) - 1n),
      fc.bigInt(0n, 10n ** BigInt(scale) - 1n),
    )
    .map(([whole, fraction]) => `${whole}.${String(fraction).padStart(scale, '0')}`);

const COLUMNS = {
  text: 'string?',
  number: 'number?',
  whole: 'bigint?',
  flag: 'boolean?',
  time: 'time?',
  bare: 'decimal?',
  small: { type: 'decimal?', precision: 9, scale: 2 },
  middle: { type: 'decimal?', precision: 18, scale: 4 },
  wide: { type: 'decimal', precision: 19, scale: 1 },
} as const;

test.each([
  ['distinct values', 1500],
  ['a few values that repeat', 5],
])('every type is read back exactly, with %s', async (_, distinct) => {
  const row = fc.record({
    text: fc.option(fc.string({ unit: 'binary', maxLength: 30 })),
    number: fc.option(fc.double()),
    whole: fc.option(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
    flag: fc.option(fc.boolean()),
    time: fc.option(fc.integer({ min: -8.64e15, max: 8.64e15 })),
    bare: fc.option(decimal(38, 18)),
    small: fc.option(decimal(9, 2)),
    middle: fc.option(decimal(18, 4)),
    wide: decimal(19, 1),
  });
  const samples = fc.sample(row, { seed: 1, numRuns: distinct });
  const rows = Array.from({ length: 1500 }, (_, i) => ({ ...samples[i % distinct] }));
  const { dir, from } = await fileOf(COLUMNS, rows);

  const [arrow] = python(dir, "show(rows_of('out.parquet'))");
  const big = (whole) => (whole === null ? null : BigInt(whole));
  expect(arrow.map((row) => ({ ...row, whole: big(row.whole) }))).toEqual(rows);

  const duck = duckdb(
    `SELECT hex(text) AS text, epoch_ms(time) AS time, COLUMNS(* EXCLUDE (text, time))::VARCHAR ${from}`,
  );
  const unspelt = duck.map((row) => ({
    ...row,
    text: row.text && Buffer.from(row.text, 'hex').toString(),
    number: row.number && Number(row.number.replace('inf', 'Infinity')),
    whole: big(row.whole),
    flag: JSON.parse(row.flag),
  }));
  expect(unspelt).toEqual(rows);
  expect(duckdb(`FROM (DESCRIBE ${from})`).map(({ column_type }) => column_type)).toEqual([
    ...['VARCHAR', 'DOUBLE', 'BIGINT', 'BOOLEAN', 'TIMESTAMP WITH TIME ZONE'],
    ...['DECIMAL(38,18)', 'DECIMAL(9,2)', 'DECIMAL(18,4)', 'DECIMAL(19,1)'],
  ]);
});

test('statistics hide no row of any row group from a filter', async () => {
  const count = 250_000;
  const rows = Array.from({ length: count }, (_, i) => ({
    text: `${'\u{10ffff}é'.repeat(i % 7)}${i}`,
    number: i === 200_000 ? NaN : -i,
    bare: `${i - 100_000}.5`,
    time: i - 1000,
  }));
  const { from } = await fileOf({ text: 'string', number: 'number', bare: 'decimal', time: 'time' }, rows);
  const filters = {
    [`text = '${rows[count - 3].text}'`]: 1,
    'number > 1': 1,
    'bare < -99998': 3,
    'bare > 149998': 2,
    "time < '1970-01-01 00:00:00+00'": 1000,
    true: count,
  };
  const counts = Object.keys(filters).map((filter) => `(SELECT count(*) ${from} WHERE ${filter})`);
  expect(duckdb(`SELECT [${counts.join()}] AS counts`)).toEqual([{ counts: Object.values(filters) }]);
  expect(duckdb(`SELECT num_row_groups AS n FROM parquet_file_metadata(${from.slice(5)})`)).toEqual([
    { n: 3 },
  ]);
});

test('a file of no rows, and a column of nulls, keep their types', async () => {
  for (const rows of [[], [{ wide: '1.0' }]]) {
    const { dir, from } = await fileOf(COLUMNS, rows);
    const nulls = Object.fromEntries(Object.keys(COLUMNS).map((name) => [name, null]));
    expect(python(dir, "show(rows_of('out.parquet'))")).toEqual([rows.map((row) => ({ ...nulls, ...row }))]);
    expect(duckdb(`SELECT count(*) AS n, typeof(any_value(small)) AS type ${from}`)).toEqual([
      { n: rows.length, type: 'DECIMAL(9,2)' },
    ]);
  }
});
