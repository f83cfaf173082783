import { readdirSync, readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { readKafka } from '../../../dist/kafka.js';
import { workspace } from '../../e2e/workspace.ts';
import { consumeJson, copier, kafka, newTopic, produce, values } from './support.ts';

export function login(sasl: object = {}) {
  const { brokers, ca, username, password } = kafka.login;
  return { brokers, tls: { ca }, sasl: { mechanism: 'plain', username, password, ...sasl } };
}

function mutual(changes: object = {}) {
  const { brokers, ...tls } = kafka.mutual;
  return { brokers, tls: { ...tls, ...changes } };
}

const SECRET = /Kf9w|PRIVATE KEY/;

export async function failureOf(options: object) {
  const source: any = readKafka({ topic: 'any', ...options } as any);
  const context = { pipeline: 'p', name: 'in', positions: new Map() };
  const error = await (async () => source.partitions(context))().catch((thrown: unknown) => thrown);
  await source.close();
  return error;
}

export function expectExplained(error: any, code: string, message: RegExp) {
  expect([error.code, error.message]).toEqual([code, expect.stringMatching(message)]);
  expect(inspect(error, { depth: 9 })).not.toMatch(SECRET);
}

describe('TLS and SASL', () => {
  test('a password and a client certificate both work, and reach neither output nor checkpoint', async () => {
    const [from, to] = [await newTopic(), await newTopic()];
    await produce(from, values([1, 2]));
    const { ok, cwd, path } = workspace({
      'relay.mjs': `
        import { pipeline } from 'leister';
        import { readKafka, writeKafka } from 'leister/kafka';
        export default pipeline('relay', (p) => {
          const rows = p.source('in', readKafka(${JSON.stringify({ ...login(), topic: from })})).map((r) => r.value);
          rows.sink('scram', writeKafka(${JSON.stringify({ ...login({ mechanism: 'scram-sha-512' }), topic: to })}));
          rows.sink('mutual', writeKafka(${JSON.stringify({ ...mutual(), topic: to })}));
        });`,
    });
    expect(JSON.stringify(await ok('run', 'relay.mjs', '--state', 's.db'))).not.toMatch(SECRET);
    expect((await consumeJson(to, 1)).sort()).toEqual([1, 1, 2, 2]);
    const state = readdirSync(cwd).filter((name) => name.startsWith('s.db'));
    expect(state).toContain('s.db');
    expect(state.map((name) => readFileSync(path(name), 'latin1')).join()).not.toMatch(SECRET);
  });

  test('a wrong password stops the run without a retry', async () => {
    const { fails, run } = copier('any', login({ password: 'wrong-Kf9w' }));
    const { stderr } = await fails(1, /Invalid username or password.*"sasl"/, ...run());
    expect(stderr).not.toMatch(/Retrying|Kf9w/);
  });

  test.concurrent.for<[string, () => object, string, RegExp]>([
    [
      'a wrong SCRAM password',
      () => login({ mechanism: 'scram-sha-512', password: 'no-Kf9w' }),
      'KAFKA_LOGIN',
      /invalid credentials/,
    ],
    [
      'a mechanism that the broker lacks',
      () => login({ mechanism: 'scram-sha-256' }),
      'KAFKA_LOGIN',
      /Unsupported SASL/,
    ],
    [
      'a user without permissions',
      () => login({ username: 'nobody' }),
      'KAFKA_REFUSED',
      /topic "any".*authorization/i,
    ],
    [
      'a broker that is not trusted',
      () => ({ ...login(), tls: true }),
      'KAFKA_LOGIN',
      /verify failed.*"tls"/,
    ],
    [
      'no client certificate',
      () => mutual({ cert: undefined, key: undefined }),
      'KAFKA_LOGIN',
      /certificate.*"tls"/,
    ],
    ['a wrong passphrase', () => mutual({ passphrase: 'no-Kf9w' }), 'USAGE', /"tls.passphrase"/],
    [
      'an unknown property',
      () => ({ ...login(), config: { 'sasl.pasword': 'Kf9w' } }),
      'USAGE',
      /sasl\.pasword/,
    ],
  ])('%s is explained', async ([, options, code, message]) => {
    expectExplained(await failureOf(options()), code, message);
  });
});
