// Copies rows with the state in SQLite: to a file, and with writeMysql, taking turns. Every run's output is checked.
// Usage, after `npm run build`: node test/bench/mysql.mjs
import assert from 'node:assert/strict';
import { writeMysql } from 'leister/mysql';
import { startMysql } from '../integration/servers/mysql.mjs';
import { compareSinks } from './harness/copies.mjs';

const DELETED = 20_000;

const server = await startMysql();
await compareSinks(async (rows, copy) => {
  const { options, t } = await server.newTable('id varchar(20) PRIMARY KEY, cents int, shop varchar(20)');
  const check = async (expected) =>
    assert.deepEqual(await server.query(`SELECT * FROM ${t} ORDER BY length(id), id`), expected);
  await copy('writeMysql, inserts', rows, writeMysql(options));
  await check(rows);
  const [keyed, changed] = [
    { ...options, key: ['id'] },
    rows.map((row) => ({ ...row, cents: row.cents + 1 })),
  ];
  await copy('writeMysql, updates', changed, writeMysql(keyed));
  await copy('writeMysql, deletions', rows.slice(0, DELETED), writeMysql({ ...keyed, deleted: () => true }));
  await check(changed.slice(DELETED));
}).finally(() => server.stop());
