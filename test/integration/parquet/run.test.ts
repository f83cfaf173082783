// The real command reads and writes Parquet, is killed, and agrees with DuckDB.
import { mkdirSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { blocksOf } from '../../docs/manual.ts';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { duckdb, sqlText } from '../../support/duckdb.ts';
import { installPyarrow, python } from './pyarrow.ts';

beforeAll(installPyarrow);

const PROGRAM = `
import { count, pipeline, sum, sumDecimal } from 'leister';
import { readParquet } from 'leister/parquet';

export default pipeline('totals', (p) => {
  p.source('sales', readParquet(p.arg('input')))
    .groupBy((sale) => sale.shop)
    .persistentAggregate('totals', {
      sales: count(),
      ids: sum((sale) => sale.id),
      items: sum((sale) => sale.items.length),
      amount: sumDecimal((sale) => sale.amount),
    });
});`;
const ROWS = 300_000;
const RUN = ['run', 'totals.ts', '--state', 's.db'];

test.each([
  ['one file', 'a.parquet', ROWS],
  ['the files of two writers', '*.parquet', 2 * ROWS],
])('killed in the middle of %s, on one worker and two, every row counts once', async (_, input, total) => {
  const w = workspace({ 'totals.ts': PROGRAM });
  duckdb(`COPY (SELECT i AS id, 'shop ' || i % 11 AS shop, range(i % 3) AS items,
    ((i * 7919 % 100003 - 500) * 1000000000.01)::DECIMAL(24, 2) AS amount FROM range(${ROWS}) t(i))
    TO ${sqlText(w.path('a.parquet'))} (COMPRESSION zstd)`);
  python(w.cwd, "pq.write_table(pq.read_table('a.parquet'), 'b.parquet', data_page_size=50000)");
  const run = (workers: number) => [...RUN, '--arg', `input=${input}`, '--workers', `${workers}`];

  for (const workers of [2, 1, 2, 1]) {
    const before = await w.txid();
    const { child, exited } = w.launch(...run(workers), '--batch-size', '1009');
    await until(async () => child.exitCode !== null || (await w.txid()) > before + 15);
    child.kill('SIGKILL');
    const { signal, stderr } = await exited;
    expect(signal, stderr).toBe('SIGKILL');
  }
  expect((await w.head()).rows).toBeLessThan(total);
  await w.ok(...run(2));

  const expected =
    duckdb(`SELECT shop AS key, { sales: count(*), ids: sum(id)::BIGINT, items: sum(len(items))::BIGINT,
    amount: sum(amount)::VARCHAR } AS value FROM ${sqlText(w.path(input))} GROUP BY shop`);
  expect(await w.values('totals')).toEqual(new Map(expected.map(({ key, value }) => [key, value])));
  expect((await w.head()).rows).toBe(total);
});

test('a damaged file stops the command with a message and no stack', async () => {
  const w = workspace({ 'totals.ts': PROGRAM, 'a.parquet': 'PAR1 nonsense \x04\0\0\0PAR1' });
  await w.fails(
    1,
    /a\.parquet is a damaged Parquet file/,
    ...RUN,
    '--arg',
    'input=a.parquet',
    '--workers',
    '2',
  );
});

test("the manual's program stops at a value that it would round, and writes it once the column is wider", async () => {
  const [{ text }] = blocksOf('docs/parquet.md');
  const w = workspace({ 'takings.ts': text });
  mkdirSync(w.path('sales'));
  const add = (name: string, type: string, amount: string) =>
    duckdb(`COPY (SELECT 'shop ' || i % 3 AS shop, TIMESTAMPTZ '2024-03-01 00:00:00+00' + to_seconds(i) AS at,
      (${amount})::${type} AS amount FROM range(100) t(i)) TO ${sqlText(w.path(`sales/${name}.parquet`))}`);
  // File by file, since DuckDB would round all to the first one's scale.
  const rows = (glob: string) => {
    const selects = duckdb(`FROM glob(${sqlText(w.path(glob))})`).map(
      ({ file }) =>
        `SELECT shop, epoch_us("at") AS at, amount::DECIMAL(38, 3)::VARCHAR AS amount FROM ${sqlText(file)}`,
    );
    return duckdb(`${selects.join(' UNION ALL ')} ORDER BY ALL`);
  };
  const run = ['run', 'takings.ts', '--state', 's.db'];

  add('a', 'DECIMAL(18, 2)', 'i + 9000000000000000.01');
  await w.ok(...run);
  expect(rows('lake/*/*.parquet')).toEqual(rows('sales/*.parquet'));

  add('b', 'DECIMAL(9, 3)', 'i * 0.001');
  await w.fails(1, /"amount" cannot hold '0.001'.*\{ type: 'decimal', scale: 3 \}/, ...run);
  w.write('takings.ts', text.replace('scale: 2', 'scale: 3'));
  await w.ok(...run);
  expect(rows('sales/*.parquet')).toHaveLength(200);
  expect(rows('lake/*/*.parquet')).toEqual(rows('sales/*.parquet'));
});
