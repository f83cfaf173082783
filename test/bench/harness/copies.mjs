// Times copies of rows into sinks, with the state in SQLite.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, readJsonl, start, writeJsonl } from 'leister';
import { fixed, median } from './numbers.mjs';
import { inWorkDir } from './places.mjs';

const ROUNDS = 3;
const textOf = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

/** Each round copies the rows to a file, and then calls `round(rows, copy)`, which checks what it has written. */
export function compareSinks(round) {
  return inWorkDir(async (dir) => {
    let made = 0;
    const newPath = (end) => join(dir, `${++made}.${end}`);
    const runs = {};

    async function copy(name, rows, sink) {
      const input = newPath('jsonl');
      writeFileSync(input, textOf(rows));
      const program = pipeline('copy', (p) => void p.source('in', readJsonl(input)).sink('out', sink));
      const [usage, startMs] = [process.cpuUsage(), performance.now()];
      const job = await start(program, { state: newPath('db'), workers: 1, onNotice() {} });
      await job.done;
      const { user, system } = process.cpuUsage(usage);
      const rate = rows.length / ((performance.now() - startMs) / 1000);
      (runs[name] ??= []).push({ rate, us: (user + system) / rows.length });
    }

    const rows = Array.from({ length: 100_000 }, (_, i) => ({
      id: `user-${i}`,
      cents: i % 1000,
      shop: `shop-${i % 50}`,
    }));
    for (let done = 0; done < ROUNDS; done++) {
      const output = newPath('jsonl');
      await copy('writeJsonl', rows, writeJsonl(output));
      assert.equal(readFileSync(output, 'utf8'), textOf(rows));
      await round(rows, copy);
    }
    console.log("| sink | rows a second | Leister's CPU, µs a row |\n| --- | --- | --- |");
    for (const [name, own] of Object.entries(runs)) {
      const rate = Number(median(own.map(({ rate }) => rate)).toPrecision(2));
      console.log(
        `| ${name} | ${rate.toLocaleString('en')} | ${fixed(median(own.map(({ us }) => us)), 1)} |`,
      );
    }
  });
}
