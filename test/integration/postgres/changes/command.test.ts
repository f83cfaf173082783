// The source under the real command. FULL=1 runs the large transaction at a million rows.
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FULL, workspace } from '../../../e2e/workspace.ts';
import { leister, until } from '../../../support/cli.ts';
import { parseJsonl, root } from '../../../support/files.ts';
import { watch } from '../../store-suite.ts';
import { newDatabase, useServer } from './support.ts';

// One test needs a log to which nothing else writes.
const server = useServer({ autovacuum: 'off' });

async function totalsOf(rows: number) {
  const db = await newDatabase(
    server,
    `CREATE TABLE t (id int PRIMARY KEY, n int, note varchar(100));
     INSERT INTO t SELECT i, i % 100, repeat(md5(i::text), 3) FROM generate_series(1, ${rows}) i`,
  );
  const w = workspace();
  return {
    ...db,
    w,
    args: ['run', join(import.meta.dirname, 'totals.mjs'), '--arg', `db=${db.url}`],
    shown: () => parseJsonl(readFileSync(w.path('totals.jsonl'), 'utf8')),
    expected: async () => (await db.sql('SELECT count(*)::int AS rows, sum(n)::int AS n FROM t'))[0],
  };
}

test('the revenue example follows orders and customers', async () => {
  const example = join(root, 'docs/examples/revenue.mjs');
  const { url, sql } = await newDatabase(
    server,
    `${readFileSync(example, 'utf8')
      .match(/CREATE TABLE .*;/g)!
      .join('')}
     INSERT INTO customers SELECT i, (ARRAY['DE', 'FR', 'NL'])[i % 3 + 1] FROM generate_series(1, 20) i;
     INSERT INTO orders SELECT i, i % 23, i * 7, 'paid' FROM generate_series(1, 500) i`,
  );
  const w = workspace();
  const args = ['run', example, '--arg', `db=${url}`];
  const QUERY = `SELECT country, count(*) AS orders, sum(cents) AS cents FROM orders JOIN customers c ON c.id = customer_id
    WHERE status <> 'cancelled' GROUP BY 1 ORDER BY 1`;
  const reported = () => sql('SELECT * FROM revenue ORDER BY 1');
  await w.ok(...args);
  expect(await reported()).toHaveLength(3);
  expect(await reported()).toEqual(await sql(QUERY));
  const run = w.launch(...args, '--follow');
  for (const change of [
    `UPDATE orders SET status = 'cancelled' WHERE id % 5 = 0`,
    `UPDATE customers SET country = 'BE' WHERE country = 'NL'`,
    `INSERT INTO customers VALUES (21, 'IT'); DELETE FROM orders WHERE id < 40`,
    `UPDATE customers SET id = 22 WHERE id = 1; UPDATE orders SET customer_id = 2, cents = 1 WHERE customer_id = 21`,
  ]) {
    const before = JSON.stringify(await reported());
    await sql(change);
    await until(async () => run.child.exitCode !== null || JSON.stringify(await reported()) !== before);
    expect(await reported(), run.output.stderr).toEqual(await sql(QUERY));
  }
});

const ROWS = FULL ? 1_000_000 : 60_000;

test(
  `a copy and a transaction of ${ROWS} rows each commit whole under a small heap`,
  { timeout: 1_800_000 },
  async () => {
    const { w, args, sql, shown, expected } = await totalsOf(ROWS);
    const env = { ...process.env, NODE_OPTIONS: '--max-old-space-size=256' };
    // The short form has to pass the batch's limit too.
    const limits = FULL ? [] : ['--conf', 'leister.batch.mb=4', '--conf', 'leister.cache.mb=4'];
    const wanted: unknown[] = [];
    for (const change of ['SELECT', 'UPDATE t SET n = n + 1']) {
      await sql(change);
      const { code, stderr } = await leister([...args, ...limits], { cwd: w.cwd, env });
      expect(code, stderr).toBe(0);
      expect(stderr).not.toMatch(/Retrying/);
      wanted.push(await expected());
      expect(shown()).toEqual(wanted);
    }
  },
);

test('a batch size of 1 splits no transaction, and a run ends with its slot confirmed', async () => {
  const { w, args, sql, slots, shown, expected } = await totalsOf(5);
  const wanted = [await expected()];
  await w.ok(...args, '--batch-size', '1');
  for (const change of [
    'UPDATE t SET n = n + 1',
    'DELETE FROM t WHERE id < 3',
    'UPDATE t SET id = -id, n = 0',
  ]) {
    await sql(change);
    wanted.push(await expected());
  }
  const [{ end }] = await sql('SELECT pg_current_wal_lsn() AS end');
  await w.ok(...args, '--batch-size', '1', '--workers', '2');
  expect(shown()).toEqual(wanted);
  const [{ confirmed_flush_lsn: confirmed }] = await slots();
  expect(await sql('SELECT $1::pg_lsn >= $2 AS past', [confirmed, end])).toEqual([{ past: true }]);
});

test('after a TRUNCATE or with an older state a run stops, and its advice leads to the right table', async () => {
  const { w, args, sql, slots, publications, shown, expected } = await totalsOf(5);
  await w.ok(...args, '--state', 's.db');
  copyFileSync(w.path('s.db'), w.path('old.db'));
  await sql('UPDATE t SET n = 7');
  await w.ok(...args, '--state', 's.db');
  w.write('elsewhere/totals.jsonl', `${JSON.stringify(shown()[0])}\n`);
  const old = await leister([...args, '--state', w.path('old.db')], { cwd: w.path('elsewhere') });
  expect(old).toMatchObject({ code: 1, stderr: expect.stringMatching(/ahead of the state/) });

  await sql('TRUNCATE t; INSERT INTO t VALUES (9, 9)');
  const { stderr } = await w.fails(1, /emptied by TRUNCATE/, ...args, '--state', 's.db');
  expect(stderr).not.toContain(server.password);
  await sql(/SELECT pg_drop_replication_slot.*/.exec(stderr)![0]);
  await w.ok(...args, '--state', 's.db', ...['shop', 'rows', 'totals'].flatMap((name) => ['--reset', name]));
  expect(await w.rows('query', 'totals', '--state', 's.db')).toEqual([
    { key: null, value: await expected() },
  ]);
  expect([(await slots()).length, (await publications()).length]).toEqual([1, 1]);
});

test('with its state on the same server, a run is taken over under writes, and its commits do not feed themselves', async () => {
  const { w, args, url, sql, connect, expected } = await totalsOf(5);
  const state = `${url}?namespace=own`;
  const view = watch(state);
  const first = w.launch(...args, '--state', state, '--follow');
  await view.advanced(first, 2);
  const client = await connect();
  let writing = true;
  const writes = (async () => {
    while (writing) await client.query('UPDATE t SET n = n + 1 WHERE id = 1');
  })();
  await view.advanced(first, 5);
  const second = w.launch(...args, '--state', state, '--follow');
  expect(await Promise.race([first.exited, second.exited])).toMatchObject({
    stderr: expect.stringMatching(/Another run has taken over/),
  });
  await view.advanced(second, 5);
  writing = false;
  await writes;
  const { n } = await expected();
  await until(
    async () => (await sql(`SELECT FROM own.state WHERE name = 'totals' AND value ->> 'n' = '${n}'`)).length,
  );

  // Each commit writes to the log, so the next is due in time. A slow machine makes the gap longer, never shorter.
  const startMs = Date.now();
  await view.advanced(second, 1);
  await view.advanced(second, 1);
  expect(Date.now() - startMs).toBeGreaterThan(5000);
});
