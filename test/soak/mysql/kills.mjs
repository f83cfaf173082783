// Kills a run that inserts into one table of MySQL and upserts and deletes in another, and then the server under it.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startMysql } from '../../integration/servers/mysql.mjs';
import { fedRuns } from '../fed-runs.mjs';

const program = join(import.meta.dirname, 'program.mjs');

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
  const { options, schema, t } = await server.newTable(
    'id int, account varchar(9), balance bigint, closes boolean',
  );
  await server.query(
    `CREATE TABLE ${schema}.accounts (account varchar(9) PRIMARY KEY, id int, balance bigint)`,
  );
  const { rows, below, feed, launch, until, close } = fedRuns(program, {
    seed,
    args: { db: options.url },
    waitMs: 200_000,
    pollMs: 10,
  });
  const report = { seed, kills: 0, killsWithRowsLeft: 0, serverKills: 0 };
  const follow = () => launch('--follow', '--batch-size', String(10 + below(40)));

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
      run.child.kill('SIGKILL');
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
    run.child.kill('SIGINT');
    await run.closed;
    assert.ok(!run.stderr.includes(server.password), 'A message has the password.');
    await checkCaughtUp(launch());
    return { ...report, rows: rows.length };
  } finally {
    close();
  }
}

export async function soakMysql(settings) {
  const server = await startMysql();
  return killOnMysql(server, settings).finally(() => server.stop());
}
