import { inspect } from 'node:util';
import { writeMysql } from 'leister/mysql';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inParts } from '../../../src/testing/connectors/sink-bench.ts';
import { certificate, contextOf, isMariaDb, opened, server, userWith } from './support.ts';

const failure = (promise: unknown): Promise<any> =>
  Promise.resolve(promise).then(
    () => expect.unreachable(),
    (error) => error,
  );

/** `check` and `open` must agree, and neither may show the password. */
async function refusalOf(options): Promise<string> {
  const checked = await failure(writeMysql(options).check!(contextOf()));
  const error = await failure(opened(options));
  expect([error.code, error.message]).toEqual([checked.code, checked.message]);
  expect(inspect(error)).not.toMatch(/hunter2|p%40ss|p@ss/);
  return `${error.code}: ${error.message}`;
}

describe('refusals', () => {
  test.for<[object, string]>([
    [{ url: 'postgres://u:secret@db/shop' }, 'is not a MySQL URL'],
    [{ url: 'u:secret@db/shop' }, 'is not a MySQL URL'],
    [{ url: 'mysql://u:12/secret@db/shop' }, '%2F for "/"'],
    [{ url: 'mysql://u:secret%zz@db/shop' }, '%25 for "%"'],
    [{ url: 'mysql://db/shop' }, 'has no user'],
    [{ url: 'mysql://u:secret@db' }, 'needs a database'],
    [{ url: 'mysql://u:secret@db/shop?ssl=true' }, 'add ssl-mode=VERIFY_IDENTITY'],
    [{ url: 'mysql://u:secret@db/shop?sslmode=REQUIRED' }, 'Did you mean "ssl-mode"?'],
    [{ url: 'mysql://u:secret@db/shop?ssl-mode=PREFERRED' }, 'must be one of'],
    [{ url: 'mysql://u:secret@db/shop?ssl-mode=REQUIRED&ssl-ca=ca.pem' }, 'would ignore its ssl-ca'],
    [{ url: 'mysql://u:secret@127.0.0.1/shop?ssl-mode=VERIFY_IDENTITY' }, 'not its address'],
    [{ table: 'x'.repeat(65) }, 'cannot name a table'],
    [{ schema: 7 }, 'cannot name a database'],
    [{ keys: ['id'] }, 'writeMysql has no option "keys". Did you mean "key"?'],
    [{ deleted: () => true }, 'with deleted it needs one'],
  ])('of the options %o', ([options, said]) => {
    const make = () => writeMysql({ url: 'mysql://u@db/shop', table: 't', ...options });
    expect(make).toThrow(said);
    expect(make).not.toThrow('secret');
  });

  test.for<[string, string, string, object, string]>([
    ['a missing table', 'k int', '', { table: 'T' }, 'no such table'],
    ['a missing database', 'k int', '', { schema: 'nowhere' }, 'no such table'],
    ['MyISAM', 'k int', 'ENGINE = MyISAM', {}, 'its engine is MyISAM'],
    ['MEMORY', "k int COMMENT '\\n) ENGINE=InnoDB'", 'ENGINE = MEMORY', {}, 'ENGINE = InnoDB'],
    ['a missing key column', 'id int PRIMARY KEY', '', { key: ['ID'] }, 'no column "ID"'],
    ['a key without an index', 'k int, KEY (k)', '', { key: ['k'] }, 'ADD UNIQUE (`k`)'],
    ['an index on less', 'k int UNIQUE, j int', '', { key: ['k', 'j'] }, 'ADD UNIQUE (`k`, `j`)'],
    ['an index on more', 'k int, j int, UNIQUE (k, j)', '', { key: ['k'] }, 'ADD UNIQUE (`k`)'],
    ['an index on a prefix', 'k varchar(9), UNIQUE (k(3))', '', { key: ['k'] }, 'not on a prefix'],
    ['a key that is rounded', 'k float PRIMARY KEY', '', { key: ['k'] }, 'Make it a DECIMAL'],
    ['a key that is reordered', "k set('a') PRIMARY KEY", '', { key: ['k'] }, 'is a SET'],
  ])('of %s, before any row', async ([, columns, rest, more, said]) => {
    const { options, schema } = await server.newTable(columns, rest);
    const refusal = await refusalOf({ ...options, ...more });
    expect([refusal.split(':')[0], refusal]).toEqual(['BAD_TABLE', expect.stringContaining(said)]);
    expect(await server.query(`SHOW TABLES FROM ${schema}`)).toHaveLength(1);
  });

  test('of a view, and of txids in a table that cannot roll back', async () => {
    const { options, schema, t } = await server.newTable('k int');
    await server.query(`CREATE VIEW ${schema}.v AS SELECT k FROM ${t}`);
    expect(await refusalOf({ ...options, table: 'v' })).toContain('it is a view');
    await opened(options);
    await server.query(`DROP TABLE ${schema}.leister_deliveries;
      CREATE TABLE ${schema}.leister_deliveries (txid bigint) ENGINE = ${isMariaDb ? 'Aria' : 'MyISAM'}`);
    expect(await refusalOf(options)).toMatch(/cannot keep its txids.*no InnoDB table/);
  });

  test('of a user without rights, with statements that are enough', async () => {
    const { options, schema, t } = await server.newTable('k int PRIMARY KEY');
    const url = await userWith(schema, `SELECT, INSERT, UPDATE ON ${t}`);
    const own = { ...options, url, key: ['k'], deleted: () => false };
    await server.query(/GRANT SELECT, INSERT, UPDATE, DELETE .*/.exec(await refusalOf(own))![0]);
    await server.query(/cannot keep its txids.*(CREATE TABLE .*)/.exec(await refusalOf(own))![1]);
    await server.query(`GRANT SELECT, INSERT ON ${schema}.leister_deliveries TO ${schema}`);
    expect(await refusalOf(own)).toContain('UPDATE command denied');
    await server.query(`GRANT UPDATE ON ${schema}.leister_deliveries TO ${schema}`);
    await (
      await opened(own)
    )({ k: 1 });
    expect(await server.query(`SELECT k FROM ${t}`)).toEqual([{ k: 1 }]);
  });

  test.for<[string, object, RegExp]>([
    ['a number out of range', { n: 200 }, /Out of range value for column 'n'/],
    ['a check', { n: -1 }, /positive/],
    ['NOT NULL', { n: null }, /'n' cannot be null/],
    ['a new row without a column', { n: undefined }, /a new row needs the column "n"/],
    ['a foreign key', { parent: 99 }, /FOREIGN KEY \(`parent`\)/],
    [
      "another row's value in a unique index",
      { email: 'E3' },
      /another key has the same value in the unique index "email"/,
    ],
    ['the same in an update', { k: 5, email: 'e3' }, /Duplicate entry 'e3' for key '(t\.)?email'/],
    ['a generated column', { twice: 1 }, /generated column 'twice'/],
  ])('of %s name the row', async ([, fields, said]) => {
    const { options, schema, t } = await server.newTable(
      `k int PRIMARY KEY, n tinyint NOT NULL, email varchar(9) UNIQUE, parent int, twice int AS (n * 2),
       CONSTRAINT positive CHECK (n >= 0), FOREIGN KEY (parent) REFERENCES t (k)`,
    );
    const write = await opened({ ...options, key: ['k'] });
    const rows = Array.from({ length: 40 }, (_, k) => ({ k, n: k, email: `e${k}`, ...(k === 29 && fields) }));
    for (const attempt of [() => write(...rows), () => write.parts(inParts<object>(rows, 7))]) {
      const { code, message } = await failure(attempt());
      expect([code, message]).toEqual(['BAD_ROW', expect.stringMatching(said)]);
      expect(message).toContain(`The row is ${inspect(rows[29], { breakLength: Infinity })}.`);
    }
    expect(
      await server.query(`SELECT k FROM ${t} UNION SELECT txid FROM ${schema}.leister_deliveries`),
    ).toEqual([]);
  });

  test('of a key that shares only a prefix with another', async () => {
    const { options } = await server.newTable('k varchar(9) UNIQUE, n int, UNIQUE start (k(2))');
    const write = await opened({ ...options, key: ['k'] });
    await expect(write({ k: 'abc', n: 1 }, { k: 'abd', n: 2 })).rejects.toThrow('unique index "start"');
  });
});

describe('connecting', () => {
  test('with a password from the URL or the environment, or through a socket', async () => {
    const { options, t } = await server.newTable('n int');
    const wrong = options.url.replace(server.password, 'hunter2-wrong');
    expect(await refusalOf({ ...options, url: `${wrong}?get-server-public-key=true` })).toMatch(
      /^MYSQL.*Access denied.*MYSQL_PWD/,
    );
    if (!isMariaDb)
      expect(await refusalOf({ ...options, url: wrong })).toContain('get-server-public-key=true');
    vi.stubEnv('MYSQL_PWD', server.password);
    onTestFinished(() => void vi.unstubAllEnvs());
    const url = `${options.url.replace(`:${server.password}`, '').replace('mysql', 'mariadb')}?socket=${server.socket}`;
    await (
      await opened({ ...options, url })
    )({ n: 1 });
    expect(await server.query(`SELECT n FROM ${t}`)).toEqual([{ n: 1 }]);
  });

  test('with TLS, which checks the certificate unless told not to', async () => {
    const { options, schema, t } = await server.newTable('n int');
    const plain = await userWith(schema, `ALL ON ${schema}.*`);
    await server.query(`ALTER USER ${schema} REQUIRE SSL`);
    const to = (parameters: string) => ({
      ...options,
      url: `${plain.replace('127.0.0.1', 'localhost')}&${parameters}`,
    });
    expect(await refusalOf({ ...options, url: plain })).toContain('Access denied');
    expect(await refusalOf(to('ssl-mode=VERIFY_IDENTITY'))).toMatch(/^MYSQL.*self.signed/);
    expect(await refusalOf(to(`ssl-ca=${certificate}.gone`))).toContain('Cannot read the ssl-ca');
    // The socket leads to this server, under a name that its certificate does not have.
    const misnamed = `${plain.replace('127.0.0.1', 'other.invalid')}&socket=${server.socket}&ssl-ca=${certificate}`;
    expect(await refusalOf({ ...options, url: misnamed })).toMatch(/^MYSQL.*does not match/);
    const ways = ['ssl-mode=REQUIRED', `ssl-mode=verify_ca&ssl-ca=${certificate}`, `ssl-ca=${certificate}`];
    for (const [n, way] of ways.entries()) await (await opened(to(way), { name: way }))({ n });
    expect(await server.query(`SELECT count(*) AS n FROM ${t}`)).toEqual([{ n: 3 }]);
  });
});
