// Copies rows with the state in SQLite: to a file, and with writeHBase, taking turns. Every run's output is checked.
// Usage, after `npm run build`: node test/bench/hbase.mjs
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, readJsonl, start, writeJsonl } from 'leister';
import { writeHBase } from 'leister/hbase';
import { startHBase } from '../integration/servers/hbase.mjs';
import { fixed, median } from './harness/numbers.mjs';
import { inWorkDir } from './harness/places.mjs';

const ROUNDS = 3;
const rowsOf = (count) =>
  Array.from({ length: count }, (_, i) => ({ id: `user-${i}`, cents: i % 1000, shop: `shop-${i % 50}` }));

const hbase = await startHBase({ optimizes: true });
await inWorkDir(async (dir) => {
  let made = 0;
  const newPath = (end) => join(dir, `${++made}.${end}`);
  const textOf = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

  async function copy(rows, sink) {
    const input = newPath('jsonl');
    writeFileSync(input, textOf(rows));
    const program = pipeline('copy', (p) => void p.source('in', readJsonl(input)).sink('out', sink));
    const [usage, startMs] = [process.cpuUsage(), performance.now()];
    const job = await start(program, { state: newPath('db'), workers: 1, onNotice() {} });
    await job.done;
    const { user, system } = process.cpuUsage(usage);
    return { rate: rows.length / ((performance.now() - startMs) / 1000), us: (user + system) / rows.length };
  }

  const [rows, deleted] = [rowsOf(100_000), 5000];
  const cellsOf = (some) =>
    Object.fromEntries(some.map(({ id, cents, shop }) => [id, { 'f:cents': `${cents}`, 'f:shop': shop }]));
  const runs = { writeJsonl: [], 'writeHBase, puts': [], 'writeHBase, deletions': [] };
  for (let round = 0; round < ROUNDS; round++) {
    const output = newPath('jsonl');
    runs.writeJsonl.push(await copy(rows, writeJsonl(output)));
    assert.equal(readFileSync(output, 'utf8'), textOf(rows));
    const to = { url: hbase.url, table: await hbase.newTable(), family: 'f', key: ['id'] };
    runs['writeHBase, puts'].push(await copy(rows, writeHBase(to)));
    const deleting = writeHBase({ ...to, deleted: () => true });
    runs['writeHBase, deletions'].push(await copy(rows.slice(0, deleted), deleting));
    assert.deepEqual(await hbase.rows(to.table), cellsOf(rows.slice(deleted)));
  }
  console.log("| sink | rows a second | Leister's CPU, µs a row |\n| --- | --- | --- |");
  for (const [name, own] of Object.entries(runs)) {
    const rate = Number(median(own.map(({ rate }) => rate)).toPrecision(2));
    console.log(`| ${name} | ${rate.toLocaleString('en')} | ${fixed(median(own.map(({ us }) => us)), 1)} |`);
  }
}).finally(() => hbase.stop());
