import { inspect } from 'node:util';
import fc from 'fast-check';
import { writePostgres } from 'leister/postgres';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { inParts } from '../../../src/testing/connectors/sink-bench.ts';
import { built, sinkConformance } from '../../connectors/sink-conformance.ts';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { startPostgres } from '../servers/postgres.mjs';
import { watch } from '../store-suite.ts';

let server;
let count = 0;
const MARCH_1 = Date.UTC(2024, 2, 1);
beforeAll(async () => {
  server = await startPostgres({ TimeZone: 'America/New_York' });
  // The extension is off the search path, where "=" would compare its values as text.
  await server.query(`CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext;
    CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE DOMAIN instant AS timestamptz; CREATE DOMAIN recent AS instant CHECK (VALUE > '2000-01-01');
    CREATE DOMAIN day AS date; CREATE DOMAIN days AS day[]; CREATE DOMAIN span AS interval; CREATE DOMAIN pause AS span;
    CREATE DOMAIN doc AS jsonb; CREATE DOMAIN document AS doc; CREATE DOMAIN email AS text COLLATE caseless;
    CREATE DOMAIN given AS text NOT NULL; CREATE DOMAIN plan AS given;
    CREATE TYPE mood AS ENUM ('a', 'b'); CREATE DOMAIN temper AS mood;
    CREATE TYPE stay AS (day day, lasted interval, nights integer)`);
});
afterAll(() => server?.stop());

/** A table `t` in a schema of its own, and so with txids of its own. */
async function newTable(columns: string) {
  const schema = `s${++count}`;
  await server.query(`CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.t (${columns})`);
  return { options: { url: server.url, schema, table: 't' }, t: `${schema}.t` };
}

async function opened(options, notice = (_: string) => {}) {
  const sink = writePostgres<object>(options);
  const context: any = {
    pipeline: 'p',
    name: 'out',
    lineage: 'a',
    notice,
    committedTxid: async () => 0,
  };
  onTestFinished(() => sink.close!());
  await sink.open!(context);
  let txid = 0;
  const next = () => ({ lineage: 'a', txid: ++txid });
  return Object.assign(async (...rows: object[]) => sink.write(rows, next(), context), {
    inParts: async (rows: object[]) => sink.writeParts!(inParts(rows, 7), next(), context),
  });
}

sinkConformance('writePostgres', {
  async target() {
    const { options, t } = await newTable('n serial, id integer, text text, amount float8');
    return {
      sink: () => writePostgres(options),
      module: `import { writePostgres } from ${built('postgres.js')}; export default writePostgres(${JSON.stringify(options)});`,
      rows: () => server.query(`SELECT id, text, amount FROM ${t} ORDER BY n`),
      contents: () =>
        server.query('SELECT tablename FROM pg_tables WHERE schemaname = $1 ORDER BY 1', [options.schema]),
      async refuse(id) {
        await server.query(`ALTER TABLE ${t} ADD CONSTRAINT refuses CHECK (id <> ${id})`);
        return () => server.query(`ALTER TABLE ${t} DROP CONSTRAINT refuses`);
      },
    };
  },
});

test('an upsert has the effect of its rows one by one, and names stay names', async () => {
  const odd = 'A"; DROP TABLE t; --';
  const { options, t } = await newTable(
    `k integer PRIMARY KEY, n integer DEFAULT 7, "A""; DROP TABLE t; --" text`,
  );
  const write = await opened({ ...options, key: ['k'] });
  await write({ k: 1, n: 1 }, { k: '01', n: 2 }, { k: 2, n: 1 }, { k: 1, [odd]: 'x' }, { k: 3 }, { k: 2 });
  await write({ k: 2, n: null });
  expect(await server.query(`SELECT * FROM ${t} ORDER BY k`)).toEqual([
    { k: 1, n: 2, [odd]: 'x' },
    { k: 2, n: null, [odd]: null },
    { k: 3, n: 7, [odd]: null },
  ]);
});

test('an upsert may leave out a NOT NULL column of a row that exists, but not of a new one', async () => {
  const { options, t } = await newTable(
    'shop text, k integer, owner text NOT NULL, ordinality integer, "0" varchar(3), PRIMARY KEY (shop, k)',
  );
  const write = await opened({ ...options, key: ['shop', 'k'] });
  const [a, b] = ['a', 'b'].map((shop) => ({ shop, k: 1 }));
  await write(
    { ...a, owner: 'ann' },
    { ...b, owner: 'bob' },
    { ...a, ordinality: 1 },
    { ...a, ordinality: 2 },
  );
  await write(a, { ...b, 0: 'x' });
  await expect(write({ ...a, 0: 'y' }, { ...a, k: 2, 0: 'y' })).rejects.toThrow('column "owner"');
  await expect(write({ ...a, k: 2 })).rejects.toThrow('column "owner"');
  await expect(write({ ...a, 0: 'four' })).rejects.toThrow('too long');
  expect(await server.query(`SELECT * FROM ${t} ORDER BY shop`)).toEqual([
    { ...a, owner: 'ann', ordinality: 2, 0: null },
    { ...b, owner: 'bob', ordinality: null, 0: 'x' },
  ]);
});

/** For rows of `{ op, after }`. */
const CHANGES = { row: (change) => change.after, deleted: (change) => change.op === 'delete' };

test.for([false, true])('deletions and upserts take effect in order (foreign key: %s)', async (isTied) => {
  const { options, t } = await newTable(
    'shop text, k integer, a integer DEFAULT 7, after integer, PRIMARY KEY (k, shop)',
  );
  if (isTied)
    await server.query(`ALTER TABLE ${t} ADD parent integer, ADD FOREIGN KEY (parent, shop) REFERENCES ${t}`);
  const write = await opened({ ...options, ...CHANGES, key: ['k', 'shop'] });
  const change = fc.record({
    op: fc.constantFrom('update', 'update', 'delete'),
    // The server takes 1 and '01' for one key.
    after: fc.record(
      { shop: fc.constantFrom('x', 'y'), a: fc.nat(99), k: fc.constantFrom(1, '01', 2), after: fc.nat(99) },
      { requiredKeys: ['shop', 'k', 'after'] },
    ),
  });
  const model = new Map<string, object>();
  for (const changes of fc.sample(fc.array(change, { maxLength: 12, size: 'max' }), {
    numRuns: 150,
    seed: 1,
  })) {
    for (const { op, after } of changes) {
      const id = `${after.shop} ${Number(after.k)}`;
      if (op === 'delete') model.delete(id);
      else model.set(id, { a: 7, ...model.get(id), ...after, k: Number(after.k) });
    }
    await write(...changes);
    expect(await server.query(`SELECT shop, k, a, after FROM ${t} ORDER BY shop, k`)).toEqual(
      [...model.keys()].sort().map((id) => model.get(id)),
    );
  }
});

test('a deletion does not cascade to a row that was moved away before it', async () => {
  const { options, t } = await newTable('k integer PRIMARY KEY, parent integer');
  await server.query(`ALTER TABLE ${t} ADD FOREIGN KEY (parent) REFERENCES ${t} ON DELETE CASCADE;
    INSERT INTO ${t} VALUES (1, NULL), (2, 1), (3, 2), (4, 1)`);
  const write = await opened({ ...options, ...CHANGES, key: ['k'] });
  await write(
    { op: 'update', after: { k: 2, parent: null } },
    { op: 'delete', after: { k: 1, ignored: NaN } },
  );
  expect(await server.query(`SELECT * FROM ${t} ORDER BY k`)).toEqual([
    { k: 2, parent: null },
    { k: 3, parent: 2 },
  ]);
});

test('a new state that deletes warns of the rows that it finds', async () => {
  const { options, t } = await newTable('k integer PRIMARY KEY');
  const notices: string[] = [];
  const open = (more) => opened({ ...options, key: ['k'], ...more }, (text) => void notices.push(text));
  await open(CHANGES);
  await server.query(`INSERT INTO ${t} VALUES (1)`);
  await open({});
  expect(notices.join()).not.toContain('did not write');
  await open(CHANGES);
  expect(notices.at(-1)).toContain("empty it and run with reset: ['out']");
});

test('a deletion needs a key, a plain answer and the right to delete', async () => {
  const { options, t } = await newTable('k integer PRIMARY KEY, n integer NOT NULL');
  await server.query(`INSERT INTO ${t} VALUES (1, 1)`);
  const keyed = { ...options, key: ['k'], deleted: (row) => row.gone };
  expect(() => writePostgres({ ...keyed, key: undefined })).toThrow('with deleted it needs one');
  expect(() => writePostgres({ ...keyed, deleted: true as any })).toThrow('takes as deleted a function');
  const write = await opened(keyed);
  for (const gone of [undefined, 1, Promise.resolve(false)])
    await expect(write({ k: 1, gone })).rejects.toThrow('must give true or false');
  await expect(write({ k: 1, gone: true }, { k: null, gone: true })).rejects.toThrow(
    '"k" is missing or null',
  );
  expect(await server.query(`SELECT * FROM ${t}`)).toEqual([{ k: 1, n: 1 }]);

  await server.query(`CREATE USER keeper PASSWORD 'keeper-pw'; GRANT USAGE ON SCHEMA ${options.schema} TO keeper;
    GRANT SELECT, INSERT, UPDATE ON ${t} TO keeper`);
  const url = `postgres://keeper:keeper-pw@127.0.0.1:${server.port}/postgres`;
  await expect(opened({ ...keyed, url })).rejects.toThrow(`GRANT DELETE ON ${t} TO keeper`);
});

test.for([
  ['bigint', 2n ** 63n - 1n, '9223372036854775807'],
  ['numeric', -(10n ** 30n) - 1n, '-1000000000000000000000000000001'],
  ['float8', NaN, 'NaN'],
  ['timestamp', new Date('2024-01-31T23:30:00.123Z'), '2024-01-31 23:30:00.123'],
  ['timestamp(3)', 86_400_001, '1970-01-02 00:00:00.001'],
  ['date', new Date('0000-03-01T00:00:00Z'), '0001-03-01 BC'],
  ['date', MARCH_1, '2024-03-01'],
  ['date', MARCH_1 - 1, '2024-02-29'],
  ['date', 0, '1970-01-01'],
  ['date', BigInt(MARCH_1), '2024-03-01'],
  ['date', Infinity, 'infinity'],
  ['date[]', [[MARCH_1, null]], '{{2024-03-01,NULL}}'],
  ['recent', MARCH_1, '2024-02-29 19:00:00-05'],
  ['recent[]', [MARCH_1], '{"2024-02-29 19:00:00-05"}'],
  ['days', new Set([MARCH_1]), '{2024-03-01}'],
  ['stay[]', [{ day: MARCH_1, nights: 2 }], '{"(2024-03-01,,2)"}'],
  ['document', [1, 'a'], '[1, "a"]'],
  ['jsonb', { a: [2n ** 64n + 1n, 'é'], b: undefined }, '{"a": [18446744073709551617, "é"]}'],
  ['jsonb', '[1]', '"[1]"'],
  ['text[]', ['a,b', null, 'NULL'], '{"a,b",NULL,"NULL"}'],
  ['interval', { hours: 8 }, '08:00:00'],
  ['interval', {}, '00:00:00'],
  ['pause[]', [{ years: 1, months: 2, days: -3, minutes: 4 }], '{"1 year 2 mons -3 days +00:04:00"}'],
  ['stay', { lasted: { seconds: -1, milliseconds: -500.001 } }, '(,-00:00:01.500001,)'],
  ['point', { x: 1.5, y: -2 }, '(1.5,-2)'],
  ['circle', { x: 0, y: 1e21, radius: 3 }, '<(0,1e+21),3>'],
  ['bytea', Uint8Array.of(0, 255), '\\x00ff'],
] as const)('a %s column takes %o exactly', async ([type, v, text]) => {
  const { options, t } = await newTable(`v ${type}`);
  await (
    await opened(options)
  )({ v });
  expect(await server.query(`SELECT v::text FROM ${t}`)).toEqual([{ v: text }]);
});

test.for([
  ['interval', 1500, '00:25:00', 'as seconds'],
  ['interval', '1500', '00:25:00', 'as seconds'],
  ['pause[]', [1500n], '{00:25:00}', 'as seconds'],
  ['stay', { lasted: 1.5 }, '(,00:00:01.5,)', 'as seconds'],
  ['interval day to minute[]', [90], '{01:30:00}', 'as minutes'],
  ['time', 1500, '15:00:00', 'as digits'],
  ['date', 20240301, '2024-03-01', 'as the digits of a date'],
  ['interval', '1500 ms', '00:00:01.5', undefined],
] as const)('a %s column says once how it reads %o', async ([type, v, text, how]) => {
  const { options, t } = await newTable(`v ${type}`);
  const notices: string[] = [];
  const write = await opened(options, (text) => void notices.push(text));
  await write({ v }, { v });
  await write({ v });
  expect(await server.query(`SELECT DISTINCT v::text FROM ${t}`)).toEqual([{ v: text }]);
  expect(notices).toEqual(
    how ? [expect.stringMatching(`column "v" of ${t} reads the number .* ${how}`)] : [],
  );
});

test.for([
  ['interval', { hours: 1, mins: 30 }],
  ['span', { hours: '1' }],
  ['date', { year: 2024, month: 3, day: 1 }],
  ['time', { hours: 1, minutes: 30 }],
  ['point', { lat: 1, lon: 2 }],
] as const)('a %s column refuses %o, out of which the server would pick digits', async ([type, v]) => {
  const write = await opened((await newTable(`v ${type}`)).options);
  await expect(write({ v })).rejects.toThrow(
    /in the field "v", the value \{.* no (interval|date|time|point)/,
  );
});

test("a date column warns of a zone's midnight, and not of UTC's", async () => {
  const notices: string[] = [];
  const write = await opened((await newTable('v date')).options, (text) => void notices.push(text));
  await write({ v: MARCH_1 }, { v: new Date(MARCH_1) });
  expect(notices).toEqual([]);
  await write({ v: MARCH_1 - 3_600_000 });
  expect(notices).toEqual([expect.stringMatching(/keeps only the day in UTC.*2024-02-29T23:00/)]);
});

// The column, its unique indexes, and groups of spellings that are one key each. Texts are what the server shows.
const CASES = [
  ['Ann', 'ann', 'ANN'],
  ['bob', 'Bob'],
];
test.for<[string, string[], unknown[][], ((k: any) => string)?]>([
  ['text COLLATE caseless', ['k'], CASES],
  ['email', ['k'], CASES],
  ['varchar(9)', ['k COLLATE caseless'], CASES],
  ['text', ['k', 'k COLLATE caseless', 'k text_pattern_ops'], CASES],
  ['text COLLATE caseless', ['k COLLATE "C"'], [['Ann'], ['ann']]],
  ['ext.citext', ['k'], CASES],
  ['ext.citext', ['k text_ops'], [['Ann'], ['ann']]],
  ['text', ['k bpchar_ops'], [['a', 'a '], ['A']]],
  [
    'text',
    ['k bpchar_ops', 'k COLLATE caseless'],
    [
      ['a', 'a '],
      ['b', 'B'],
    ],
  ],
  ['text[] COLLATE caseless', ['k'], [[['a'], ['A']], [['b']]], (k) => `{${k}}`],
  ['numeric', ['k'], [['1.0', '1.00'], ['2']]],
  ['temper', ['k'], [['a'], ['b']]],
  [
    'day',
    ['k'],
    [[MARCH_1, MARCH_1 + 1, new Date(MARCH_1)], [0]],
    (k) => new Date(k).toISOString().slice(0, 10),
  ],
])('keys of %s are compared as the indexes %j do', async ([type, indexes, groups, textOf = String]) => {
  const { options, t } = await newTable(`n integer, k ${type}, plan plan`);
  for (const index of indexes) await server.query(`CREATE UNIQUE INDEX ON ${t} (${index})`);
  const write = await opened({ ...options, ...CHANGES, key: ['k'] });
  const key = fc.constantFrom(...groups.flatMap((group, id) => group.map((k) => ({ id, k }))));
  const step = fc.tuple(key, fc.constantFrom('whole', 'whole', 'part', 'part', 'delete'));
  const model = new Map<number, object>();
  let n = 0;
  for (const steps of fc.sample(fc.array(step, { maxLength: 8, size: 'max' }), { numRuns: 12, seed: 2 })) {
    const changes = steps.map(([{ id, k }, op]) => {
      const plan = op === 'part' && model.has(id) ? undefined : 'free';
      if (op === 'delete') model.delete(id);
      else model.set(id, { k: textOf(k), ...model.get(id), n: ++n });
      return { op, after: { n, k, plan } };
    });
    await write(...changes);
    expect(new Set(await server.query(`SELECT k::text, n FROM ${t}`))).toEqual(new Set(model.values()));
  }
});

test('keys are compared so under a view and in partitions', async () => {
  const { options, t } = await newTable(
    'shop integer, k text COLLATE caseless, n integer, PRIMARY KEY (shop, k)',
  );
  const s = options.schema;
  await server.query(`CREATE VIEW ${s}.renamed AS SELECT shop, k AS name, n FROM ${t};
    CREATE TABLE ${s}.split (shop integer, name text, n integer) PARTITION BY LIST (shop);
    CREATE TABLE ${s}.rest PARTITION OF ${s}.split DEFAULT; CREATE UNIQUE INDEX ON ${s}.split (name COLLATE caseless, shop)`);
  for (const table of ['renamed', 'split']) {
    await server.query(`DROP TABLE IF EXISTS ${s}.leister_deliveries`);
    const write = await opened({ ...options, table, key: ['shop', 'name'] });
    await write({ shop: 1, name: 'Ann', n: 1 }, { shop: 1, name: 'ann', n: 2 });
    expect(await server.query(`SELECT * FROM ${s}.${table}`)).toEqual([{ shop: 1, name: 'Ann', n: 2 }]);
  }
});

test.for<[string, object, string]>([
  ['a fraction', { n: 1.5 }, 'in the column "n", invalid input syntax for type integer'],
  ['a long text', { v: 'four' }, 'in the column "v", value too long'],
  ["a domain's check", { at: 0 }, 'in the column "at", value for domain recent'],
  ['an item', { list: [1, 'x'] }, 'in the column "list", invalid input'],
  ['a check', { n: -1 }, 'in the column "n", new row'],
  ['NOT NULL', { n: null }, 'column "n"'],
  ['a value that an earlier row has', { v: '3' }, 'in the column "v", duplicate key'],
  ['a foreign key', { parent: 99 }, 'in the column "parent", insert or update'],
  ['the key of a deletion', { k: 'x', gone: true }, 'in the column "k", invalid input'],
])('a refusal of %s names the row and the column', async ([, fields, said]) => {
  const { options, t } = await newTable(
    'k integer PRIMARY KEY, n integer NOT NULL CHECK (n >= 0), v varchar(3) UNIQUE, at recent, list integer[], parent integer',
  );
  await server.query(`ALTER TABLE ${t} ADD FOREIGN KEY (parent) REFERENCES ${t}`);
  const write = await opened({ ...options, key: ['k'], deleted: (row) => row.gone === true });
  const rows = Array.from({ length: 40 }, (_, k) => ({ k, n: k, v: `${k}`, ...(k === 29 && fields) }));
  for (const attempt of [() => write(...rows), () => write.inParts(rows)]) {
    const { code, message } = await attempt().then(
      () => expect.unreachable(),
      (error) => error,
    );
    expect([code, message]).toEqual(['BAD_ROW', expect.stringContaining(said)]);
    expect(message).toContain(`The row is ${inspect(rows[29], { breakLength: Infinity })}.`);
  }
  const left = `SELECT k FROM ${t} UNION ALL SELECT txid FROM ${options.schema}.leister_deliveries`;
  expect(await server.query(left)).toEqual([]);
});

test('a missing key column stops a run that has no row to write', async () => {
  const { options } = await newTable('id integer PRIMARY KEY');
  await workspace({
    'in.jsonl': '',
    'copy.mjs': `import { pipeline, readJsonl } from 'leister';
      import { writePostgres } from 'leister/postgres';
      export default pipeline('copy', (p) =>
        void p.source('in', readJsonl('in.jsonl')).sink('out', writePostgres(${JSON.stringify({ ...options, key: ['ID'] })})));`,
  }).fails(1, /it has no column "ID"/, 'run', 'copy.mjs');
});

test('what would be changed or cannot be written is refused by name', async () => {
  const { options, t } = await newTable('n integer, v varchar(3), j jsonb');
  const write = await opened(options);
  await expect(write({ n: 1 }, { n: 1.5 })).rejects.toThrow('"1.5"');
  await expect(write({ v: 'four' })).rejects.toThrow('too long');
  await expect(write({ v: 'a\0' })).rejects.toThrow(/field "v".*NUL/);
  await expect(write({ j: [NaN] })).rejects.toThrow('no form in JSON');
  await expect(write({ vv: 1 })).rejects.toThrow('no column "vv". Did you mean "v"?');
  expect(await server.query(`SELECT * FROM ${t}`)).toEqual([]);
  await expect(opened({ ...options, table: 'T' })).rejects.toThrow('no such table');
  await expect(opened({ ...options, key: ['m'] })).rejects.toThrow('no column "m"');
  await expect(opened({ ...options, key: ['n'] })).rejects.toThrow('CREATE UNIQUE INDEX');
  await expect(opened({ ...options, url: `${server.url}x` })).rejects.toThrow('"postgresx" does not exist');

  await server.query(
    `CREATE USER guest PASSWORD 'guest-pw'; GRANT USAGE ON SCHEMA ${options.schema} TO guest`,
  );
  const guest = { ...options, url: `postgres://guest:guest-pw@127.0.0.1:${server.port}/postgres` };
  await expect(opened(guest)).rejects.toThrow(`GRANT INSERT ON ${t} TO guest`);
  await server.query(`GRANT INSERT ON ${t} TO guest`);
  await expect(opened(guest)).rejects.toThrow('cannot keep its txids');
});

test('a run that is paused inside its transaction neither blocks its successor nor doubles a row', async () => {
  const { options, t } = await newTable('n integer');
  const w = workspace({
    'in.txt': Array.from({ length: 500 }, (_, i) => `{"n":${i}}\n`).join(''),
    'copy.mjs': `import { pipeline, readJsonl } from 'leister';
      import { writePostgres } from 'leister/postgres';
      export default pipeline('copy', (p) =>
        void p.source('in', readJsonl('in.txt')).sink('out', writePostgres(${JSON.stringify(options)})));`,
  });
  // The insert of row 5 waits until the gate is opened, which holds the run inside its transaction.
  await server.query(`CREATE TABLE gate (); CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NEW; END $$;
    CREATE TRIGGER waits BEFORE INSERT ON ${t} FOR EACH ROW WHEN (NEW.n = 5) EXECUTE FUNCTION wait_at_gate()`);
  const state = await server.newState();
  const old = w.launch('run', 'copy.mjs', '--state', state, '--batch-size', '2');
  const sleepers = () => server.query(`SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'`);
  await until(async () => old.child.exitCode !== null || (await sleepers()).length > 0, 200_000);
  old.child.kill('SIGSTOP');
  await server.query('INSERT INTO gate DEFAULT VALUES');
  await w.ok('run', 'copy.mjs', '--state', state);
  const saved = watch(state);
  const txid = await saved.txid();
  old.child.kill('SIGCONT');
  expect(await old.exited).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Another run has taken over'),
  });
  expect(await saved.txid()).toBe(txid);
  expect((await server.query(`SELECT n FROM ${t} ORDER BY n`)).map(({ n }) => n)).toEqual([
    ...Array(500).keys(),
  ]);
});
