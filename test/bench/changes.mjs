// From a commit in PostgreSQL to the SQLite view of revenue by country, and the rate of catching up on a backlog.
// Usage, after `npm run build`: node test/bench/changes.mjs [--rate 1000] [--seconds 20] [--backlog 100000]
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import Database from 'better-sqlite3';
import { startPostgres } from '../integration/servers/postgres.mjs';
import { fixed, percentile } from './harness/numbers.mjs';
import { bench, inWorkDir, root } from './harness/places.mjs';

const DEFAULTS = { rate: 1000, seconds: 20, backlog: 100_000 };
const { values: given } = parseArgs({
  options: Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: 'string' }])),
});
const [rate, seconds, backlog] = Object.keys(DEFAULTS).map((name) => Number(given[name] ?? DEFAULTS[name]));
const CUSTOMERS = 1000;
const WARM_UP_MS = 3000;
const POLL_MS = 2;
const TARGET_MS = 50;
const ORDER = `INSERT INTO orders (customer_id, cents) VALUES (1 + floor(random() * ${CUSTOMERS}), 1 + floor(random() * 9999))`;

const nowMs = () => performance.timeOrigin + performance.now();
const whole = (number) => Math.round(number).toLocaleString('en');

const children = [];
process.once('exit', () => children.forEach((child) => child.kill('SIGKILL')));

function launch(command, args) {
  const child = spawn(command, args, { stdio: ['ignore', 'ignore', 'pipe'] });
  let said = '';
  child.stderr.on('data', (text) => (said += text));
  children.push(child);
  const done = once(child, 'close').then(([code]) => assert.equal(code, 0, said));
  return { child, done };
}

async function secondsOf(start) {
  const startMs = performance.now();
  await start().done;
  return (performance.now() - startMs) / 1000;
}

/** The processor time of a process's main thread, on Linux. */
function cpuMs(pid) {
  const path = `/proc/${pid}/schedstat`;
  return existsSync(path) ? parseInt(readFileSync(path, 'utf8')) / 1e6 : NaN;
}

const postgres = await startPostgres({ wal_level: 'logical', track_commit_timestamp: 'on' });
const { url, query, bin } = postgres;

async function measure(work) {
  await query(`
    CREATE TABLE customers AS SELECT id, 'c' || id % 20 AS country FROM generate_series(1, ${CUSTOMERS}) id;
    ALTER TABLE customers ADD PRIMARY KEY (id), REPLICA IDENTITY FULL;
    CREATE TABLE orders (id serial PRIMARY KEY, customer_id integer, cents integer)`);
  const run = (job, ...flags) =>
    launch(process.execPath, [
      ...[
        join(root, 'dist/bin.js'),
        'run',
        join(bench, 'jobs/revenue.mjs'),
        '--state',
        join(work, `${job}.db`),
      ],
      ...['--arg', `db=${url}`, '--arg', `job=${job}`, ...flags],
    ]);
  await run('revenue').done;
  const view = new Database(join(work, 'revenue.db'), { readonly: true });
  const ordersShown = view
    .prepare(`SELECT total(value ->> 'orders') FROM state WHERE name = 'revenue'`)
    .pluck();
  const version = view.prepare('PRAGMA data_version').pluck();
  async function checkView() {
    const shown = view.prepare(
      `SELECT key ->> '$' AS country, value ->> 'cents' AS cents FROM state WHERE name = 'revenue' ORDER BY 1`,
    );
    const wanted = await query(
      'SELECT country, sum(cents)::float8 AS cents FROM orders JOIN customers c ON c.id = customer_id GROUP BY 1 ORDER BY 1',
    );
    assert.deepEqual(shown.all(), wanted);
  }

  // Each transaction adds one order, so the view's count says which of them it has.
  const follower = run('revenue', '--follow');
  let sender;
  while (!(sender = (await query('SELECT active_pid FROM pg_replication_slots'))[0].active_pid))
    await sleep(50);
  writeFileSync(join(work, 'order.sql'), ORDER);
  const flags = [
    `--rate=${rate}`,
    `--time=${seconds + WARM_UP_MS / 1000}`,
    '--client=8',
    '--protocol=prepared',
  ];
  const writer = launch(join(bin, 'pgbench'), [
    '--no-vacuum',
    ...flags,
    '--file',
    join(work, 'order.sql'),
    url,
  ]);
  const cpuBefore = [follower.child.pid, sender].map(cpuMs);
  let commitsMs;
  const written = writer.done.then(async () => {
    const rows = await query(
      'SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8 * 1000 AS ms FROM orders ORDER BY 1',
    );
    commitsMs = rows.map(({ ms }) => ms);
  });
  const shownMs = [];
  let commits = 0;
  for (let seen; shownMs.length !== commitsMs?.length; await sleep(POLL_MS)) {
    if (follower.child.exitCode !== null) await follower.done;
    if (seen === (seen = version.get())) continue;
    const [orders, atMs] = [ordersShown.get(), nowMs()];
    if (orders > shownMs.length) commits++;
    while (shownMs.length < orders) shownMs.push(atMs);
  }
  await written;
  const [ownUs, senderUs] = [follower.child.pid, sender].map(
    (pid, i) => ((cpuMs(pid) - cpuBefore[i]) * 1000) / commitsMs.length,
  );
  follower.child.kill('SIGTERM');
  await follower.done;
  await checkView();
  const latencies = commitsMs.flatMap((ms, i) => (ms < commitsMs[0] + WARM_UP_MS ? [] : shownMs[i] - ms));
  const [p50, p99, most] = [0.5, 0.99, 1].map((share) => fixed(percentile(latencies, share), 1));
  console.log(
    `${whole(latencies.length / seconds)} transactions/s: p50 ${p50} ms, p99 ${p99} ms (target ${TARGET_MS}), at most ${most} ms\n` +
      `${fixed(commitsMs.length / commits, 1)} transactions a commit. Processor time for each: ` +
      `${whole(ownUs)} µs in Leister, ${whole(senderUs)} µs in the server's sender\n`,
  );

  await run('count').done;
  await query('CREATE PUBLICATION peer FOR TABLE orders, customers');
  await query(`SELECT pg_create_logical_replication_slot('peer', 'pgoutput')`);
  const startUp = await secondsOf(() => run('revenue'));
  await query(
    `DO $$ BEGIN SET synchronous_commit = off; FOR i IN 1..${backlog} LOOP ${ORDER}; COMMIT; END LOOP; END $$`,
  );
  await query('CHECKPOINT');
  const [{ end }] = await query('SELECT pg_current_wal_lsn() AS end');
  const readers = {
    'pg_recvlogical, into nothing': () =>
      launch(join(bin, 'pg_recvlogical'), [
        ...['--dbname', url, '--slot=peer', '--start', '--no-loop', `--endpos=${end}`, '--fsync-interval=0'],
        ...['--file', devNull, '--option=proto_version=1', '--option=publication_names=peer'],
      ]),
    'Leister, counting the changes': () => run('count'),
    'Leister, revenue by country': () => run('revenue'),
  };
  console.log(
    `| ${whole(backlog)} transactions of one row | seconds | transactions/s |\n| --- | --- | --- |`,
  );
  for (const [name, start] of Object.entries(readers)) {
    const took = await secondsOf(start);
    console.log(`| ${name} | ${fixed(took, 2)} | ${whole(backlog / took)} |`);
  }
  console.log(
    `\nEach time is that of a whole process. With nothing to read, Leister's takes ${fixed(startUp, 2)} s.`,
  );
  await checkView();
  view.close();
  const counted = new Database(join(work, 'count.db'), { readonly: true });
  const changes = counted.prepare(`SELECT value FROM state WHERE name = 'changes'`).pluck().get();
  assert.equal(changes, CUSTOMERS + commitsMs.length + backlog);
  counted.close();
}

await inWorkDir(measure).finally(() => postgres.stop());
