// What must take long to show anything. It goes on beside the tests before these.
import { describe, expect, test } from 'vitest';
import { sinksOf, sourceOf } from './direct.ts';
import { expectExplained, failureOf, login } from './security.ts';
import { consumeJson, kafka, newTopic, produce, range, transactionalProducer, values } from './support.ts';

const BYTES_PER_SECOND = 100_000;
const ROW = 'x'.repeat(BYTES_PER_SECOND / 10);
const rowsFor = (seconds: number) => range(seconds * 10).map((n) => `${n}${ROW}`);
const small = { 'batch.size': BYTES_PER_SECOND / 4 };

/** Each client id has a quota of its own. */
const slowly = (clientId: string, more: object) => ({
  ...login({ username: 'slow' }),
  config: { 'client.id': clientId, ...more },
});

const cleanUps: (() => Promise<void>)[] = [];
const later = (cleanUp: () => Promise<void>) => cleanUps.push(cleanUp);

/** Reads a partition with 25 seconds' worth of aborted rows between two others. */
async function passAborted(clientId: string, transactions: number) {
  const topic = await newTopic();
  const { transact } = await transactionalProducer(small, later);
  await produce(topic, values(['before']));
  for (let i = 0; i < transactions; i++) await transact('abort', topic, values(rowsFor(25 / transactions)));
  await produce(topic, values(['after']));
  const config = { 'fetch.max.bytes': 50_000, 'message.max.bytes': 50_000 };
  const { list, read, source } = sourceOf(topic, slowly(clientId, config), later);
  await list();
  const seen: unknown[] = [];
  /** The offsets of the reads that gave no row. */
  const kept: number[] = [];
  for (let position, result; (result = await read(`${topic}-0`, position)).position;) {
    position = result.position;
    seen.push(...result.rows.map(({ value }: any) => value));
    // As a run that is restarted inside the stretch.
    if (result.rows.length === 0 && kept.push(position.offset) === 2) await source.close();
  }
  return { seen, kept };
}

async function deliver(clientId: string, seconds: number, timeoutMs: number) {
  const [topic, txidTopic] = [await newTopic(), await newTopic()];
  const config = { ...small, 'transaction.timeout.ms': timeoutMs };
  await sinksOf({ topic, txidTopic, ...slowly(clientId, config) }, later)().write(1, rowsFor(seconds));
  return topic;
}

function begin() {
  const throttled = kafka.throttle(BYTES_PER_SECOND);
  // One after the other, since each holds one of the four threads that all clients here share.
  const tls = failureOf({ ...login(), tls: false });
  return {
    tls,
    sasl: tls.then(() => failureOf({ ...login(), sasl: undefined })),
    one: throttled.then(() => passAborted('one', 1)),
    many: throttled.then(() => passAborted('many', 10)),
    long: throttled.then(() => deliver('long', 70, 300_000)),
    late: throttled.then(() => deliver('late', 30, 3000)),
  };
}

let work: ReturnType<typeof begin>;

export function beginSlowWork() {
  work = begin();
  // Each failure is shown by its test.
  void Promise.allSettled(Object.values(work));
}

export const endSlowWork = () => Promise.all(cleanUps.map((cleanUp) => cleanUp()));

test.for(['tls', 'sasl'] as const)('the option "%s" is named when it was left out', async (name) => {
  expectExplained(await work[name], 'UNREACHABLE', new RegExp(`"${name}"`));
});

describe('on a slow connection', () => {
  test.for(['one', 'many'] as const)(
    'a long stretch of aborted rows is passed, in steps that are kept: %s',
    async (name) => {
      const { seen, kept } = await work[name];
      expect(seen).toEqual(['before', 'after']);
      expect(kept.filter((offset) => offset > 1 && offset < 250).length).toBeGreaterThan(1);
    },
  );

  test('a delivery may take more than a minute, if transaction.timeout.ms allows it', async () => {
    expect(await consumeJson(await work.long)).toEqual(rowsFor(70));
  });

  test('a delivery that takes longer than that says so', async () => {
    await expect(work.late).rejects.toMatchObject({
      code: 'UNREACHABLE',
      message: expect.stringContaining('raise transaction.timeout.ms'),
    });
  });
});
