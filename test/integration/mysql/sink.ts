import fc from 'fast-check';
import { writeMysql } from 'leister/mysql';
import { describe, expect, test } from 'vitest';
import { inParts } from '../../../src/testing/connectors/sink-bench.ts';
import { built, sinkConformance } from '../../connectors/sink-conformance.ts';
import { blocksOf } from '../../docs/manual.ts';
import { workspace } from '../../e2e/workspace.ts';
import { CHANGES, isMariaDb, opened, server, userWith } from './support.ts';

sinkConformance('writeMysql', {
  async target() {
    const { options, schema, t } = await server.newTable(
      'n serial, id integer, text mediumtext, amount double',
    );
    return {
      sink: () => writeMysql(options),
      module: `import { writeMysql } from ${built('mysql.js')}; export default writeMysql(${JSON.stringify(options)});`,
      rows: () => server.query(`SELECT id, text, amount FROM ${t} ORDER BY n`),
      contents: () => server.query(`SHOW TABLES FROM ${schema}`),
      async refuse(id) {
        await server.query(`ALTER TABLE ${t} ADD CONSTRAINT refuses CHECK (id <> ${id})`);
        return () => server.query(`ALTER TABLE ${t} DROP CONSTRAINT refuses`);
      },
    };
  },
});

describe('rows', () => {
  test('names and texts stay what they are, also for a user who gets the init_connect', async () => {
    const odd = "A`; DROP TABLE t; -- ?'\\";
    const quoted = `\`${odd.replace('`', '``')}\``;
    const { options, schema } = await server.newTable('n int');
    await server.query(
      `CREATE TABLE ${schema}.${quoted} (${quoted} varchar(40) PRIMARY KEY, n int DEFAULT 7)`,
    );
    const url = (await userWith(schema, `ALL ON ${schema}.*`)).replace(`/${schema}?`, '?');
    const write = await opened(
      { ...options, ...CHANGES, url, schema, table: odd, key: [odd] },
      { name: odd },
    );
    const texts = ["' OR 1 -- ", "\\' OR 1 -- ", '?', 'é😀', 'a\0b'];
    await write(...[...texts, 'x'].map((text) => ({ after: { [odd]: text } })));
    const all = () => server.query(`SELECT ${quoted} AS k FROM ${schema}.${quoted} WHERE n = 7`);
    expect((await all()).map(({ k }) => k).sort()).toEqual([...texts, 'x'].sort());
    // As a number, 0 would equal each of these texts.
    await write(...[...texts, 0, false].map((text) => ({ op: 'delete', after: { [odd]: text } })));
    expect(await all()).toEqual([{ k: 'x' }]);
  });

  // The key's type, and groups of values that are one key each. The first of a group is what the table shows.
  test.for<[string, unknown[][]]>([
    [
      'int AUTO_INCREMENT',
      [
        [0, '-0'],
        [1, '01', true, 1n, '1.0'],
      ],
    ],
    [
      'bigint',
      [
        ['9007199254740993', 2n ** 53n + 1n],
        ['9007199254740992', 2n ** 53n],
      ],
    ],
    ['decimal(30,2)', [['1.50', 1.5], ['1000000000000000000000.01'], ['1000000000000000000000.00', 1e21]]],
    ['varchar(9) COLLATE utf8mb4_general_ci', [['ann', 'Ann', 'ann '], ['1', 1], ['01']]],
    ['varchar(9) COLLATE utf8mb4_bin', [['ann', 'ann '], ['Ann']]],
    ['char(4)', [['a', 'a  '], ['b']]],
    ['varchar(9) CHARACTER SET latin1', [['é', 'É'], ['\\']]],
    [
      "enum('2', '1')",
      [
        ['1', 1],
        ['2', 2],
      ],
    ],
    [
      'date',
      [
        ['2024-03-01', Date.UTC(2024, 2, 1)],
        ['1970-01-01', 0],
      ],
    ],
    [
      "timestamp(3) DEFAULT '2000-01-01'",
      [['2024-03-01 00:00:00.001', Date.UTC(2024, 2, 1) + 1, '2024-03-01T01:00:00.001+01:00']],
    ],
  ])('changes to keys of %s take effect one by one', async ([type, groups]) => {
    const { options, t } = await server.newTable(
      `k ${type}, shop int, n int UNIQUE, a int DEFAULT 7, plan varchar(9) NOT NULL, PRIMARY KEY (k, shop)`,
    );
    const write = await opened({ ...options, ...CHANGES, key: ['shop', 'k'] });
    const key = fc.constantFrom(...groups.flatMap((group, id) => group.map((k) => ({ id, k }))));
    const op = fc.constantFrom('whole', 'whole', 'more', 'part', 'delete');
    const steps = fc.array(fc.tuple(key, fc.nat(1), op), { maxLength: 12, size: 'max' });
    const model = new Map<string, any>();
    let n = 0;
    for (const [round, some] of fc.sample(steps, { numRuns: 14, seed: 2 }).entries()) {
      const changes = some.map(([{ id, k }, shop, op]) => {
        const old = model.get(`${id} ${shop}`);
        const fields = {
          n: ++n,
          ...(op === 'more' && { a: n }),
          ...(!(op === 'part' && old) && { plan: `p${n}` }),
        };
        // A text keeps the spelling with which it was inserted.
        const shown = type.startsWith('varchar') ? String(k) : groups[id]![0];
        if (op === 'delete') model.delete(`${id} ${shop}`);
        else model.set(`${id} ${shop}`, { k: shown, shop, a: 7, ...old, ...fields });
        return { op, after: { k, shop, ...fields } };
      });
      await (round % 2 ? write.parts(inParts<object>(changes, 3)) : write(...changes));
      expect(await server.query(`SELECT * FROM ${t} ORDER BY n`)).toEqual(
        [...model.values()].sort((a, b) => a.n - b.n),
      );
    }
  });

  test("a zone's midnight is refused in a date key, and its day as text is taken", async () => {
    const { options, t } = await server.newTable('k date PRIMARY KEY');
    const write = await opened({ ...options, key: ['k'] });
    const start = new Date('2024-03-29T00:00:00+01:00');
    await expect(write({ k: start.getTime() })).rejects.toThrow(/has a time of day.*toLocaleDateString/);
    await write({ k: start.toLocaleDateString('sv', { timeZone: 'Europe/Berlin' }) });
    expect(await server.query(`SELECT CAST(k AS char) AS k FROM ${t}`)).toEqual([{ k: '2024-03-29' }]);
  });

  test.for([
    ['k varchar(9) PRIMARY KEY', /compares its key "k" by \w+_ci/],
    ['id int AUTO_INCREMENT PRIMARY KEY, k int UNIQUE', /uses up a value of "id"/],
    ['id bigint AUTO_INCREMENT PRIMARY KEY, k varchar(9) COLLATE utf8mb4_bin UNIQUE, v text', undefined],
  ] as const)('a first run is warned of what upserts do to (%s)', async ([columns, warning]) => {
    const options = { ...(await server.newTable(columns)).options, key: ['k'] };
    const write = await opened(options);
    expect(write.notices).toEqual(warning ? [expect.stringMatching(warning)] : []);
    await write({ k: 1 });
    expect((await opened(options)).notices).toEqual([]);
  });

  test('a deletion does not cascade to a row that was moved away before it', async () => {
    const { options, t } = await server.newTable(
      'k int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES t (k) ON DELETE CASCADE',
    );
    await server.query(`INSERT INTO ${t} VALUES (1, NULL), (2, 1), (3, 2), (4, 1)`);
    const write = await opened({ ...options, ...CHANGES, key: ['k'] });
    expect(write.notices).toEqual([expect.stringContaining('has rows that this state did not write')]);
    await write({ after: { k: 2, parent: null } }, { op: 'delete', after: { k: 1, ignored: NaN } });
    expect(await server.query(`SELECT * FROM ${t} ORDER BY k`)).toEqual([
      { k: 2, parent: null },
      { k: 3, parent: 2 },
    ]);
  });

  test('a delivery may have more bytes than a packet, and more values than a statement has parameters', async () => {
    const { options, t } = await server.newTable('k int PRIMARY KEY, text mediumtext');
    const write = await opened(options);
    await write(...Array.from({ length: 40_000 }, (_, k) => ({ k, text: '中'.repeat(20) })));
    await write({ k: -1, text: 'x'.repeat(1_000_000) });
    await expect(write({ k: -2, text: 'x' }, { k: -3, text: '中'.repeat(400_000) })).rejects.toThrow(
      /max_allowed_packet is 1048576\. The row is \{ k: -3/,
    );
    expect(await server.query(`SELECT count(*) AS n, sum(char_length(text)) AS length FROM ${t}`)).toEqual([
      { n: 40_001, length: '1800000' },
    ]);
  });

  test('sinks whose names a collation would take for one keep their own txids', async () => {
    const { options, t } = await server.newTable('n int');
    for (const [n, name] of ['out', 'Out', 'out ', 'óut'].entries())
      await (
        await opened(options, { name })
      )({ n });
    expect((await server.query(`SELECT n FROM ${t} ORDER BY n`)).map(({ n }) => n)).toEqual([0, 1, 2, 3]);
  });

  test("MariaDB's partitioned, versioned and hashed tables take upserts", async ({ skip }) => {
    skip(!isMariaDb);
    for (const [columns, rest] of [
      ['k varchar(9) PRIMARY KEY', 'PARTITION BY KEY (k) PARTITIONS 2'],
      ['k varchar(9) PRIMARY KEY', 'WITH SYSTEM VERSIONING'],
      ['k text UNIQUE', ''],
    ]) {
      const { options, t } = await server.newTable(`${columns}, n int`, rest);
      const write = await opened({ ...options, key: ['k'] });
      await write({ k: 'a', n: 1 }, { k: 'b', n: 2 }, { k: 'A', n: 3 });
      expect(await server.query(`SELECT k, n FROM ${t} ORDER BY n`)).toEqual([
        { k: 'b', n: 2 },
        { k: 'a', n: 3 },
      ]);
    }
  });
});

test("the manual's program fills its table", async () => {
  const [table, program] = blocksOf('docs/mysql.md');
  const { options, schema } = await server.newTable('n int');
  await server.query(`USE ${schema}; ${table!.text}`);
  const orders = [
    { shop: 'a', time: '2024-03-01T23:10:00Z', cents: 100 },
    { shop: 'a', time: '2024-03-01T23:50:00Z', cents: 20 },
    { shop: 'b', time: '2024-03-02T00:00:00Z', cents: 3 },
  ];
  const w = workspace({
    'revenue.ts': program!.text,
    'in.jsonl': orders.map((o) => `${JSON.stringify(o)}\n`).join(''),
  });
  await w.ok('run', 'revenue.ts', '--arg', 'input=in.jsonl', '--arg', `db=${options.url}`, '--drain');
  expect(await server.query(`SELECT * FROM ${schema}.revenue ORDER BY shop`)).toEqual([
    { shop: 'a', hour: '2024-03-01 23:00:00', orders: 2, cents: 120 },
    { shop: 'b', hour: '2024-03-02 00:00:00', orders: 1, cents: 3 },
  ]);
});
