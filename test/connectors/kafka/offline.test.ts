// What needs neither a broker nor the client. The rest is in test/integration.
import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OffsetWindow } from '../../../src/connectors/kafka/offset-window.ts';
import { settingsOf } from '../../../src/connectors/kafka/options.ts';
import { render } from '../../../src/connectors/kafka/render.ts';
import { TopologyBuilder } from '../../../src/core/builder.ts';
import { KafkaSpout } from '../../../src/kafka.ts';

const base = { brokers: 'kafka.invalid:9092', topic: 't', group: 'g' };

test('a window is safe up to its first record that is not acked, and counts what is not committed', () => {
  const steps = fc.array(fc.record({ gap: fc.nat(2), ack: fc.nat(), commit: fc.boolean() }), {
    maxLength: 60,
  });
  const property = fc.property(steps, (all) => {
    const window = new OffsetWindow(0, undefined);
    const read: number[] = [];
    const acked = new Set<number>();
    let [next, committed] = [0, 0];
    for (const { gap, ack, commit } of all) {
      read.push(next + gap);
      window.read([next + gap], (next += 2 * gap + 1));
      acked.add(read[ack % read.length]!);
      window.ack(read[ack % read.length]!);
      const safe = read.find((offset) => !acked.has(offset)) ?? next;
      expect(window.safe).toBe(safe);
      if (commit) window.commit((committed = safe));
      expect(window.size).toBe(read.filter((offset) => offset >= committed).length);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test.for<[object, RegExp]>([
  [{ brokers: 'alice:s3cret@kafka.invalid:9092' }, /host:port.*"sasl"/],
  [{ brokers: [] }, /host:port/],
  [{ sasl: 'alice:s3cret' }, /"sasl" of KafkaSpout takes an object/],
  [{ sasl: { mechanism: 'plain', username: 'alice' } }, /"sasl.password".*missing/],
  [{ sasl: { mechanism: 'md5', username: 'alice', password: 's3cret' } }, /'scram-sha-512', not 'md5'/],
  [{ tls: { key: 's3cret.pem' } }, /PEM text, not a path/],
  [{ config: { 'isolation.level': 'read_uncommitted' } }, /sets "isolation.level" itself/],
  [{ config: { 'topic.acks': 0 } }, /sets "topic.acks" itself/],
  [{ config: { 'sasl.password': ['s3cret'] } }, /must be text/],
  [{ topic: 'a b' }, /"topic" of KafkaSpout is 'a b'/],
  [{ topics: ['a'] }, /no option "topics".*topic/],
  [{ start: 'beginning' }, /'earliest' or 'latest'/],
  [{ group: undefined }, /"group"/],
  [{ maxUncommitted: 0 }, /whole number from 1/],
  [{ retries: 3 }, /needs "onDeadLetter"/],
])('the options %j are refused, with no secret shown', ([options, message]) => {
  let error: unknown;
  try {
    new KafkaSpout({ ...base, ...options });
  } catch (thrown) {
    error = thrown;
  }
  expect(error).toMatchObject({ code: 'USAGE', message: expect.stringMatching(message) });
  expect(inspect(error)).not.toContain('s3cret');
});

test('credentials given through config count as secrets too', () => {
  const config = { 'sasl.oauthbearer.client.secret': 'a', 'ssl.keystore.password': 'b', 'client.id': 'c' };
  expect(settingsOf('readKafka', { brokers: base.brokers, config }, []).secrets).toEqual(['a', 'b']);
});

test('KafkaSpout pins itself to the main thread', () => {
  const builder = new TopologyBuilder();
  builder.setSpout('kafka', () => new KafkaSpout(base));
  expect(builder.createTopology().components[0]!.pinned).toBe(true);
});

test('a row is written as JSON that keeps every digit', () => {
  const { key, value } = render({ n: 2n ** 64n, at: new Date(0) }, 't', { key: (row) => ['a', row.n] });
  expect(String(key)).toBe('["a",18446744073709551616]');
  expect(String(value)).toBe('{"n":18446744073709551616,"at":"1970-01-01T00:00:00.000Z"}');
});

test.for<[object, RegExp]>([
  [{ value: (row: any) => row.misspelt }, /its value is undefined/],
  [{ value: async () => 1 }, /its value is Promise/],
  [{ format: 'text' }, /its value is .*must be text/],
  [{ format: 'bytes' }, /its value is .*must be bytes/],
  [{ timestamp: () => 0 }, /its timestamp is 0/],
  [{ timestamp: () => new Date(NaN) }, /its timestamp is Invalid Date/],
  [{ headers: () => ({ n: 1 }) }, /its headers .*text or bytes/],
])('a row that Kafka would get wrong is refused: %#', ([options, message]) => {
  expect(() => render({ n: 1 }, 't', options)).toThrow(message);
});
