// An alert for each payment that is at least the third on its card in a minute, with the card's holder.
//   leister run card-fraud.ts --arg cards=cards.csv --arg input=payments.csv --arg output=alerts.jsonl --follow
import { pipeline, readCsv, writeJsonl, last } from 'leister';

const PERIOD_MS = 60_000;
const PAYMENTS_MIN = 3;

type Recent = { time: number; cents: number }[];
type Alert = { card: string; time: number; payments: number; cents: number };

export default pipeline('card-fraud', (p) => {
  // A bootstrap source is read first, so that the table is full before any alert looks in it.
  const holders = p
    .source('cards', readCsv(p.arg('cards'), { columns: { card: 'string', holder: 'string' } }), {
      bootstrap: true,
    })
    .groupBy((row) => row.card)
    .persistentAggregate('holders', last());

  p.source(
    'payments',
    readCsv(p.arg('input'), { columns: { time: 'time', card: 'string', cents: 'number' } }),
  )
    .eventTime((payment) => payment.time, { lag: p.arg('lag', '30s') })
    .groupBy((payment) => payment.card)
    .statefulBolt<Recent, Alert>(
      'velocity',
      () => ({
        execute(payment, { key, time, state, emit }) {
          const recent = (state.get() ?? []).filter((earlier) => earlier.time > time - PERIOD_MS);
          recent.push({ time, cents: payment.cents });
          state.set(recent);
          if (recent.length < PAYMENTS_MIN) return;
          const cents = recent.reduce((total, each) => total + each.cents, 0);
          emit({ card: key, time, payments: recent.length, cents });
        },
      }),
      // The ttl frees the state of a card that has gone quiet.
      { order: 'eventTime', ttl: PERIOD_MS },
    )
    .stateQuery(holders, (alert) => alert.card)
    .map(({ row, value }) => ({ ...row, holder: value?.holder ?? null }))
    .sink('alerts', writeJsonl(p.arg('output')));
});
