// An invoice for each customer and calendar month in New York, from charges that may be sent twice.
//   leister run monthly-billing.ts --arg input=charges.csv --arg output=invoices.csv
// Run it daily, without --drain: a month is invoiced once a charge shows that it has been over for `lag`.
import { pipeline, readCsv, writeCsv, tumbling, count, sum } from 'leister';

const zone = 'America/New_York';
const months = new Intl.DateTimeFormat('en-US', { timeZone: zone, year: 'numeric', month: 'long' });

export default pipeline('monthly-billing', (p) => {
  p.source(
    'charges',
    readCsv(p.arg('input'), { columns: { id: 'string', time: 'time', customer: 'string', cents: 'bigint' } }),
  )
    .eventTime((charge) => charge.time, { lag: p.arg('lag', '1d') })
    .groupBy((charge) => charge.id)
    .dedupe('charge-ids', { ttl: '7d' })
    .groupBy((charge) => charge.customer)
    .window(tumbling('month', { zone }))
    .aggregate('months', { charges: count(), cents: sum((charge) => charge.cents) })
    .map(({ key, start, value }) => ({ customer: key, month: months.format(start), ...value }))
    .sink('invoices', writeCsv(p.arg('output')));
});
