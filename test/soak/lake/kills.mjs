// Kills a run that writes files, and the servers that it writes to. A reader copies each file as soon as it is listed,
// and DuckDB reads the copies.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../../../dist/testing/simulator/random.js';
import { duckdbShell, sqlText } from '../../support/duckdb-shell.mjs';

const bin = join(import.meta.dirname, '..', '..', '..', 'dist', 'bin.js');
const program = join(import.meta.dirname, 'program.mjs');
const SHOPS = ['north', 'a/b', '50% + tax', 'é: "x"'];
const READERS = { jsonl: 'read_json', csv: 'read_csv', parquet: 'read_parquet' };
const ROWS_PER_RUN = 600;

/** `servers` are killed once each, under a run that must go on. Throws if a result is wrong, and then keeps the files. */
export async function killLake(folder, { seed, kills, servers = {} }) {
  const random = seededRandom(seed);
  const below = (limit) => Math.floor(random() * limit);
  const dir = mkdtempSync(join(tmpdir(), 'leister-lake-'));
  const where = `seed ${seed}, files in ${dir}`;
  const input = join(dir, 'in.jsonl');
  const rows = [];
  const copies = new Map();
  const report = { kills: 0, killsInARoll: 0, serversKilled: [], rows: 0, files: 0 };
  let child;

  function feed() {
    const more = Array.from({ length: ROWS_PER_RUN }, (_, i) => ({
      id: rows.length + i,
      cents: below(100_000),
      note: `n, "${below(1000)}"`,
      shop: SHOPS[below(SHOPS.length)],
    }));
    rows.push(...more);
    appendFileSync(input, more.map((row) => `${JSON.stringify(row)}\n`).join(''));
  }

  function launch(...flags) {
    feed();
    const args = [
      '--state',
      join(dir, 'state.db'),
      '--arg',
      `input=${input}`,
      '--arg',
      `target=${folder.url}`,
    ];
    args.push('--batch-size', String(20 + below(60)), ...flags);
    child = spawn(process.execPath, [bin, 'run', program, ...args], { stdio: ['ignore', 'ignore', 'pipe'] });
    const run = { stderr: '', closed: once(child, 'close') };
    child.stderr.on('data', (text) => (run.stderr += text));
    return run;
  }

  /** A backlog may take any time, so it gives up only when no file has come for three minutes. */
  async function until(run, check) {
    for (let files, deadline; !(await check()); await sleep(5)) {
      if (files !== copies.size) [files, deadline] = [copies.size, Date.now() + 180_000];
      assert.ok(child.exitCode === null && Date.now() < deadline, `${where}: ${run.stderr}`);
    }
  }

  /** Says whether there were new files. */
  async function copyNew() {
    const names = (await folder.list()).filter((name) => !name.startsWith('.leister/') && !copies.has(name));
    for (const name of names) {
      copies.set(name, await folder.read(name));
      mkdirSync(dirname(join(dir, 'copy', name)), { recursive: true });
      writeFileSync(join(dir, 'copy', name), copies.get(name));
    }
    return names.length > 0;
  }

  /** Each format's rows, in the order of their ids. */
  function found() {
    const formats = Object.entries(READERS).filter(([end]) =>
      [...copies.keys()].some((n) => n.endsWith(end)),
    );
    const [command, ...args] = duckdbShell();
    return formats.map(([end, reader]) => {
      const files = `${reader}(${sqlText(`${dir}/copy/**/*.${end}`)}, hive_partitioning = true)`;
      const input = `.mode json\nSELECT id, cents, note, store AS shop FROM ${files} ORDER BY id;`;
      return JSON.parse(execFileSync(command, args, { input, maxBuffer: 2 ** 28 }));
    });
  }

  const hidden = async (end) => (await folder.list('.leister/')).filter((name) => name.endsWith(end));

  try {
    for (; report.kills < kills; report.kills++) {
      const before = new Set(await hidden('.rows'));
      const run = launch('--follow');
      // Every third kill may strike while the run recovers from the one before.
      if (report.kills % 3 === 2) await sleep(300 + below(700));
      else await until(run, async () => (await hidden('.rows')).some((name) => !before.has(name)));
      if (report.kills % 3 === 0) await until(run, copyNew);
      else await sleep(below(100));
      child.kill('SIGKILL');
      assert.deepEqual(await run.closed, [null, 'SIGKILL'], `${where}: ${run.stderr}`);
      if ((await hidden('.plan')).length > 0) report.killsInARoll++;
      await copyNew();
      for (const some of found()) {
        const ids = [...new Set(some.map(({ id }) => id))];
        assert.deepEqual(
          some,
          ids.map((id) => rows[id]),
          `Wrong rows after a kill, with ${where}`,
        );
      }
    }

    for (const [name, server] of Object.entries(servers)) {
      const before = new Set(await hidden('.rows'));
      const run = launch('--follow');
      await until(run, async () => (await hidden('.rows')).some((name) => !before.has(name)));
      await sleep(below(200));
      await server.kill();
      feed();
      await until(run, () => /Retrying: The sink "\w+" is unreachable/.test(run.stderr));
      await server.start();
      await until(run, async () => (await copyNew().catch(() => false)) && found().every(hasLastRow));
      child.kill('SIGINT');
      assert.deepEqual(await run.closed, [0, null], `${where}: ${run.stderr}`);
      report.serversKilled.push(name);
    }

    const run = launch();
    while (child.exitCode === null) await Promise.all([copyNew(), sleep(20)]);
    assert.deepEqual(await run.closed, [0, null], `${where}: ${run.stderr}`);
  } finally {
    child?.kill('SIGKILL');
  }

  await copyNew();
  assert.deepEqual(found(), [rows, rows, rows], `Wrong rows with ${where}`);
  for (const [name, copy] of copies)
    assert.ok(copy.equals(await folder.read(name)), `${name} has changed since it appeared, with ${where}`);
  const left = (await folder.list('.leister/')).filter((name) => !/(\/owner|\.done)$/.test(name));
  assert.deepEqual(left, [], `Staged files are left with ${where}`);
  rmSync(dir, { recursive: true });
  return { ...report, rows: rows.length, files: copies.size };

  function hasLastRow(some) {
    return some.at(-1).id === rows.length - 1;
  }
}
