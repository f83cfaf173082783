// Copies rows with the state in SQLite: to a file, and with writeHBase, taking turns. Every run's output is checked.
// Usage, after `npm run build`: node test/bench/hbase.mjs
import assert from 'node:assert/strict';
import { writeHBase } from 'leister/hbase';
import { startHBase } from '../integration/servers/hbase.mjs';
import { compareSinks } from './harness/copies.mjs';

const DELETED = 5000;
const cellsOf = (some) =>
  Object.fromEntries(some.map(({ id, cents, shop }) => [id, { 'f:cents': `${cents}`, 'f:shop': shop }]));

const hbase = await startHBase({ optimizes: true });
await compareSinks(async (rows, copy) => {
  const to = { url: hbase.url, table: await hbase.newTable(), family: 'f', key: ['id'] };
  await copy('writeHBase, puts', rows, writeHBase(to));
  await copy('writeHBase, deletions', rows.slice(0, DELETED), writeHBase({ ...to, deleted: () => true }));
  assert.deepEqual(await hbase.rows(to.table), cellsOf(rows.slice(DELETED)));
}).finally(() => hbase.stop());
