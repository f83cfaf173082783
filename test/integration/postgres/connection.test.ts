// The ways to a server: a URL's parameters, TLS and PgBouncer.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Watch } from '../../../src/connectors/postgres/changes/watch.ts';
import { Database } from '../../../src/io/postgres/database.ts';
import { Session } from '../../../src/io/postgres/session.ts';
import { collect, commit, put } from '../../stores/support.ts';
import { startPgBouncer } from '../servers/pgbouncer.mjs';
import { startPostgres } from '../servers/postgres.mjs';
import { expectRefusal, LOGICAL, newReader } from './changes/support.ts';
import { openSink, ownedStore, payments, unreachable } from './support.ts';

const KILLS = Number(process.env.KILLS ?? 2);
const HBA = `hostssl all carded 127.0.0.1/32 cert
  host all leister 127.0.0.1/32 scram-sha-256`;

const folder = mkdtempSync(join(tmpdir(), 'leister-tls-'));
const pem = (name: string) => join(folder, `${name}.pem`);

/** Without an `issuer` it is an authority's. */
function certify(name: string, issuer?: string, ...more: string[]) {
  const request = `req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=${name.split('-')[0]}`;
  const signer = issuer ? ['-CA', pem(issuer), '-CAkey', pem(`${issuer}-key`)] : [];
  const files = ['-out', pem(name), '-keyout', pem(`${name}-key`)];
  execFileSync('openssl', [...request.split(' '), ...signer, ...files, ...more], { stdio: 'ignore' });
}

let server, bouncer;
beforeAll(async () => {
  for (const authority of ['ours', 'theirs']) certify(authority);
  certify('server', 'ours', '-addext', 'subjectAltName=IP:127.0.0.1');
  certify('carded', 'ours');
  certify('carded-elsewhere', 'theirs');
  const [crt, key, root] = ['server', 'server-key', 'ours'].map((name) => readFileSync(pem(name)));
  server = await startPostgres(
    { ...LOGICAL, ssl: 'on', ssl_ca_file: 'root.crt' },
    { files: { 'server.crt': crt, 'server.key': key, 'root.crt': root, 'pg_hba.conf': HBA } },
  );
  await server.query(`CREATE ROLE carded LOGIN REPLICATION; GRANT CREATE ON DATABASE postgres TO carded;
    GRANT ALL ON SCHEMA public TO carded; CREATE TABLE t (n integer PRIMARY KEY);
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO carded; ALTER DEFAULT PRIVILEGES FOR ROLE carded GRANT ALL ON TABLES TO leister`);
  bouncer = await startPgBouncer(server);
});
afterAll(async () => {
  await Promise.all([bouncer?.stop(), server?.stop()]);
  rmSync(folder, { recursive: true });
});

async function query(url: string, text: string) {
  const db = new Database(url);
  return db.query<any>(text).finally(() => db.close());
}

let tables = 0;
async function newTable(url: string) {
  await query(url, `CREATE TABLE t${++tables} (n integer PRIMARY KEY)`);
  return `t${tables}`;
}

/** The store, the sink and the source each do their work through the URL. */
async function expectWorking(url: string) {
  const store = await ownedStore(url);
  await commit(store, put('"a"', 1));
  expect(await store.readEntries('s', ['"a"'], [''])).toEqual([1]);
  const table = await newTable(url);
  const write = await openSink(url, table);
  const reader = newReader({ url, tables: [table] });
  for (const n of [1, 2]) {
    await write(n, { n });
    expect(await reader.run()).toMatchObject([{ row: { n } }]);
  }
}

async function expectStopped(url: string, words: RegExp) {
  await expectRefusal(ownedStore(url), words);
  await expectRefusal(openSink(url, 't'), words);
  await expectRefusal((async () => newReader({ url, tables: ['t'] }).check())(), words);
}

const isEncrypted = async (url: string) =>
  (await query(url, 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'))[0].ssl;

describe('parameters', () => {
  test('a timeout of 0 is none', async () => {
    const url = `${server.url}?query_timeout=0&statement_timeout=0&lock_timeout=0`;
    expect(await query(url, 'SELECT 1 AS n FROM pg_sleep(0.05)')).toEqual([{ n: 1 }]);
    await expectWorking(url);
  });

  test.for(['60000', '1min', '30d', ''])('a query_timeout of "%s" is not over at once', async (timeout) => {
    const url = `${server.url}?query_timeout=${timeout}`;
    expect(await query(url, 'SELECT 1 AS n FROM pg_sleep(0.05)')).toEqual([{ n: 1 }]);
  });

  test.for(['statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout'])(
    '%s means what it means to the server',
    async (name) => {
      for (const value of ['45000', '45s', '2 min', '1.5h', '1d', '9000ms', '9000000us', '1e4', '0']) {
        const [{ meant }] = await server.query('SELECT set_config($1, $2, true) AS meant', [name, value]);
        const url = `${server.url}?${name}=${encodeURIComponent(value)}`;
        expect(await query(url, `SELECT current_setting('${name}') AS meant`), value).toEqual([{ meant }]);
      }
    },
  );

  test.for(['query_timeout', 'statement_timeout'])(
    'what outlasts %s is retried, and written once',
    async (name) => {
      const url = `${server.url}?${name}=500`;
      const [store, table] = [await ownedStore(server.url, name), await newTable(server.url)];
      const [write, other] = [await openSink(url, table), new pg.Client(server.url)];
      await other.connect();
      onTestFinished(() => other.end());
      await other.query(`BEGIN; LOCK ${table}, ${name}.head`);
      await Promise.all(
        [write(1, { n: 1 }), ownedStore(url, name)].map((call) =>
          expect(call).rejects.toMatchObject(unreachable('timeout')),
        ),
      );
      await other.query('COMMIT');
      await write(1, { n: 1 });
      expect([await server.query(`SELECT * FROM ${table}`), (await store.head()).txid]).toEqual([
        [{ n: 1 }],
        0,
      ]);
    },
  );

  test("the client's global defaults do not set a timeout", async () => {
    Object.assign(pg.defaults, { query_timeout: 1 });
    onTestFinished(() => void Object.assign(pg.defaults, { query_timeout: false }));
    expect(await query(server.url, 'SELECT 1 AS n FROM pg_sleep(0.05)')).toEqual([{ n: 1 }]);
  });

  test.for(['query_timeout=soon', 'lock_timeout=-1', 'statement_timeout=5m', 'ssl=require'])(
    '%s is refused',
    (parameter) =>
      expectStopped(`${server.url}?${parameter}`, RegExp(`URL: its ${parameter.split('=')[0]} must be`)),
  );

  test.for(['ssl=false', 'ssl=0', 'sslmode=disable', 'client_encoding=LATIN1'])(
    '%s works, without TLS',
    async (one) => {
      expect(await isEncrypted(`${server.url}?${one}`)).toBe(false);
      expect(await query(`${server.url}?${one}`, 'SELECT chr(233) AS text')).toEqual([{ text: 'é' }]);
    },
  );
});

describe('TLS', () => {
  const verified = (authority = 'ours') => `${server.url}?sslmode=verify-full&sslrootcert=${pem(authority)}`;
  const carded = (name?: string, key = name) =>
    verified().replace(/leister:[^@]*/, 'carded') +
    (name ? `&sslcert=${pem(name)}&sslkey=${pem(`${key}-key`)}` : '');

  test('verify-full works with an authority of its own', async () => {
    expect([await isEncrypted(verified()), await isEncrypted(`${server.url}?ssl=no-verify`)]).toEqual([
      true,
      true,
    ]);
    await expectWorking(verified());
  });

  test('a client certificate logs in', () => expectWorking(carded('carded')));

  test('a wrong authority, host name or client certificate stops at once', async () => {
    await expectStopped(verified('theirs'), /certificate.*sslrootcert/);
    await expectStopped(`${server.url}?sslmode=verify-full`, /certificate.*sslrootcert/);
    await expectStopped(verified('missing'), /no such file.*missing\.pem/);
    await expectStopped(verified().replace('127.0.0.1', 'localhost'), /localhost.*Use a host name that/);
    await expectStopped(carded(), /requires a valid client certificate.*sslcert/);
    await expectStopped(carded('carded-elsewhere'), /unknown ca.*sslcert/s);
    await expectStopped(carded('server'), /certificate authentication failed.*sslcert/);
    await expectStopped(carded('carded', 'server'), /key values mismatch.*sslkey/);
    await expectStopped(server.url.replace('leister:', 'carded:'), /no encryption.*sslmode/);
    await expectStopped(`${bouncer.urlOf('session')}?sslmode=verify-full`, /does not support SSL/);
  });

  test('the command is exact through TLS, and ends with one line under a wrong authority', async () => {
    const input = await payments(verified(), server.query);
    input.add(30);
    const wrong = input.args.map((arg) => arg.replace('ours.pem', 'theirs.pem'));
    expect((await input.w.fails(1, /certificate/, ...wrong)).stderr).not.toContain('Retrying');
    await input.w.ok(...input.args);
    await input.expectExact();
  });
});

describe('PgBouncer', () => {
  const MODES = ['session', 'transaction'];

  test(
    `runs are exact in both modes after ${KILLS} kills, and as many of PgBouncer`,
    { timeout: 900_000 },
    async () => {
      const inputs = await Promise.all(MODES.map((mode) => payments(bouncer.urlOf(mode), server.query)));
      for (let i = 0; i < KILLS; i++) {
        const runs = inputs.map((input) => {
          input.add(300);
          return input.w.launch(
            ...input.args,
            '--follow',
            '--batch-size',
            '2',
            '--workers',
            `${(i % 2) + 1}`,
          );
        });
        for (const kill of [bouncer.restart, () => runs.forEach(({ child }) => child.kill('SIGKILL'))]) {
          await Promise.all(inputs.map((input, n) => input.advanced(runs[n])));
          await sleep((i * 7) % 20);
          await kill();
        }
        for (const { exited, output } of runs) expect((await exited).signal, output.stderr).toBe('SIGKILL');
      }
      await Promise.all(inputs.map((input) => input.w.ok(...input.args).then(input.expectExact)));
    },
  );

  test('nothing is left on a connection that the next client gets', async () => {
    const url = bouncer.urlOf('transaction');
    await bouncer.restart();
    const TRACES = `SELECT (SELECT json_agg(name) FROM pg_settings WHERE source = 'session' AND name <> 'application_name') AS settings,
      (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_cursors WHERE name <> '') +
      (SELECT count(*) FROM pg_listening_channels()) + (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') AS held,
      (SELECT count(*) FROM pg_stat_activity WHERE application_name = 'leister') AS sessions`;
    const store = await ownedStore(url);
    await commit(store, put('"a"', 1));
    expect(await collect(store.query('s'))).toHaveLength(1);
    const table = await newTable(url);
    await (
      await openSink(url, table)
    )(1, { n: 1 });
    // A newer PgBouncer passes replication on, and the source then watches the catalog through the pool.
    const reader = newReader({ url: server.url, tables: [table] });
    await reader.run();
    const subject: any = { options: { url, tables: [table] }, where: 'the pool' };
    const watch = new Watch(subject, reader.position, 14);
    onTestFinished(() => watch.close());
    await watch.verify();
    expect(await query(url, TRACES)).toMatchObject([{ settings: null, held: 0 }]);
  });

  test("a paused process is cut off, and another program's lock is reported, in both modes", async () => {
    async function blocked(mode: string, holder: string) {
      const [url, namespace] = [bouncer.urlOf(mode), `${mode}_${holder}`];
      const store = await ownedStore(url, namespace);
      const lock = `SELECT FROM ${namespace}.head FOR UPDATE`;
      // The other program gives no name, and so may run under ours.
      const other =
        holder === 'leister' ? new Session(url, 'the pool') : new pg.Client(url).on('error', () => {});
      await other.connect();
      onTestFinished(() => other.end());
      await other.query(`BEGIN; ${lock}`);
      const outcome = await store.recover('me', false).catch((error) => error);
      return [outcome, await other.query('COMMIT').then(Boolean, () => false)];
    }
    const both = (holder: string) => Promise.all(MODES.map((mode) => blocked(mode, holder)));
    expect(await Promise.all(['leister', 'another'].map(both))).toMatchObject([
      MODES.map(() => [{ owner: 'me' }, false]),
      MODES.map(() => [unreachable('holds a lock'), true]),
    ]);
  });

  test('what cannot work there is refused with the way out', async () => {
    const url = bouncer.urlOf('transaction');
    await expectStopped(bouncer.urlOf('statement'), /pool_mode/);
    await expectRefusal(newReader({ url, tables: ['t'] }).check(), /replication.*the server itself/);
    for (const parameter of ['statement_timeout=9000', 'lock_timeout=9000', 'options=-c%20jit%3Doff']) {
      await expectStopped(`${url}?${parameter}`, RegExp(`${parameter.split('=')[0]}.*ALTER ROLE`));
    }
    await expectStopped(url.replace('hunter2', 'wrong'), /password/);
    await expectStopped(url.replace('leister:', 'nobody:'), /password/);
    await expectStopped(bouncer.urlOf('unknown'), /no such database/);
    expect(await query(`${url}?query_timeout=9000`, 'SELECT 1 AS n')).toEqual([{ n: 1 }]);
  });
});
