// An invoice for each customer and month of their own calendar, with each call at the price that held when it was made.
//   leister run monthly-billing.ts --arg customers=customers.csv --arg prices=prices.csv --arg input=calls.csv --arg output=invoices.csv
// Run it daily, without --drain: a month is invoiced once a call shows that it has been over for `lag`.
import { pipeline, readCsv, writeCsv, tumbling, count, sum, sumDecimal } from 'leister';

export default pipeline('monthly-billing', (p) => {
  const zones = p
    .source('customers', readCsv(p.arg('customers'), { columns: { customer: 'string', zone: 'string' } }), {
      bootstrap: true,
    })
    .groupBy((row) => row.customer)
    .table('zones', { value: (row) => row.zone });

  // A price is listed before it holds, so a list that has been read to its end keeps no call waiting (`idleAfter`).
  // The long lag lets the list be in any order, such as by product.
  const prices = p
    .source(
      'prices',
      readCsv(p.arg('prices'), { columns: { time: 'time', product: 'string', price: 'decimal' } }),
    )
    .eventTime((price) => price.time, { lag: '3650d', idleAfter: 0, maxAhead: '365d' })
    .groupBy((price) => price.product);

  p.source(
    'calls',
    readCsv(p.arg('input'), {
      columns: { id: 'string', time: 'time', customer: 'string', product: 'string' },
    }),
  )
    .eventTime((call) => call.time, { lag: p.arg('lag', '1d') })
    .groupBy((call) => call.id)
    .dedupe('call-ids', { ttl: '7d' })
    .groupBy((call) => call.product)
    .joinAsOf('priced', prices)
    .stateQuery(zones, ({ left }) => left.customer)
    .groupBy(({ row, value }) => [row.left.customer, value ?? 'UTC'] as const)
    .window(tumbling('month', { zone: ([, zone]) => zone }))
    .aggregate('months', {
      calls: count(),
      unpriced: sum(({ row }) => (row.right ? 0 : 1)),
      amount: sumDecimal(({ row }) => row.right?.price ?? null),
    })
    .map(({ key: [customer, timeZone], start, value }) => ({
      customer,
      // A customer whose zone changes within a month gets a line for each zone.
      timeZone,
      month: new Date(start).toLocaleDateString('en-US', { timeZone, year: 'numeric', month: 'long' }),
      ...value,
    }))
    .sink('invoices', writeCsv(p.arg('output')));
});
