// A numeric goes in and out unchanged, and its aggregates are the server's own.
import { join } from 'node:path';
import { maxDecimal, minDecimal, pipeline, start, sumDecimal } from 'leister';
import { readPostgresChanges, writePostgres } from 'leister/postgres';
import { expect, test } from 'vitest';
import { tempDir } from '../../../support/files.ts';
import { newDatabase, useServer } from './support.ts';

const server = useServer();

const AMOUNTS = ['0.10', '-12.500', '0.000', '7', '9007199254740993.01', '-1e-300', `${'9'.repeat(900)}.10`];
/** The server holds these, and the decimal aggregators do not. */
const OTHERS = ['NaN', 'Infinity', '-Infinity', '1e131071', '1e-16383'];

async function setUp(isAmount: (row: any) => boolean) {
  const { url, sql } = await newDatabase(
    server,
    `CREATE TABLE sales (id serial PRIMARY KEY, shop text, amount numeric);
     ALTER TABLE sales REPLICA IDENTITY FULL;
     CREATE TABLE copied (LIKE sales INCLUDING INDEXES);
     CREATE TABLE totals (shop text PRIMARY KEY, total numeric, low numeric, high numeric)`,
  );
  const program = pipeline('numeric', (p) => {
    const sales = p
      .source('log', readPostgresChanges({ url, tables: ['sales'] }))
      .groupBy((change) => change.key)
      .table('sales', { value: (change): any => change.row });
    const copyTo = (table: string, key: string) =>
      writePostgres<any>({
        url,
        table,
        key: [key],
        row: (change) => ({ [key]: change.key, ...change.after }),
        deleted: (change) => change.op === 'delete',
      });
    const amount = (sale) => (isAmount(sale) ? sale.amount : null);
    sales.changes().sink('copy', copyTo('copied', 'id'));
    sales
      .groupBy((sale) => sale.shop)
      .aggregate('totals', { total: sumDecimal(amount), low: minDecimal(amount), high: maxDecimal(amount) })
      .changes()
      .sink('report', copyTo('totals', 'shop'));
  });
  const state = join(tempDir(), 'state.db');
  return {
    sql,
    run: async () => (await start(program, { state, onNotice() {} })).done,
    insert: (shop: string, amounts: unknown[]) =>
      sql('INSERT INTO sales (shop, amount) SELECT $1, unnest($2::numeric[])', [shop, amounts]),
  };
}

test('through the first copy, the log, updates and deletions', async () => {
  const { sql, run, insert } = await setUp((sale) => sale.shop !== 'odd');
  async function expectSame() {
    await run();
    const rowsOf = (table: string) => sql(`SELECT id, amount::text FROM ${table} ORDER BY id`);
    expect(await rowsOf('copied')).toEqual(await rowsOf('sales'));
    expect(await sql(`SELECT * FROM totals WHERE shop <> 'odd' ORDER BY shop`)).toEqual(
      await sql(`SELECT shop, sum(amount) AS total, min(amount) AS low, max(amount) AS high
        FROM sales WHERE shop <> 'odd' GROUP BY shop ORDER BY shop`),
    );
  }
  for (const shop of ['copied', 'logged']) {
    await insert(shop, [...AMOUNTS, null]);
    await insert('odd', OTHERS);
    await expectSame();
  }
  await sql(`DELETE FROM sales WHERE shop = 'logged' AND (scale(amount) > 2 OR amount > 1e20)`);
  // The value stays, and only its decimals change.
  await sql(`UPDATE sales SET amount = 7.0000 WHERE amount = 7`);
  await expectSame();
  expect(await sql(`SELECT total FROM totals WHERE shop = 'logged'`)).toEqual([
    { total: '9007199254741000.1100' },
  ]);
});

test.each(['NaN', '-Infinity'])('%s stops a sum', async (amount) => {
  const { sql, run, insert } = await setUp(() => true);
  await insert('a', ['1.50', amount]);
  await expect(run()).rejects.toThrow(new RegExp(`sumDecimal needs .* '${amount}'. It is no amount`));
  expect(await sql('SELECT * FROM totals')).toEqual([]);
});
