// Kills a run that keeps its state in HBase and writes a table there, and then the servers under it.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openReader } from '../../../dist/stores/open-store.js';
import { fedRuns } from '../fed-runs.mjs';

const program = join(import.meta.dirname, 'program.mjs');

/** The state and the table after these rows. */
function modelOf(rows) {
  const [balances, table] = [{}, {}];
  for (const { id, account, cents, closes } of rows) {
    balances[account] = closes ? 0 : (balances[account] ?? 0) + cents;
    if (closes) delete table[account];
    else table[account] = { ...table[account], 'f:id': `${id}`, 'f:balance': `${balances[account]}` };
    if (!closes && cents > 900) table[account]['f:large'] = `${id}`;
  }
  return { balances, table };
}

/** `servers` are killed once each, under a run that must go on. Throws if a result is wrong. */
export async function killOnHBase(hbase, { seed, kills, servers = {} }) {
  const table = await hbase.newTable();
  const state = `${hbase.url}?namespace=${table}`;
  const { rows, below, feed, launch, until, close } = fedRuns(program, {
    seed,
    args: { table, hbase: hbase.url },
    state,
    waitMs: 300_000,
    pollMs: 30,
  });
  const report = { seed, kills: 0, killsInADelivery: 0, serversKilled: [] };
  let reader;
  const follow = () => launch('--follow', '--batch-size', String(10 + below(50)));

  async function committed() {
    reader ??= await openReader(state, {}).catch((error) => assert.equal(error.code, 'NO_STATE'));
    return (await reader?.head())?.rows ?? 0;
  }

  async function advanced(run, by) {
    const before = await committed();
    await until(run, async () => (await committed()) >= before + by);
  }

  /** The server may still finish a commit that was sent, so the state is read between two equal heads. */
  async function checkState() {
    for (;;) {
      const [count, balances] = [await committed(), {}];
      for await (const page of reader.query('balances'))
        for (const { key, value } of page) balances[JSON.parse(key)] = JSON.parse(value);
      if (count !== (await committed())) continue;
      assert.deepEqual(balances, modelOf(rows.slice(0, count)).balances, `Wrong state with seed ${seed}`);
      return count;
    }
  }

  /** Each row is one that was committed, and none has gone back to an earlier one. */
  const newest = {};
  async function checkTable() {
    const shown = await hbase.rows(table);
    const count = await checkState();
    for (const [account, cells] of Object.entries(shown)) {
      const id = Number(cells['f:id']);
      const balance = modelOf(rows.slice(0, id + 1).filter((row) => row.account === account)).balances[
        account
      ];
      const isRight = id < count && id >= (newest[account] ?? 0) && cells['f:balance'] === `${balance}`;
      assert.ok(isRight, `Wrong row ${account} with seed ${seed}: ${JSON.stringify(cells)}`);
      newest[account] = id;
    }
  }

  /** Before later rows could cover a wrong one. */
  async function checkCaughtUp(run) {
    assert.deepEqual(await run.closed, [0, null], `seed ${seed}: ${run.stderr}`);
    assert.equal(await checkState(), rows.length);
    assert.deepEqual(await hbase.rows(table), modelOf(rows).table, `Wrong table with seed ${seed}`);
  }

  try {
    for (; report.kills < kills; report.kills++) {
      const run = follow();
      // Every third kill may strike while the run recovers from the one before.
      if (report.kills % 3 === 2) await sleep(300 + below(1200));
      else await advanced(run, 1 + below(300));
      await sleep(below(100));
      run.child.kill('SIGKILL');
      assert.deepEqual(await run.closed, [null, 'SIGKILL'], `seed ${seed}: ${run.stderr}`);
      const ledger = (await hbase.rows('leister_deliveries'))[table];
      if (JSON.stringify(ledger ?? '').includes('false')) report.killsInADelivery++;
      await checkTable();
      if (report.kills % 4 === 3) await checkCaughtUp(launch());
    }
    for (const [name, server] of Object.entries(servers)) {
      const run = follow();
      await advanced(run, 100);
      await server.kill();
      feed();
      await until(run, () => run.stderr.includes('Retrying: '));
      await server.start();
      await until(run, async () => (await committed()) === rows.length);
      await until(run, async () => (await reader.counts()).undelivered.length === 0);
      run.child.kill('SIGINT');
      await checkCaughtUp(run);
      report.serversKilled.push(name);
    }
    await checkCaughtUp(launch());
    return { ...report, rows: rows.length, txids: (await reader.head()).txid };
  } finally {
    close();
    await reader?.close();
  }
}
