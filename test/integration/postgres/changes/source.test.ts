import { setTimeout as sleep } from 'node:timers/promises';
import { readPostgresChanges } from 'leister/postgres';
import { checkSource } from 'leister/testing';
import { expect, onTestFinished, test } from 'vitest';
import { until } from '../../../support/cli.ts';
import { newDatabase, newReader, useServer } from './support.ts';

const server = useServer({ wal_sender_timeout: '1s' });

const T = 'CREATE TABLE t (id int PRIMARY KEY, n int)';
const fill = (rows: number) => `INSERT INTO t SELECT i, 0 FROM generate_series(1, ${rows}) i`;
const ALL = 'SELECT * FROM t ORDER BY id';

async function following(setUp = T, tables = ['t']) {
  const db = await newDatabase(server, setUp);
  const reader = newReader({ url: db.url, tables });
  await reader.run();
  return { ...db, reader };
}

test('keeps the contract of a source, but cannot be rewound', async () => {
  const newInput = async () => {
    const { url, sql, slots, publications } = await newDatabase(
      server,
      'CREATE TABLE t (id int PRIMARY KEY)',
    );
    return {
      source: () => readPostgresChanges({ url, tables: ['t'] }),
      add: (rows) => sql('INSERT INTO t SELECT unnest($1::int[])', [rows.map(({ id }) => id)]),
      contents: async () => [(await slots()).length, await publications()],
    };
  };
  const { skipped } = await checkSource(newInput, { pick: ({ row }) => row });
  expect(skipped.map(({ rule }) => rule)).toEqual(['rewind']);
});

test.for([
  ['bigint', 'int', false],
  ['varchar(3)', 'text', false],
  ['numeric(9, 2)', 'numeric(9, 2)', false],
  ['uuid', 'uuid', false],
  ['numeric', 'numeric', true],
  ['numeric(9, 2)', 'int', true],
  ['char(5)', 'varchar(5)', true],
  ['date', 'date', true],
])('a key of %s, referred to by %s, brings a warning: %s', async ([key, reference, warns]) => {
  const { url } = await newDatabase(
    server,
    `CREATE TABLE a (id ${key} PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, a ${reference} REFERENCES a);
     ALTER TABLE a REPLICA IDENTITY FULL; ALTER TABLE b REPLICA IDENTITY FULL`,
  );
  const reader = newReader({ url, tables: ['a', 'b'] });
  await reader.check();
  expect(reader.notices.some((text) => /b\.a \(.*\) refers to .*a\.id/.test(text))).toBe(warns);
});

test('gives the rows that exist and then their changes, and a changed key as a delete and an insert', async () => {
  const { sql, reader, slots, publications } = await following(
    `${T}; ${fill(2)}; CREATE TABLE pairs (b text, a int, PRIMARY KEY (a, b)); CREATE TABLE other (n int)`,
    ['t', 'public.pairs'],
  );
  expect(reader.changes).toEqual(
    [1, 2].map((id) => ({ table: 't', op: 'insert', key: id, row: { id, n: 0 } })),
  );
  await sql(`UPDATE t SET n = NULL WHERE id = 1; UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 1;
    INSERT INTO pairs VALUES ('x', 1); INSERT INTO other VALUES (1); UPDATE other SET n = 2`);
  await sql('BEGIN; DELETE FROM t; ROLLBACK');
  expect(await reader.run()).toEqual([
    { table: 't', op: 'update', key: 1, row: { id: 1, n: null } },
    { table: 't', op: 'delete', key: 2, row: null },
    { table: 't', op: 'insert', key: 3, row: { id: 3, n: 0 } },
    { table: 't', op: 'delete', key: 1, row: null },
    { table: 'public.pairs', op: 'insert', key: [1, 'x'], row: { a: 1, b: 'x' } },
  ]);
  expect(await reader.run()).toEqual([]);
  expect(await slots()).toMatchObject([{ active: false, confirmed_flush_lsn: reader.position.lsn }]);
  expect(await publications()).toHaveLength(1);
});

test.each([1, 7, 1000])(
  'under steady transfers every whole position has their sum, with reads of %i',
  async (limit) => {
    const db = await newDatabase(server, `${T}; ${fill(300)}; CREATE TABLE u (LIKE t INCLUDING ALL)`);
    let writing = true;
    const writers = [1, 2].map(async (writer) => {
      const client = await db.connect();
      for (let i = writer; writing && i < 1500; i += 2) {
        await client.query(
          `UPDATE t SET n = n - ${i} WHERE id = ${(i % 300) + 1}; INSERT INTO u VALUES (${i}, ${i})`,
        );
      }
    });
    const reader = newReader({ url: db.url, tables: ['t', 'u'] });
    const amounts = new Map();
    const runOnce = async () => {
      const commits = await reader.drain(limit);
      await reader.source.close();
      for (const rows of commits) {
        for (const { table, key, row } of rows) amounts.set(table + key, row.n);
        expect([...amounts.values()].reduce((a, b) => a + b)).toBe(0);
        expect(amounts.size).toBeGreaterThanOrEqual(300);
      }
    };
    for (let runs = 0; runs < 3; runs++) await runOnce();
    writing = false;
    await Promise.all(writers);
    await runOnce();
    expect(reader.rowsOf('t')).toEqual(await db.sql(ALL));
    expect(reader.rowsOf('u')).toEqual(await db.sql('SELECT * FROM u ORDER BY id'));
  },
);

test('a copy that is cut short starts again, under the same slot, and sees what came meanwhile', async () => {
  const { url, sql, slots, publications } = await newDatabase(server, `${T}; ${fill(50)}`);
  const first = newReader({ url, tables: ['t'] });
  const claim = await first.readWhole(undefined);
  // Until the slot's name is in the state, a kill would leave a slot that nothing knows.
  expect(await first.read(claim.position)).toEqual({ rows: [], position: undefined });
  expect(await slots()).toEqual([]);
  first.commit(claim);
  expect(await first.read(first.position, 10)).toMatchObject({ partial: true });
  await first.source.close();
  await sql('DELETE FROM t WHERE id < 20');
  const second = newReader({ url, tables: ['t'] }, first);
  await second.run(10);
  expect(second.rowsOf('t')).toEqual(await sql(ALL));
  expect(await slots()).toMatchObject([{ slot_name: claim.position.slot }]);
  expect(await publications()).toHaveLength(1);
});

test('the copy waits for an open transaction, even past the read that began it, and has its rows once', async () => {
  const db = await newDatabase(server, T);
  const client = await db.connect();
  await client.query(`BEGIN; ${fill(3)}`);
  const reader = newReader({ url: db.url, tables: ['t'] });
  reader.commit(await reader.readWhole(undefined));
  const abandoned = reader.read(reader.position).catch(({ code }) => code);
  await until(() => reader.notices.some((text) => /waits for transactions/.test(text)));
  const run = reader.run();
  await client.query('COMMIT');
  expect(await abandoned).toBe('UNREACHABLE');
  await run;
  await reader.run();
  expect(reader.rowsOf('t')).toEqual(await db.sql(ALL));
});

test('what was read but not committed is read again, and is never confirmed', async () => {
  const { sql, reader, slots } = await following();
  const start = reader.position;
  for (const id of [1, 2, 3]) await sql(`INSERT INTO t VALUES (${id}, 0), (${id + 10}, 0), (${id + 20}, 0)`);
  const one = await reader.readWhole(start, 2);
  const two = await reader.readWhole(one.position, 2);
  expect([one, two].map(({ rows }) => rows.map(({ key }) => key))).toEqual([
    [1, 11, 21],
    [2, 12, 22],
  ]);
  const inside = await reader.read(two.position, 2);
  expect(inside.partial).toBe(true);
  expect((await reader.readWhole(one.position, 2)).rows).toEqual(two.rows);
  await expect(reader.read(inside.position)).rejects.toMatchObject({ code: 'UNREACHABLE' });
  // Two at once: the first was abandoned, and may fail.
  const [, again] = await Promise.allSettled([reader.read(start, 2), reader.readWhole(start, 2)]);
  expect(again).toMatchObject({ value: { rows: one.rows } });
  await reader.source.close();
  expect(await slots()).toMatchObject([{ confirmed_flush_lsn: start.lsn }]);
  await reader.run();
  expect(reader.rowsOf('t')).toEqual(await sql(ALL));
});

test('a commit that starts at the very byte where the last one ended is not skipped', async () => {
  const db = await following();
  const [a, b] = [await db.connect(), await db.connect()];
  await a.query('BEGIN; INSERT INTO t VALUES (1, 0), (2, 0)');
  await b.query('BEGIN; INSERT INTO t VALUES (3, 0)');
  await a.query('COMMIT');
  await b.query('COMMIT');
  db.reader.commit(await db.reader.readWhole(db.reader.position, 1));
  await db.reader.source.close();
  expect(await db.reader.run()).toMatchObject([{ key: 3 }]);
});

test('a run reads commits that have not reached the disk yet', async () => {
  const { sql, reader } = await following();
  for (const id of [1, 2, 3]) {
    await sql(`SET synchronous_commit = off; INSERT INTO t VALUES (${id}, 0)`);
    expect(await reader.run()).toMatchObject([{ key: id }]);
  }
});

test('a reader that pauses inside a large transaction holds the server back, and keeps its connection', async () => {
  const { sql, reader, slots } = await following(
    'CREATE TABLE t (id int PRIMARY KEY, body text); ALTER TABLE t REPLICA IDENTITY FULL',
  );
  await sql(`INSERT INTO t SELECT i, repeat('x', 100000) FROM generate_series(1, 600) i`);
  const first = await reader.read(reader.position);
  expect(first.partial).toBe(true);
  expect(first.rows.length).toBeLessThan(20);
  const [{ active_pid: pid }] = await slots();
  const isHeld = async () =>
    (await sql(`SELECT FROM pg_stat_activity WHERE pid = ${pid} AND wait_event ~* 'WalSenderWriteData'`))
      .length;
  await until(isHeld);
  // Twice the server's wal_sender_timeout.
  await sleep(2000);
  await until(isHeld);
  const rest = await reader.readWhole(first.position);
  expect(first.rows.length + rest.rows.length).toBe(600);
});

test('a following reader is woken by a commit, and keeps its slot moving while only others are written', async () => {
  const { sql, reader, slots } = await following();
  reader.context.follow = true;
  const { signal } = new AbortController();
  await reader.drain();
  const woken = reader.source.wait('log', signal);
  await sql(fill(1));
  await woken;
  await until(async () => (await reader.drain()).length);

  await server.query('CREATE TABLE elsewhere AS SELECT generate_series(1, 50000)');
  const [{ lsn }] = await sql('SELECT pg_current_wal_flush_lsn() AS lsn');
  let wakes = 0;
  while ((await sql(`SELECT $1::pg_lsn < $2 AS behind`, [reader.position.lsn, lsn]))[0].behind) {
    await reader.source.wait('log', signal);
    expect(await reader.drain()).toEqual([]);
    wakes++;
  }
  expect(wakes).toBeLessThan(10);
  await until(async () => (await slots())[0].confirmed_flush_lsn === reader.position.lsn);
});

test('two states of one pipeline get a slot each, and the second tells of the first', async () => {
  const { url, sql, reader, slots } = await following();
  const second = newReader({ url, tables: ['t'] });
  await second.run();
  expect(second.notices.join()).toContain(`pg_drop_replication_slot('${reader.position.slot}')`);
  await sql(fill(2));
  expect(await second.run()).toHaveLength(2);
  expect(await reader.run()).toHaveLength(2);
  expect(await slots()).toHaveLength(2);
});

test('a slot that another reader has is waited for', async () => {
  const { url, reader } = await following();
  await reader.drain();
  const rival = newReader({ url, tables: ['t'] }, reader);
  await rival.check();
  await expect(rival.drain()).rejects.toMatchObject({
    code: 'UNREACHABLE',
    message: expect.stringMatching(/is active for PID/),
  });
  await reader.source.close();
  await rival.run();
});

test('check writes nothing, and allows for a run that moves the slot meanwhile', async () => {
  const { url, sql, slots, publications } = await newDatabase(server, T);
  const live = newReader({ url, tables: ['t'] });
  await live.check();
  expect([await slots(), await publications()]).toEqual([[], []]);
  await live.drain();
  live.context.follow = true;
  const moveOn = async (id: number) => {
    const before = live.position;
    await sql(`INSERT INTO t VALUES (${id}, 0)`);
    await until(async () => (await live.drain()).length);
    await until(async () => (await slots())[0].confirmed_flush_lsn === live.position.lsn);
    return before;
  };
  const next = newReader({ url, tables: ['t'] }, { position: await moveOn(1) });
  // A position that stays behind is that of an older copy.
  for (let tries = 0; tries < 2; tries++) await expect(next.check()).rejects.toThrow(/ahead of the state/);
  next.position = await moveOn(2);
  await next.check();
});

test('long values that an update leaves alone are filled in, also in a key', async () => {
  const long = (hashes: number) =>
    `(SELECT string_agg(md5(i::text), '') FROM generate_series(1, ${hashes}) i)`;
  const { sql, reader } = await following(
    `CREATE TABLE t (id int PRIMARY KEY, n int, body text); ALTER TABLE t REPLICA IDENTITY FULL;
     CREATE TABLE keyed (id text PRIMARY KEY, n int, price numeric(12, 2));
     INSERT INTO t VALUES (1, 0, ${long(2000)}); INSERT INTO keyed VALUES (${long(75)}, 0, 1.5)`,
    ['t', 'keyed'],
  );
  await sql('UPDATE t SET n = 1; UPDATE t SET id = 2; UPDATE keyed SET n = 1');
  expect((await reader.run()).map(({ op }) => op)).toEqual(['update', 'delete', 'insert', 'update']);
  expect(reader.rowsOf('t')).toEqual(await sql(ALL));
  expect(reader.rowsOf('keyed')).toEqual(await sql('SELECT * FROM keyed'));
});

test('a partitioned table is one table, whose rows may move and whose partitions may be added', async () => {
  const { sql, reader } = await following(`
    CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE high (gone int, n int, id int NOT NULL); ALTER TABLE high DROP gone;
    ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20); ${fill(15)}`);
  await sql('UPDATE t SET n = id * 2; UPDATE t SET id = 19 WHERE id = 1');
  await sql(`CREATE TABLE top PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (25, 1)`);
  await sql(`CREATE TABLE spare (LIKE t); ALTER TABLE t ATTACH PARTITION spare FOR VALUES FROM (30) TO (40)`);
  await reader.drain();
  reader.context.follow = true;
  await sql(`CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (35, 2), (99, 3)`);
  await until(async () => (await reader.drain()).length);
  expect(reader.rowsOf('t')).toEqual(await sql(ALL));
});

test('DDL is not missed when the log has its transaction before other sessions can see it', async () => {
  const db = await following(
    'CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE u (id int PRIMARY KEY)',
    ['t', 'u'],
  );
  const { reader, sql } = db;
  const client = await db.connect();
  const setStandby = async (name: string) => {
    await server.query(`ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
    await server.query('SELECT pg_reload_conf()');
  };
  onTestFinished(() => setStandby(''));
  await reader.drain();
  reader.context.follow = true;

  /** A commit that waits for a standby is in the log, and is not visible. */
  async function readWhileHidden(statements: string) {
    await setStandby('absent');
    await until(
      async () => (await client.query('SHOW synchronous_standby_names')).rows[0].synchronous_standby_names,
    );
    // The checkpointer is the one to tell sessions that there is a standby to wait for.
    await server.query('CHECKPOINT');
    const written = client.query(statements);
    await until(async () => (await sql(`SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)).length);
    const [{ now }] = await sql('SELECT now()::text');
    const read = until(async () => (await reader.drain()).length).catch((error) => error);
    const looked = `SELECT FROM pg_stat_activity WHERE query ~ '^EXECUTE' AND state = 'idle' AND query_start > $1`;
    await until(async () => (await sql(looked, [now])).length);
    await setStandby('');
    await written;
    return read;
  }

  await readWhileHidden(`CREATE TABLE rest PARTITION OF t DEFAULT; ${fill(3)}; INSERT INTO u VALUES (1)`);
  expect(reader.rowsOf('t')).toEqual(await sql(ALL));
  expect((await readWhileHidden('INSERT INTO u VALUES (2); DROP TABLE rest')).message).toMatch(
    /a partition of public\.t/,
  );
  expect(reader.rowsOf('u')).toEqual([{ id: 1 }]);
});

test('names stay names, and generated columns are left out alike', async () => {
  const odd = `A"; DROP TABLE t; --'.\\`;
  const quoted = `"${odd.replaceAll('"', '""')}"`;
  const table = `${quoted}.${quoted}`;
  const { url, sql, publications } = await newDatabase(
    server,
    `CREATE SCHEMA ${quoted}; CREATE TABLE ${table} (${quoted} int PRIMARY KEY, __proto__ int,
       twice int GENERATED ALWAYS AS (__proto__ * 2) STORED);
     ALTER TABLE ${table} REPLICA IDENTITY FULL; INSERT INTO ${table} VALUES (1, 5)`,
  );
  const reader = newReader({ url, tables: [`${odd}.${odd}`], slot: '1_odd', publication: `${odd}, b` });
  await reader.run();
  await sql(`UPDATE ${table} SET __proto__ = 6`);
  await reader.run();
  expect(reader.changes.map(({ row }) => Object.entries(row).flat())).toEqual([
    [odd, 1, '__proto__', 5],
    [odd, 1, '__proto__', 6],
  ]);
  expect(reader.notices.join()).toMatch(/lack its generated column "twice"/);
  expect(await publications()).toMatchObject([{ pubname: `${odd}, b` }]);
});

test("a user who only reads can use the owner's publication, whatever else that has", async () => {
  const { url, sql } = await newDatabase(
    server,
    `${T}; ${fill(2)}; CREATE TABLE other (id int PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES;
     CREATE USER onlooker REPLICATION PASSWORD '${server.password}'; GRANT SELECT ON t TO onlooker`,
  );
  const reader = newReader({
    url: url.replace('leister:', 'onlooker:'),
    tables: ['t'],
    publication: 'everything',
  });
  await reader.run();
  await sql('INSERT INTO other VALUES (1); TRUNCATE other; UPDATE t SET n = 1');
  expect(await reader.run()).toHaveLength(2);
  expect(reader.rowsOf('t')).toEqual(await sql(ALL));
});

test('upkeep that changes no row is no reason to stop', async () => {
  const { sql, reader } = await following(`CREATE TYPE mood AS ENUM ('sad'); ${T}; ${fill(3)};
    ALTER TABLE t ADD note varchar(10) DEFAULT 'x', ADD mood mood`);
  for (const statement of [
    'VACUUM FULL t',
    'ALTER TABLE t ALTER n SET NOT NULL, ALTER n SET DEFAULT 1, ALTER note TYPE varchar(20)',
    'CREATE INDEX ON t (n); ANALYZE t; GRANT SELECT ON t TO PUBLIC',
    'REINDEX TABLE CONCURRENTLY t',
    'VACUUM FREEZE',
    `ALTER TYPE mood ADD VALUE 'glad'`,
    'ALTER TABLE t REPLICA IDENTITY USING INDEX t_pkey',
    'ALTER TABLE t RENAME TO away; UPDATE away SET n = n + 1; ALTER TABLE away RENAME TO t',
  ]) {
    await sql(statement);
    await sql('UPDATE t SET n = n + 1');
    await reader.run();
  }
  expect(reader.rowsOf('t')).toEqual(await sql(ALL));
});

/** A type, a literal, its value, and its value in a key if it may be one. */
const VALUES: [string, string, unknown, unknown?][] = [
  ['smallint', '-7', -7, -7],
  ['bigint', '9007199254740991', 9007199254740991, 9007199254740991],
  ['bigint', '-9007199254740993', -9007199254740993n, -9007199254740993n],
  ['numeric', '12345678901234567890.10', '12345678901234567890.10', '12345678901234567890.10'],
  ['float8', '0.30000000000000004', 0.1 + 0.2, 0.1 + 0.2],
  ['float8', 'NaN', NaN, 'NaN'],
  ['real', '-Infinity', -Infinity, -Infinity],
  ['boolean', 'no', false, false],
  ['text', '\ufeffa\tb\n\\N \\ \r\b\f\v\x01 é😀', '\ufeffa\tb\n\\N \\ \r\b\f\v\x01 é😀'],
  ['text', '\\N', '\\N', '\\N'],
  ['text', '', '', ''],
  ['char(4)', 'a', 'a   ', 'a   '],
  ['bytea', '\\x00ff5c', Buffer.from([0, 255, 92]), '\\x00ff5c'],
  ['date', '2024-02-29', new Date('2024-02-29T00:00Z'), '2024-02-29'],
  ['date', '0044-03-15 BC', new Date('-000043-03-15T00:00Z'), '0044-03-15 BC'],
  [
    'timestamp',
    '2024-03-10 02:30:00.123456',
    new Date('2024-03-10T02:30:00.123Z'),
    '2024-03-10 02:30:00.123456',
  ],
  ['timestamp', '0099-01-01 00:00:00.5', new Date('0099-01-01T00:00:00.500Z')],
  ['timestamp', '290000-01-01', '290000-01-01 00:00:00'],
  ['timestamptz', '1900-01-01 00:00+05:30', new Date('1899-12-31T18:30Z'), '1899-12-31 18:30:00+00'],
  ['timestamptz', '-infinity', -Infinity, '-infinity'],
  ['time', '01:02:03.5', '01:02:03.5', '01:02:03.5'],
  ['interval', '14 months -3 days', { years: 1, months: 2, days: -3 }, '1 year 2 mons -3 days'],
  ['interval', '-100:00:01.5', { hours: -100, seconds: -1, milliseconds: -500 }],
  ['uuid', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'],
  ['inet', '10.0.0.1', '10.0.0.1', '10.0.0.1'],
  ['jsonb', '{"id": 9007199254740993, "a": [1.5, null]}', { id: 9007199254740993n, a: [1.5, null] }],
  ['json', '"a\\tb"', 'a\tb'],
  ['point', '(1.5,-2)', { x: 1.5, y: -2 }],
  ['circle', '<(1,2),3>', { x: 1, y: 2, radius: 3 }],
  ['int[]', '[0:1][1:1]={{1},{NULL}}', [[1], [null]]],
  ['bigint[]', '{1,9007199254740993}', [1, 9007199254740993n], '{1,9007199254740993}'],
  ['numeric[]', '{0.10,1e20}', ['0.10', '100000000000000000000']],
  ['text[]', '{"NULL",NULL,"a\\"b,\\\\",""}', ['NULL', null, 'a"b,\\', '']],
  ['timestamp[]', '{2024-07-01 12:00}', [new Date('2024-07-01T12:00Z')]],
  ['bytea[]', '{"\\\\x01"}', [Buffer.from([1])]],
  ['int4range', '[1,3]', '[1,4)', '[1,4)'],
  ['regclass', 'pair', 'public.pair'],
  ['cents', '5', 5, 5],
  ['mood', 'glad', 'glad', 'glad'],
  ['pair', '(,)', '(,)'],
];

test('the copy and the log give each type alike, whatever the settings of the database and the URL', async () => {
  const db = await newDatabase(
    server,
    `CREATE DOMAIN whole AS bigint; CREATE DOMAIN cents AS whole; CREATE TYPE mood AS ENUM ('glad');
     CREATE TYPE pair AS (a int, b text)`,
  );
  const client = await db.connect();
  const tables = VALUES.map((_, i) => `t${i}`);
  for (const [i, [type, literal, , key]] of VALUES.entries()) {
    await client.query(`CREATE TABLE t${i} (id int, v ${type}, PRIMARY KEY (${key === undefined ? 'id' : 'v'}));
      ALTER TABLE t${i} REPLICA IDENTITY FULL; INSERT INTO t${i} VALUES (1, ${client.escapeLiteral(literal)})`);
  }
  const settings = [`DateStyle = 'SQL, DMY'`, `TimeZone = 'Asia/Kolkata'`, `bytea_output = escape`];
  settings.push('extra_float_digits = -3', 'IntervalStyle = iso_8601', 'client_encoding = LATIN1');
  for (const setting of settings) await client.query(`ALTER DATABASE ${db.name} SET ${setting}`);
  const reader = newReader({ url: `${db.url}?options=-c%20DateStyle%3DGerman`, tables });
  const expected = (op: string) =>
    VALUES.map(([, , v, key = 1], i) => ({ table: `t${i}`, op, key, row: { id: 1, v } }));
  expect(await reader.run()).toEqual(expected('insert'));
  await client.query(tables.map((table) => `UPDATE ${table} SET id = 1`).join(';'));
  expect(await reader.run()).toEqual(expected('update'));
});

test('text from a database in another encoding arrives as it was written', async () => {
  const { url, sql } = await newDatabase(
    server,
    `CREATE TABLE "größe" ("é" text PRIMARY KEY); INSERT INTO "größe" VALUES ('ñ')`,
    `ENCODING 'LATIN1'`,
  );
  const reader = newReader({ url, tables: ['größe'] });
  await reader.run();
  await sql(`INSERT INTO "größe" VALUES ('ü')`);
  await reader.run();
  expect(reader.rowsOf('größe')).toEqual([{ é: 'ñ' }, { é: 'ü' }]);
});

test('a server that is killed is unreachable, and then read on from the state, not from its slot', async () => {
  const { sql, reader, slots } = await following();
  await sql(fill(3));
  await reader.drain();
  await server.kill();
  await until(() =>
    reader.drain().then(
      () => false,
      ({ code }) => code === 'UNREACHABLE',
    ),
  );
  await server.restart();
  await sql('UPDATE t SET n = 1');
  expect(await reader.run()).toHaveLength(3);
  expect(reader.rowsOf('t')).toEqual(await sql(ALL));
  expect(await slots()).toMatchObject([{ confirmed_flush_lsn: reader.position.lsn }]);
});

test('a reader that has not confirmed all does not keep the server from shutting down', async () => {
  const { sql, reader } = await following();
  await reader.drain();
  await sql(fill(3));
  await server.shutDown();
  await server.restart();
  expect(await reader.run()).toHaveLength(3);
});

test.each([
  [undefined, /takes an object/],
  [{ table: 't' }, /no option "table".*"tables"/],
  [{ url: undefined }, /takes as url/],
  [{ url: 'postgres://u:hunter2/x@127.0.0.1/db' }, /u:\*\*\*@.* is not a PostgreSQL URL/],
  [{ tables: 't' }, /takes as tables/],
  [{ tables: [] }, /takes as tables/],
  [{ tables: ['t', 't'] }, /takes as tables/],
  [{ slot: 'My slot' }, /takes as slot/],
  [{ publication: 'p'.repeat(64) }, /cannot name a publication/],
])('the options %j are refused at once', (options, message) => {
  expect(() =>
    readPostgresChanges((options && { url: server.url, tables: ['t'], ...options }) as any),
  ).toThrow(message);
});
