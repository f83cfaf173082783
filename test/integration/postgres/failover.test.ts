// A primary with a synchronous standby. The last test kills the primary.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Database } from '../../../src/io/postgres/database.ts';
import { postgresServer } from '../../../src/stores/postgres/server.ts';
import { collect, commit, nextCommit, put } from '../../stores/support.ts';
import { until } from '../../support/cli.ts';
import { movableAddress } from '../servers/address.mjs';
import { startPgBouncer } from '../servers/pgbouncer.mjs';
import { startPostgres } from '../servers/postgres.mjs';
import { expectRefusal, newReader } from './changes/support.ts';
import { openSink, openStore, ownedStore, payments, unreachable } from './support.ts';

let primary, standby, replication;
const via = ({ port }) => primary.url.replace(`:${primary.port}/`, `:${port}/`);

beforeAll(async () => {
  // It hides the warning by which the server tells of a cancelled wait.
  primary = await startPostgres({ client_min_messages: 'error' });
  replication = await movableAddress(primary.port);
  standby = await startPostgres({}, { primary: via(replication) });
  await primary.query(`ALTER SYSTEM SET synchronous_standby_names = '*'`);
  await primary.query('SELECT pg_reload_conf()');
  await until(
    async () => (await primary.query(`SELECT FROM pg_stat_replication WHERE sync_state = 'sync'`)).length,
  );
});
afterAll(async () => {
  await Promise.all([standby?.stop(), primary?.stop()]);
  replication?.close();
});

async function replayed() {
  const [{ lsn }] = await primary.query('SELECT pg_current_wal_flush_lsn() AS lsn');
  await until(async () => (await standby.query('SELECT WHERE pg_last_wal_replay_lsn() >= $1', [lsn])).length);
}

/** The standby goes on acknowledging commits, and shows none of them. */
async function lag() {
  await replayed();
  await standby.query('SELECT pg_wal_replay_pause()');
  await until(
    async () => (await standby.query(`SELECT WHERE pg_get_wal_replay_pause_state() = 'paused'`)).length,
  );
}

/** Ends the wait of commits for the standby, which leaves them visible. Says how many there were. */
async function endWaits(how: 'cancel' | 'terminate') {
  const waiting = `pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = 'leister'`;
  return (await primary.query(`SELECT pg_${how}_backend(pid) FROM ${waiting}`)).length;
}

/** The action must wait for the standby, and must not succeed without it. */
async function expectUnacknowledged(action: Promise<unknown>, how: 'cancel' | 'terminate' = 'cancel') {
  let outcome;
  void action.then(
    (result) => (outcome = { result }),
    (error) => (outcome = error),
  );
  await until(async () => outcome || (await endWaits(how)));
  expect(await until(() => outcome)).toMatchObject(unreachable());
}

function database(url: string) {
  const db = new Database(url);
  onTestFinished(() => db.close());
  return db;
}

test('what a standby refuses is retried, and a feature that no server has is not', async () => {
  await primary.query(`CREATE UNLOGGED TABLE scratch (n integer PRIMARY KEY); CREATE TABLE kept (n integer);
    CREATE FUNCTION raises() RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE feature_not_supported; END $$`);
  await replayed();
  for (const text of [
    'SELECT FROM scratch',
    'INSERT INTO kept VALUES (1)',
    'BEGIN READ WRITE',
    'BEGIN ISOLATION LEVEL SERIALIZABLE',
    'BEGIN; LOCK kept',
    'SELECT pg_current_wal_insert_lsn()',
    'SELECT pg_current_wal_flush_lsn()',
    'SELECT pg_current_xact_id()',
  ]) {
    await expect.soft(database(standby.url).query(text), text).rejects.toMatchObject(unreachable());
  }
  const serializable = `${standby.url}?options=-c%20default_transaction_isolation%3Dserializable`;
  await expect.soft(database(serializable).query('SELECT 1')).rejects.toMatchObject(unreachable());
  const deleting = openSink(standby.url, 'scratch', { key: ['n'], deleted: () => false });
  await expect.soft(deleting).rejects.toMatchObject(unreachable());
  const source = newReader({ url: standby.url, tables: ['kept'] });
  await expect(source.check()).rejects.toMatchObject({ code: 'UNREACHABLE' });
  for (const { url } of [primary, standby]) {
    await expectRefusal(database(url).query('SELECT raises()'), /feature_not_supported/);
    await expectRefusal(database(url).query('SELECT FROM other.public.t'), /cross-database/);
  }
});

test('a run reads nothing from a standby, which may be behind, while a reader may', async () => {
  const store = await ownedStore(primary.url, 'behind');
  await commit(store, put('"a"', 1));
  await lag();
  onTestFinished(() => standby.query('SELECT pg_wal_replay_resume()'));
  await commit(store, put('"a"', 2));
  const next = await nextCommit(store, put('"a"', 3));
  const moved = await openStore(standby.url, 'behind');
  for (const call of [
    () => moved.head(),
    () => moved.readEntries('s', ['"a"'], ['']),
    () => moved.readRanges('s', [{ key: '"a"', from: '', to: 'z', limit: 1 }]),
    () => moved.readTimers('s', 'event', { limit: 1, task: 0, tasks: 1 }),
    () => moved.isEmpty('s'),
    () => moved.partitions(),
    () => moved.nextDelivery('out'),
    () => moved.sinkMark('out'),
    () => collect(moved.query('s')),
    () => moved.stage(next, put('"a"', 3)),
    () => moved.commit(next),
    () => moved.recover('me', false),
  ]) {
    await expect
      .soft(
        call().catch((error) => error),
        String(call),
      )
      .resolves.toMatchObject(unreachable());
  }
  const reader = await postgresServer.read(`${standby.url}?namespace=behind`);
  onTestFinished(() => reader.close());
  expect(await collect(reader.query('s'))).toMatchObject([{ value: 1 }]);
});

test.for(['cancel', 'terminate'] as const)(
  'nothing acts on a commit that the standby lacks, after its wait is ended by pg_%s_backend',
  async (how) => {
    const store = await ownedStore(primary.url, how);
    const other = await openStore(primary.url, how);
    await primary.query(`CREATE TABLE t_${how} (n integer)`);
    const write = await openSink(primary.url, `t_${how}`);
    const next = await nextCommit(store, put('"a"', 1), { outbox: [{ sink: 'out', rows: '[1]' }] });
    await other.head();
    standby.pause();
    onTestFinished(() => void standby.resume());
    // What is known to be on the standby is read without it.
    expect((await other.head()).txid).toBe(0);

    await expectUnacknowledged(store.commit(next), how);
    expect(await primary.query(`SELECT txid FROM ${how}.head`)).toEqual([{ txid: '1' }]);
    for (const one of [store, other]) {
      await expectUnacknowledged(one.head(), how);
      await expectUnacknowledged(one.nextDelivery('out'), how);
      await expectUnacknowledged(one.partitions(), how);
    }
    await expectUnacknowledged(store.recover('me', false), how);
    // The second finds the txid there, and writes no row.
    for (let tries = 0; tries < 2; tries++) await expectUnacknowledged(write(1, { n: 1 }), how);

    standby.resume();
    await write(1, { n: 1 });
    expect(await primary.query(`SELECT * FROM t_${how}`)).toEqual([{ n: 1 }]);
    expect([(await other.head()).txid, (await other.nextDelivery('out'))?.txid]).toEqual([1, 1]);
    standby.pause();
    await expectUnacknowledged(other.updateSink('me', 'out', { mark: '1' }), how);
    await expectUnacknowledged(other.sinkMark('out'), how);
  },
);

test('runs are exact through a kill of the primary and the promotion of the standby', async () => {
  const address = await movableAddress(primary.port);
  onTestFinished(address.close);
  const bouncer = await startPgBouncer({ ...primary, port: address.port });
  onTestFinished(bouncer.stop);
  let current = primary;
  const inputs = await Promise.all(
    [via(address), bouncer.urlOf('transaction')].map((url) => payments(url, (text) => current.query(text))),
  );
  const runs = inputs.map((input, i) => {
    input.add(20);
    return input.w.launch(...input.args, '--follow', '--batch-size', '5', '--workers', `${i + 1}`);
  });
  const advanced = (to?: 'the end') => Promise.all(inputs.map((input, i) => input.advanced(runs[i], to)));
  const add = (count: number) => inputs.forEach((input) => input.add(count));
  await advanced();
  const store = await ownedStore(via(address), 'staging');
  const staged = await nextCommit(store, put('"a"', 1));
  const silenced = await movableAddress(primary.port);
  onTestFinished(silenced.close);
  const forgotten = await openStore(via(silenced), 'staging');
  silenced.silence();
  silenced.moveTo(standby.port);
  // No packet tells it that its server is gone.
  const stranded = forgotten.head().catch((error) => error);

  await lag();
  add(30);
  await advanced();
  // From here on the primary's commits never reach the standby.
  replication.silence();
  add(40);
  const allSay = (words: RegExp) =>
    runs.every(({ child, output }) => child.exitCode !== null || words.test(output.stderr));
  await until(() => endWaits('cancel').then(() => allSay(/has not acknowledged/)));
  await until(() => endWaits('terminate'));
  address.moveTo(standby.port);
  await primary.kill();
  await until(() => allSay(/read-only transaction|during recovery/));
  await standby.query('SELECT pg_promote()');
  current = standby;

  await expect(store.commit(staged)).rejects.toMatchObject(unreachable('in the middle of a batch'));
  expect((await store.head()).txid).toBe(0);
  add(20);
  await advanced('the end');
  for (const [i, run] of runs.entries()) {
    run.child.kill('SIGTERM');
    expect((await run.exited).code, run.output.stderr).toBe(0);
    await inputs[i].expectExact();
  }
  expect(await stranded).toMatchObject(unreachable('another server'));
});
