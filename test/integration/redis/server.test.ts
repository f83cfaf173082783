// Reaching a server, and what is said when that fails.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { parseAddress } from '../../../src/io/redis/address.ts';
import { RedisConnection } from '../../../src/io/redis/connection.ts';
import { warningsAbout } from '../../../src/io/redis/settings.ts';
import { readRedisStream, writeRedis } from '../../../src/redis.ts';
import { redisServer } from '../../../src/stores/redis/server.ts';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';
import { freePort } from '../servers/redis.mjs';
import { payments, runPayments } from './payments.ts';
import { ownServer, sharedServer, userUrl } from './support.ts';

const server = sharedServer();

function connect(url: string) {
  const connection = new RedisConnection(parseAddress(url));
  onTestFinished(() => connection.close());
  return connection;
}

async function expectRefused(url: string, code: string, message: RegExp) {
  const error = await redisServer.open(url).catch((error) => error);
  expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  expect(inspect(error, { depth: 9 })).not.toMatch(/hunter|Zq7x/);
}

test('a URL that cannot work is refused without repeating its password', async () => {
  const at = `127.0.0.1:${server.port}`;
  await expectRefused(`redis://:hunter3-Zq7x@${at}`, 'REDIS_AUTH', /refused the user or password/);
  await expectRefused(`redis://hunter2-Zq7x@${at}`, 'REDIS_AUTH', /refused the user or password/);
  await expectRefused(`redis://${at}`, 'REDIS_AUTH', /needs a password/);
  await expectRefused(`${server.url}/99`, 'REDIS_REFUSED', /DB index is out of range/);
  await expectRefused(`${server.url}?namspace=a`, 'USAGE', /Did you mean "namespace"/);
  await expectRefused(`${server.url}?namespace=a:b`, 'USAGE', /only letters/);
  await expectRefused(`${server.url}?ca=ca.pem`, 'USAGE', /Start the URL with rediss/);
  await expectRefused(`redis://${at}?passwordEnv=hunter2`, 'USAGE', /is not set/);
  for (const password of ['hunter/Zq7x', '12/Zq7x', '12?Zq7x', '12#Zq7x', 'hunter%Zq7x']) {
    await expectRefused(`redis://127.0.0.1:${password}@${at}`, 'USAGE', /%25/);
  }
  await expectRefused(await userUrl(server, '~other:* +@all'), 'REDIS_REFUSED', /NOPERM[^]*ACL rules/);
});

test('wrong options are refused, without repeating a URL that stands in their place', () => {
  const { url } = server;
  for (const make of [readRedisStream, writeRedis] as any[]) {
    expect(() => make(url)).toThrow(/^\w+ takes one object: \{ url, [\w, ]+ \}\.$/);
    expect(() => make({ uri: url })).toThrow(/^\w+ has no option "uri"\. Did you mean "url"\?$/);
  }
  expect(() => readRedisStream({ url, stream: 's', start: '$' as never })).toThrow(
    /Give 'earliest' or 'latest'/,
  );
  expect(() => writeRedis({ url } as never)).toThrow(/needs a function/);
});

test('the database and an escaped password come from the URL, or the password from the environment', async () => {
  await server.send('ACL', 'SETUSER', 'odd', 'on', '>a/b@c%', '~*', '+@all');
  process.env.ODD_PASSWORD = 'a/b@c%';
  await connect(`redis://odd:a%2Fb@c%25@127.0.0.1:${server.port}/3`).send(['SET', 'k', 'v']);
  const other = connect(`redis://odd@127.0.0.1:${server.port}/3?passwordEnv=ODD_PASSWORD`);
  expect([await other.send(['GET', 'k']), await server.send('GET', 'k')]).toEqual(['v', null]);
});

test('a node of a cluster is refused', async () => {
  const own = await ownServer({ 'cluster-enabled': 'yes', 'cluster-port': await freePort() });
  await expectRefused(own.url, 'REDIS_UNSUPPORTED', /Redis Cluster/);
});

test('TLS checks the server, and can show a certificate of its own', async () => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(tempDir(), name));
  const request = 'req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test';
  const names = ['-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', [...request.split(' '), ...names, '-keyout', key, '-out', cert], {
    stdio: 'ignore',
  });
  const port = await freePort();
  await ownServer({ 'tls-port': port, 'tls-cert-file': cert, 'tls-key-file': key, 'tls-ca-cert-file': cert });
  const url = `rediss://:${server.password}@127.0.0.1:${port}`;
  await expectRefused(url, 'REDIS_TLS', /self.signed certificate[^]*\?ca=FILE/);
  const store = await redisServer.open(`${url}?ca=${cert}&cert=${cert}&key=${key}`);
  expect(await store.head().finally(() => store.close())).toMatchObject({ txid: 0 });
});

test('each setting that can lose data is warned of', async () => {
  const own = await ownServer();
  const warnings = () => warningsAbout(connect(own.url), 'commits');
  await own.send('CONFIG', 'SET', 'maxmemory', '1gb', 'maxmemory-policy', 'volatile-lru');
  expect(await warnings()).toEqual([]);
  await own.send('CONFIG', 'SET', 'appendfsync', 'everysec', 'no-appendfsync-on-rewrite', 'yes');
  await own.send('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
  expect(await warnings()).toEqual([
    expect.stringMatching(
      /can lose commits when it crashes. Set appendfsync always and no-appendfsync-on-rewrite no\./,
    ),
    expect.stringMatching(/can evict commits when it is full \(allkeys-lru\)/),
  ]);
  await own.restart({ 'rename-command': ['CONFIG', 'hidden'] });
  expect(await warnings()).toEqual([expect.stringContaining('does not show its settings')]);
});

test('a wrong password for a source or sink stops the run at once', async () => {
  const url = server.url.replace('hunter2', 'hunter3');
  const { stderr } = await workspace().fails(1, /refused the user or password/, ...runPayments(url, 's.db'));
  expect(stderr).not.toMatch(/hunter|Retrying/i);
});

test('a run waits for a server that is down and then loading, and says so', async () => {
  const own = await ownServer({ appendonly: 'no', rdbcompression: 'no', 'enable-debug-command': 'local' });
  const input = payments(own);
  await input.add(20);
  await own.send('DEBUG', 'POPULATE', 5000, 'filler', 1000);
  await own.send('SAVE');
  await own.kill();
  const run = workspace().launch(...runPayments(own.url, 's.db'));
  await until(() => /unreachable: Redis at redis:\/\/127.0.0.1:\d+: .*ECONNREFUSED/.test(run.output.stderr));
  await own.restart(
    { 'key-load-delay': 20_000, 'loading-process-events-interval-bytes': 1024 },
    { wait: false },
  );
  await until(() => /unreachable: Redis at .*: LOADING/.test(run.output.stderr));
  await own.restart();
  const { code, stderr } = await run.exited;
  expect(code, stderr).toBe(0);
  expect(stderr).not.toContain(own.password);
  await input.expectExact();
});
