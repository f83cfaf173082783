// Kills a run that inserts into one table of MySQL and upserts and deletes in another, and then the server under it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../../../dist/testing/simulator/random.js';
import { startMysql } from '../../integration/servers/mysql.mjs';

const bin = join(import.meta.dirname, '..', '..', '..', 'dist', 'bin.js');
const program = join(import.meta.dirname, 'program.mjs');
const ACCOUNTS = 300;
const ROWS_PER_RUN = 1000;

/** Both tables after these rows. */
function modelOf(rows) {
  const open = new Map();
  const entries = rows.map(({ id, account, cents, closes }) => {
    const balance = closes ? 0 : (open.get(account)?.balance ?? 0) + cents;
    if (closes) open.delete(account);
    else open.set(account, { account, id, balance });
    return { id, account, balance, closes: Number(closes) };
  });
  return { entries, accounts: [...open.values()].sort((a, b) => a.id - b.id) };
}

/** So many kills of a run, and one of the server under a run that must go on. Throws if a result is wrong. */
export async function killOnMysql(server, { seed, kills }) {
  const random = seededRandom(seed);
  const below = (limit) => Math.floor(random() * limit);
  const dir = mkdtempSync(join(tmpdir(), 'leister-mysql-kills-'));
  const input = join(dir, 'in.jsonl');
  const { options, schema, t } = await server.newTable(
    'id int, account varchar(9), balance bigint, closes boolean',
  );
  await server.query(
    `CREATE TABLE ${schema}.accounts (account varchar(9) PRIMARY KEY, id int, balance bigint)`,
  );
  const rows = [];
  const report = { seed, kills: 0, killsWithRowsLeft: 0, serverKills: 0 };
  let child;

  function feed() {
    const more = Array.from({ length: ROWS_PER_RUN }, (_, i) => ({
      ...{ id: rows.length + i, account: `a${below(ACCOUNTS)}` },
      ...{ cents: below(1000), closes: below(8) === 0 },
    }));
    rows.push(...more);
    appendFileSync(input, more.map((row) => `${JSON.stringify(row)}\n`).join(''));
  }

  function launch(...flags) {
    feed();
    const args = ['--arg', `input=${input}`, '--arg', `db=${options.url}`, '--state', join(dir, 'state.db')];
    args.push('--workers', String(1 + below(2)), ...flags);
    child = spawn(process.execPath, [bin, 'run', program, ...args], { stdio: ['ignore', 'ignore', 'pipe'] });
    const run = { stderr: '', closed: once(child, 'close') };
    child.stderr.on('data', (text) => (run.stderr += text));
    return run;
  }
  const follow = () => launch('--follow', '--batch-size', String(10 + below(40)));

  async function until(run, check) {
    for (const deadline = Date.now() + 200_000; !(await check()); await sleep(10))
      assert.ok(child.exitCode === null && Date.now() < deadline, `seed ${seed}: ${run.stderr}`);
  }

  const written = async () => (await server.query(`SELECT count(*) AS n FROM ${t}`))[0].n;
  async function advanced(run, by) {
    const goal = Math.min((await written()) + by, rows.length);
    await until(run, async () => (await written()) >= goal);
  }

  /** The entries are those of the input's first rows, each once. Gives their number. */
  async function checkEntries() {
    const shown = await server.query(`SELECT * FROM ${t} ORDER BY id`);
    assert.deepEqual(shown, modelOf(rows.slice(0, shown.length)).entries, `Wrong entries with seed ${seed}`);
    return shown.length;
  }

  /** Before later rows could cover a wrong one. */
  async function checkCaughtUp(run) {
    assert.deepEqual(await run.closed, [0, null], `seed ${seed}: ${run.stderr}`);
    assert.equal(await checkEntries(), rows.length);
    const shown = await server.query(`SELECT * FROM ${schema}.accounts ORDER BY id`);
    assert.deepEqual(shown, modelOf(rows).accounts, `Wrong accounts with seed ${seed}`);
  }

  try {
    for (; report.kills < kills; report.kills++) {
      const run = follow();
      // Every third kill may strike while the run recovers from the one before.
      if (report.kills % 3 === 2) await sleep(200 + below(800));
      else await advanced(run, 1 + below(500));
      await sleep(below(20));
      child.kill('SIGKILL');
      assert.deepEqual(await run.closed, [null, 'SIGKILL'], `seed ${seed}: ${run.stderr}`);
      if ((await checkEntries()) < rows.length) report.killsWithRowsLeft++;
      if (report.kills % 4 === 3) await checkCaughtUp(launch());
    }
    const run = follow();
    await advanced(run, 100);
    await server.kill();
    report.serverKills++;
    feed();
    await until(run, () => run.stderr.includes('is not available'));
    await server.start();
    await advanced(run, Infinity);
    child.kill('SIGINT');
    await run.closed;
    assert.ok(!run.stderr.includes(server.password), 'A message has the password.');
    await checkCaughtUp(launch());
    return { ...report, rows: rows.length };
  } finally {
    child?.kill('SIGKILL');
    rmSync(dir, { recursive: true });
  }
}

export async function soakMysql(settings) {
  const server = await startMysql();
  return killOnMysql(server, settings).finally(() => server.stop());
}
