import { describe, expect, onTestFinished, test } from 'vitest';
import { until } from '../../../support/cli.ts';
import { startPostgres } from '../../servers/postgres.mjs';
import { expectRefusal, LOGICAL, newDatabase, newReader, useServer } from './support.ts';

const server = useServer({ fsync: 'off' });

const T = 'CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)';
const PARTITIONED = `CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 1)`;
const versionOf = async () => (await server.query('SHOW server_version_num'))[0].server_version_num / 10000;

describe('before the first copy', () => {
  async function expectNothingMade(setUp: string, options: object, message: RegExp, user = 'leister') {
    const { url, slots, publications } = await newDatabase(server, setUp);
    const before = await publications();
    const reader = newReader({ url: url.replace('leister:', `${user}:`), tables: ['t'], ...options });
    await expectRefusal(reader.check(), message);
    await expectRefusal(reader.run(), message);
    expect([reader.position, await slots(), await publications()]).toEqual([undefined, [], before]);
  }

  test.each([
    ['CREATE TABLE "T" (id int PRIMARY KEY)', /has no table "t"/],
    ['CREATE VIEW t AS SELECT 1', /public\.t is not a table/],
    ['CREATE TABLE t (id int UNIQUE)', /no primary key.*ALTER TABLE public\.t ADD PRIMARY KEY/],
    ['CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)', /is deferrable/],
    ['CREATE TABLE t (n int, id int GENERATED ALWAYS AS (n) STORED PRIMARY KEY)', /has a generated column/],
    ['CREATE UNLOGGED TABLE t (id int PRIMARY KEY)', /SET LOGGED/],
    [`${T}; CREATE TABLE child () INHERITS (t)`, /inherit from public\.t/],
    [`${T}; ALTER TABLE t ADD body text`, /"body".*TOAST.*ALTER TABLE public\.t REPLICA IDENTITY FULL/],
    [`${T}; ALTER TABLE t REPLICA IDENTITY NOTHING`, /REPLICA IDENTITY DEFAULT/],
    [
      `${T}; ALTER TABLE t ALTER n SET NOT NULL; CREATE UNIQUE INDEX i ON t (n); ALTER TABLE t REPLICA IDENTITY USING INDEX i`,
      /REPLICA IDENTITY DEFAULT/,
    ],
    [
      `${PARTITIONED}; ALTER TABLE t ADD body text, REPLICA IDENTITY FULL`,
      /public\.low REPLICA IDENTITY FULL/,
    ],
  ])('%s', (setUp, message) => expectNothingMade(setUp, {}, message));

  test.each([
    [T, ['t', 'public.t'], /has the rows of .* too/],
    [PARTITIONED, ['t', 'low'], /"t" has the rows of "low" too/],
    [`${T}; CREATE TABLE "public.t" (id int PRIMARY KEY)`, ['public.t'], /may mean/],
    [`${T}; CREATE TABLE keyless (n int)`, ['t', 'keyless'], /keyless has no primary key/],
  ])('%s, with the tables %j', (setUp, tables, message) => expectNothingMade(setUp, { tables }, message));

  test.for([
    [T, '', /lacks public\.t.*ALTER PUBLICATION theirs ADD TABLE public\.t/, 14],
    [T, `FOR TABLE t WITH (publish = 'insert, update, delete')`, /leaves out some operations/, 14],
    [PARTITIONED, 'FOR TABLE t WITH (publish_via_partition_root)', /publish_via_partition_root = false/, 14],
    [T, 'FOR TABLE t WHERE (id > 0)', /row filter or a column list/, 15],
    [T, 'FOR TABLE t (id)', /row filter or a column list/, 15],
  ] as const)('%s, with a publication %s', async ([setUp, clause, message, version], { skip }) => {
    skip((await versionOf()) < version);
    await expectNothingMade(
      `${setUp}; CREATE PUBLICATION theirs ${clause}`,
      { publication: 'theirs' },
      message,
    );
  });

  test.each([
    ['plain', '', 'GRANT SELECT ON t TO plain', /ALTER ROLE .* REPLICATION/],
    ['blind', 'REPLICATION', '', /may not read public\.t/],
    [
      'guest',
      'REPLICATION',
      'GRANT SELECT ON t TO guest',
      /CREATE PUBLICATION "leister" FOR TABLE public\.t/,
    ],
    [
      'tenant',
      'REPLICATION',
      'GRANT SELECT ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY',
      /BYPASSRLS/,
    ],
  ])('the user %s', (user, attributes, grants, message) =>
    expectNothingMade(
      `${T}; CREATE USER ${user} ${attributes} PASSWORD '${server.password}'; ${grants}`,
      {},
      message,
      user,
    ),
  );

  test("a slot of that name is another's", async () => {
    const { url, sql } = await newDatabase(server, T);
    const [first, second] = [1, 2].map(() => newReader({ url, tables: ['t'], slot: 'named' }));
    await first.run();
    await expectRefusal(
      second.run(),
      /slot "named" that this state did not make.*pg_drop_replication_slot\('named'\)/,
    );
    await sql('UPDATE t SET n = 2');
    expect(await first.run()).toHaveLength(1);
  });
});

describe('after it', () => {
  const TYPED = `CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (a int); ${T};
    ALTER TABLE t ADD moods mood[], ADD pair pair, REPLICA IDENTITY FULL`;
  const LONG = `${T}; ALTER TABLE t ADD body text, REPLICA IDENTITY FULL;
    UPDATE t SET body = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 2000) i)`;
  const CHANGES: [string, RegExp, string?][] = [
    ['TRUNCATE t', /public\.t was emptied by TRUNCATE/],
    ['ALTER TABLE t ADD more int DEFAULT 5', /column "more"/],
    ['ALTER TABLE t DROP n', /column "n" of public\.t has been dropped/],
    ['ALTER TABLE t DROP n, ADD n int', /column "n" of public\.t has been dropped/],
    ['ALTER TABLE t RENAME n TO m', /renamed to "m"/],
    ['ALTER TABLE t ALTER n TYPE bigint', /column "n" of public\.t has changed its type/],
    ['ALTER TABLE t ALTER n TYPE int USING n * 100', /column "n" .* rewritten/],
    [
      'ALTER TABLE t ALTER n TYPE int USING n * 100',
      /column "n" .* rewritten/,
      `${T}; ALTER TABLE t ALTER n SET DEFAULT 1`,
    ],
    ['ALTER TABLE t ADD more int; UPDATE t SET n = 2; ALTER TABLE t DROP more', /its column "more" differed/],
    ['ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n)', /primary key of public\.t/],
    ['DROP TABLE t', /"t" has been dropped, renamed or replaced/],
    [`ALTER TABLE t RENAME TO old; ${T}`, /"t" has been dropped, renamed or replaced/],
    [
      `ALTER TABLE t ALTER n SET NOT NULL; CREATE UNIQUE INDEX i ON t (n); ALTER TABLE t REPLICA IDENTITY USING INDEX i;
       DELETE FROM t; ALTER TABLE t REPLICA IDENTITY DEFAULT`,
      /replica identity lacked its primary key/,
    ],
    [
      'ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET n = 2; ALTER TABLE t REPLICA IDENTITY FULL',
      /lacks a long value \(TOAST\) in the column "body"/,
      LONG,
    ],
    [`ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'`, /a type in public\.t has changed/, TYPED],
    ['ALTER TYPE pair ADD ATTRIBUTE b int', /a type in public\.t has changed/, TYPED],
    ['DROP PUBLICATION pub', /publication "pub" has been dropped/],
    ['ALTER PUBLICATION pub DROP TABLE t; DELETE FROM t', /pub lacks public\.t/],
    [
      'ALTER PUBLICATION pub DROP TABLE t; DELETE FROM t; ALTER PUBLICATION pub ADD TABLE t',
      /pub has been altered/,
    ],
    [
      `ALTER PUBLICATION pub SET (publish = 'insert'); DELETE FROM t;
       ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate')`,
      /pub has been altered/,
    ],
    ['ALTER TABLE low SET UNLOGGED', /public\.low is not logged/, PARTITIONED],
    ['TRUNCATE low', /emptied by TRUNCATE/, PARTITIONED],
    [
      'ALTER TABLE t DETACH PARTITION low',
      /partition of public\.t has been dropped or detached/,
      PARTITIONED,
    ],
    [
      'CREATE TABLE high (LIKE t); INSERT INTO high VALUES (11, 1); ALTER TABLE t ATTACH PARTITION high DEFAULT',
      /public\.high has been attached/,
      PARTITIONED,
    ],
  ];

  test.each(CHANGES)('%s', async (change, message, setUp = T) => {
    const { url, sql } = await newDatabase(server, `${setUp}; CREATE TABLE u (id int PRIMARY KEY)`);
    const [stopped, live] = [1, 2].map(() => newReader({ url, tables: ['t', 'u'], publication: 'pub' }));
    await stopped.run();
    await live.drain();
    live.context.follow = true;
    // A change of another table must not be committed beside a table that is wrong.
    await sql(`INSERT INTO u VALUES (1); ${change}`);
    await expectRefusal(stopped.run(), message);
    await expectRefusal(
      until(async () => (await live.drain()).length),
      message,
    );
    live.context.follow = false;
    await expectRefusal(live.run(), /reset: \['shop'\].*pg_drop_replication_slot/);
    expect([stopped.changes.length, live.changes.length]).toEqual([1, 1]);
  });

  async function copied(options = {}) {
    const db = await newDatabase(server, `${T}; CREATE TABLE u (id int PRIMARY KEY)`);
    const reader = newReader({ url: db.url, tables: ['t'], ...options });
    await reader.run();
    return { ...db, reader, slot: reader.position.slot };
  }

  async function expectStop(reader, message: RegExp) {
    await expectRefusal(reader.check(), message);
    await expectRefusal(reader.run(), message);
  }

  test('other options are refused, and the old ones go on', async () => {
    const { url, sql, reader } = await copied({ tables: ['t', 'u'] });
    const next = (options) => newReader({ url, tables: ['u', 't'], ...options }, reader);
    await expectStop(next({ tables: ['t', 'u', 'v'] }), /"v" is new in "tables"/);
    await expectStop(next({ tables: ['t'] }), /"u" has left "tables"/);
    await expectStop(next({ slot: 'other' }), /the slot "leister_p_shop_\w+", not "other"/);
    await expectStop(next({ publication: 'other' }), /the publication .*, not "other"/);
    await expectStop(next({ url: server.url }), /belongs to another database/);
    await sql('UPDATE t SET n = 2');
    expect(await next({}).run()).toHaveLength(1);
  });

  test('a slot that was dropped, or made anew', async () => {
    const { sql, reader, slot } = await copied();
    await sql(`SELECT pg_drop_replication_slot('${slot}'); UPDATE t SET n = 2`);
    await expectStop(reader, /has been dropped/);
    await sql(`SELECT pg_create_logical_replication_slot('${slot}', 'pgoutput')`);
    await expectStop(reader, /ahead of the state/);
  });

  test('a state that is older than its slot', async () => {
    const { url, sql, reader } = await copied();
    const restored = newReader({ url, tables: ['t'] }, reader);
    await sql('UPDATE t SET n = 2');
    await reader.run();
    await expectStop(restored, /ahead of the state.*older copy/);
  });

  test("another server's settings, its identity, and a slot that it has invalidated", async () => {
    const other = await startPostgres({ fsync: 'off', max_slot_wal_keep_size: '1MB' });
    onTestFinished(() => other.stop());
    const { url, sql, slots } = await newDatabase(other, T);
    const reader = newReader({ url, tables: ['t'] });
    await expectStop(reader, /wal_level is "replica".*ALTER SYSTEM SET wal_level = logical/);
    await other.restart({ ...LOGICAL, max_replication_slots: 1 });
    await expectStop(newReader({ url, tables: ['t'] }, (await copied()).reader), /has read another server/);
    await reader.run();
    await expectStop(newReader({ url, tables: ['t'] }), /no room for another slot beside "leister_p_shop_/);
    await until(async () => {
      await sql('UPDATE t SET n = n + 1; SELECT pg_switch_wal(); CHECKPOINT');
      return (await slots())[0].wal_status === 'lost';
    });
    await expectStop(reader, /has invalidated the slot.*max_slot_wal_keep_size/);
  });
});
