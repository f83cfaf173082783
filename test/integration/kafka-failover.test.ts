// Three brokers, of which one or two are killed again and again under a run. `npm run soak -- --only kafka` runs it.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { expectSame, workspace } from '../e2e/workspace.ts';
import { until } from '../support/cli.ts';
import {
  consumeJson,
  follow,
  kafka,
  newTopic,
  produce,
  range,
  replicasOf,
  setUp,
  tearDown,
  type Sent,
} from './kafka/support.ts';
import { startKafkaCluster } from './servers/kafka.mjs';

const KILLS = Number(process.env.KILLS ?? 20);
const SEED = Number(process.env.SEED ?? 1);
const WINDOW_MS = 100;
const TIMED_OUT = -185;
const WAIT_MS = 180_000;
const [COORDINATOR, GROUPS, TXIDS] = ['__transaction_state', '__consumer_offsets', 'leister-txids'];

interface Payment {
  shop: string;
  cents: number;
  time: number;
}

function tally(payments: Payment[], keyOf: (payment: Payment) => string) {
  const sums = new Map<string, { payments: number; cents: number }>();
  for (const payment of payments) {
    const { payments = 0, cents = 0 } = sums.get(keyOf(payment)) ?? {};
    sums.set(keyOf(payment), { payments: payments + 1, cents: cents + payment.cents });
  }
  return sums;
}

/** Keeps sending until `stop`, which gives all that was sent. */
function sendPayments(topic: string) {
  const payment = fc.noBias(fc.record({ shop: fc.nat(9), cents: fc.integer({ min: 1, max: 99_999 }) }));
  const sent: Payment[] = [];
  let isStopped = false;
  const sending = (async () => {
    for (; !isStopped; await sleep(20)) {
      const more = fc
        .sample(payment, { numRuns: 12, seed: SEED + sent.length })
        .map(({ shop, cents }, i) => ({ shop: `shop${shop}`, cents, time: sent.length + i }));
      sent.push(...more);
      const flush = (records: Sent[]): Promise<void> =>
        produce(topic, records).catch((error: any) => {
          // They stay queued for as long as two brokers are gone.
          if (error.code !== TIMED_OUT) throw error;
          return flush([]);
        });
      await flush(more.map((value) => ({ value, partition: value.time % 3 })));
    }
  })();
  const stop = () => ((isStopped = true), sending.then(() => sent));
  onTestFinished(() => void (isStopped = true));
  return { sent, stop };
}

describe.runIf(process.env.KAFKA_SOAK)('three brokers', () => {
  beforeAll(() => setUp(startKafkaCluster));
  afterAll(tearDown);

  test(
    `totals, windows and copies are exact through ${KILLS} kills of leaders and coordinators`,
    { timeout: (KILLS + 2) * WAIT_MS },
    async () => {
      const { nodes } = kafka as unknown as Awaited<ReturnType<typeof startKafkaCluster>>;
      const [input, copies, windows] = [await newTopic(3), await newTopic(3), await newTopic()];
      const folder = workspace({
        'shops.mjs': `
        import { count, pipeline, sum, tumbling } from 'leister';
        import { readKafka, writeKafka } from 'leister/kafka';
        const brokers = '${kafka.brokers}';
        const figures = { payments: count(), cents: sum((payment) => payment.cents) };
        export default pipeline('shops', (p) => {
          const payments = p.source('in', readKafka({ brokers, topic: '${input}' })).map((record) => record.value);
          payments.sink('copies', writeKafka({ brokers, topic: '${copies}', key: (payment) => payment.time % 3 }));
          payments.groupBy((payment) => payment.shop).persistentAggregate('totals', figures);
          payments.eventTime((payment) => payment.time, { lag: 0 })
            .groupBy((payment) => payment.shop).window(tumbling(${WINDOW_MS})).aggregate('windows', figures)
            .sink('out', writeKafka({ brokers, topic: '${windows}' }));
        });`,
      });
      const command = ['run', 'shops.mjs', '--state', 's.db'];
      let run = folder.launch(...command, '--follow');
      async function whileRunning(check: () => Promise<unknown>) {
        let cause: unknown;
        const again = async () => {
          expect(run.child.exitCode).toBeNull();
          await sleep(500);
          return check().catch((error: unknown) => void (cause = error));
        };
        await until(again, WAIT_MS).catch((error: unknown) => {
          throw new Error(`${error}\nThe run said:\n${run.output.stderr}`, { cause });
        });
      }
      const payments = sendPayments(input);
      const [lastWindow, lastCopy] = [await follow(windows), await follow(copies)];

      /** Waits until payments that are yet to be sent have come through both sinks. */
      async function flowing() {
        const time = payments.sent.length;
        await whileRunning(async () => (await lastWindow())?.start > time && (await lastCopy())?.time > time);
      }
      const inSync = () =>
        whileRunning(async () => {
          const all = await Promise.all([input, copies, windows, COORDINATOR, GROUPS, TXIDS].map(replicasOf));
          return all.flat().every(({ inSync }) => inSync.length === 3);
        });
      const leaderOf = async (topic: string) => (await replicasOf(topic))[0]!.leader;

      const targets = [input, COORDINATOR, copies, TXIDS, windows, GROUPS];
      const delaysMs = fc.sample(fc.noBias(fc.nat(500)), { numRuns: KILLS, seed: SEED });
      await flowing();
      for (const round of range(KILLS)) {
        await inSync();
        const topic = targets[round % targets.length]!;
        const [leader, coordinator] = [await leaderOf(topic), await leaderOf(COORDINATOR)];
        // With two gone nothing can be written, until they are back.
        const other = coordinator === leader ? (leader + 1) % 3 : coordinator;
        const victims = round % 5 === 2 ? [leader, other] : [leader];
        await sleep(delaysMs[round]);
        await Promise.all(victims.map((id) => nodes[id]!.kill()));
        const killedMs = performance.now();
        if (round % 4 === 3) {
          // Its successor finds a transaction that may be open, and a broker that is gone.
          run.child.kill('SIGKILL');
          expect(await run.exited).toMatchObject({ signal: 'SIGKILL' });
          run = folder.launch(...command, '--follow');
        }
        if (victims.length === 1) await flowing();
        const flowedMs = performance.now();
        await Promise.all(victims.map((id) => nodes[id]!.restart()));
        await flowing();
        const seconds = ((victims.length === 1 ? flowedMs : performance.now()) - killedMs) / 1000;
        console.error(
          `Killed ${victims.length} with the leader of ${topic}. Rows came again after ${seconds.toFixed(1)} s.`,
        );
      }
      const sent = await payments.stop();
      run.child.kill('SIGINT');
      expect(await run.exited).toMatchObject({ code: 0 });
      await folder.ok(...command, '--drain');

      expectSame(
        await folder.values('totals'),
        tally(sent, ({ shop }) => shop),
      );
      const copied: Payment[] = await consumeJson(copies, 3);
      for (const partition of range(3)) {
        const own = (all: Payment[]) =>
          all.filter(({ time }) => time % 3 === partition).map((one) => JSON.stringify(one));
        expect(own(copied)).toEqual(own(sent));
      }
      const expected = tally(sent, ({ shop, time }) => `${shop} ${time - (time % WINDOW_MS)}`);
      const written = await consumeJson(windows);
      expect(written.length).toBe(expected.size);
      expectSame(new Map(written.map(({ key, start, value }) => [`${key} ${start}`, value])), expected);
      console.error(`${sent.length} payments were exact.`);
    },
  );
});
