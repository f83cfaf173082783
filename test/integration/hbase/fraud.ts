import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { seededRandom } from '../../../src/testing/simulator/random.ts';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { root } from '../../support/files.ts';
import { consumeJson, kafka, newTopic, produce, range, setUp, tearDown, values } from '../kafka/support.ts';
import { hbase } from './support.ts';

const KILLS = Number(process.env.KILLS);

describe('the fraud example', () => {
  beforeAll(() => setUp());
  afterAll(tearDown);

  test(`alerts and reviewed profiles are exact after ${KILLS} kills`, async () => {
    const random = seededRandom(1);
    const below = (limit: number) => Math.floor(random() * limit);
    const cards = range(90).map((n) => ({
      ...{ card: `c${n}`, holder: `Holder ${n}` },
      ...{ country: n % 2 ? 'DE' : 'FR', limitCents: 8000 + 30 * n },
    }));
    // Ten cards have no profile. No two payments have the same time, and each is up to 20 seconds out of order.
    const payments = range(1500 * KILLS).map((n) => {
      const card = below(100);
      const country = below(20) === 0 ? 'BR' : card % 2 ? 'DE' : 'FR';
      const time = Date.UTC(2024, 0, 1) + n * 701 + below(29) * 700;
      return { id: `p${n}`, card: `c${card}`, time, country, cents: below(10_000) };
    });
    const topics = { cards: await newTopic(), payments: await newTopic(2), alerts: await newTopic(2) };
    const table = await hbase.newTable({ review: {} });
    await produce(topics.cards, values(cards));
    await produce(
      topics.payments,
      payments.map((value, n) => ({ value, partition: n % 2 })),
    );

    const w = workspace();
    const given = { ...topics, table, brokers: kafka.brokers, hbase: hbase.url };
    const args = ['run', `${root}/docs/examples/fraud-review.ts`, '--state', 's.db'];
    args.push(...Object.entries(given).flatMap((arg) => ['--arg', arg.join('=')]));
    const reviewed = async () =>
      Object.values<any>(await hbase.rows(table)).reduce(
        (sum, row) => sum + Number(row['review:payments']),
        0,
      );
    for (let kill = 0; kill < KILLS; kill++) {
      const before = await reviewed();
      const run = w.launch(...args, '--follow', '--batch-size', '20', '--workers', `${1 + (kill % 2)}`);
      await until(async () => {
        expect(run.child.exitCode, run.output.stderr).toBeNull();
        return (await reviewed()) > before + 100;
      }, 200_000);
      run.child.kill('SIGKILL');
      expect((await run.exited).signal).toBe('SIGKILL');
    }
    expect(await reviewed()).toBeLessThan(payments.length - 100);
    await w.ok(...args, '--drain');

    const alerts = payments.flatMap((payment) => {
      const { card, time, cents, country } = payment;
      const profile = cards.find((one) => one.card === card);
      const recent = payments.filter(
        (one) => one.card === card && one.time <= time && time - one.time < 60_000,
      );
      const reasons = Object.entries({
        'unknown card': !profile,
        'over the limit': cents > (profile?.limitCents ?? Infinity),
        abroad: country !== (profile?.country ?? country),
        'too often': recent.length >= 3,
      }).flatMap(([reason, holds]) => (holds ? reason : []));
      return reasons.length > 0 ? { ...payment, holder: profile?.holder ?? null, reasons } : [];
    });
    const byTime = (a: { time: number }, b: { time: number }) => a.time - b.time;
    const profiles = range(100).map((n) => {
      const own = payments.filter(({ card }) => card === `c${n}`).sort(byTime);
      const cells = {
        'review:holder': cards[n]?.holder ?? '',
        'review:lastPayment': own.at(-1)!.id,
        'review:payments': `${own.length}`,
        'review:cents': `${own.reduce((sum, { cents }) => sum + cents, 0)}`,
        'review:alerts': `${alerts.filter(({ card }) => card === `c${n}`).length}`,
      };
      return [`c${n}`, cells];
    });
    expect(new Set(alerts.flatMap(({ reasons }) => reasons)).size).toBe(4);
    expect((await consumeJson(topics.alerts, 2)).sort(byTime)).toEqual(alerts.sort(byTime));
    expect(await hbase.rows(table)).toEqual(Object.fromEntries(profiles));
  }, 900_000);
});
