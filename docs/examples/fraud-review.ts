// Reviews each payment from Kafka against its card's profile. Alerts go to Kafka, and the reviewed profile to HBase.
//   In the HBase shell: create 'profiles', 'review'
//   leister run fraud-review.ts --arg brokers=localhost:9092 --arg hbase=hbase://localhost:8080 --follow
import { last, pipeline } from 'leister';
import { writeHBase } from 'leister/hbase';
import { readKafka, writeKafka } from 'leister/kafka';

const PERIOD_MS = 60_000;
const PAYMENTS_MIN = 3;

type Profile = { card: string; holder: string; country: string; limitCents: number };
type Payment = { id: string; card: string; time: number; country: string; cents: number };
type Totals = { payments: number; cents: number; alerts: number };
type Review = { payment: Payment; holder: string | null; reasons: string[]; totals: Totals };

export default pipeline('fraud-review', (p) => {
  const brokers = p.arg('brokers');

  // A bootstrap source is read first, so that the profiles are there before any payment looks for one.
  const profiles = p
    .source('cards', readKafka<Profile>({ brokers, topic: p.arg('cards', 'cards') }), { bootstrap: true })
    .flatMap((record) => (record.value ? [record.value] : []))
    .groupBy((profile) => profile.card)
    .persistentAggregate('profiles', last());

  const reviews = p
    .source('payments', readKafka<Payment>({ brokers, topic: p.arg('payments', 'payments') }))
    .flatMap((record) => (record.value ? [record.value] : []))
    .eventTime((payment) => payment.time, { lag: '30s', idleAfter: '5m' })
    .stateQuery(profiles, (payment) => payment.card)
    .groupBy(({ row }) => row.card)
    .statefulBolt<{ times: number[]; totals: Totals }, Review>(
      'review',
      () => ({
        execute({ row: payment, value: profile }, { time, state, emit }) {
          const before = state.get() ?? { times: [], totals: { payments: 0, cents: 0, alerts: 0 } };
          const times = [...before.times.filter((earlier) => earlier > time - PERIOD_MS), time];
          const reasons: string[] = [];
          if (!profile) reasons.push('unknown card');
          if (profile && payment.cents > profile.limitCents) reasons.push('over the limit');
          if (profile && payment.country !== profile.country) reasons.push('abroad');
          if (times.length >= PAYMENTS_MIN) reasons.push('too often');
          const totals = {
            payments: before.totals.payments + 1,
            cents: before.totals.cents + payment.cents,
            alerts: before.totals.alerts + (reasons.length > 0 ? 1 : 0),
          };
          state.set({ times, totals });
          emit({ payment, holder: profile?.holder ?? null, reasons, totals });
        },
      }),
      { order: 'eventTime' },
    );

  reviews
    .filter(({ reasons }) => reasons.length > 0)
    .map(({ payment, holder, reasons }) => ({ ...payment, holder, reasons }))
    .sink('alerts', writeKafka({ brokers, topic: p.arg('alerts', 'alerts'), key: (alert) => alert.card }));

  reviews
    .map(({ payment, holder, totals }) => ({
      card: payment.card,
      holder,
      lastPayment: payment.id,
      ...totals,
    }))
    .sink(
      'reviewed',
      writeHBase({ url: p.arg('hbase'), table: p.arg('table', 'profiles'), family: 'review', key: ['card'] }),
    );
});
