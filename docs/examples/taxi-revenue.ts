// Trips and fares by borough and hour.
//   leister run taxi-revenue.ts --arg input=trips.csv --arg output=hourly.jsonl --drain
// A trip more than `lag` out of order is late. For a shuffled month of trips, add --arg lag=32d.
import { pipeline, readCsv, writeJsonl, tumbling, count, sum } from 'leister';

export default pipeline('taxi', (p) => {
  p.source(
    'trips',
    readCsv(p.arg('input'), { columns: { pickup: 'time', fare: 'number', pickup_borough: 'string?' } }),
  )
    .eventTime((trip) => trip.pickup, { lag: p.arg('lag', '10m') })
    .groupBy((trip) => trip.pickup_borough ?? 'unknown')
    .window(tumbling('1h'))
    .aggregate('hourly', { trips: count(), fares: sum((trip) => trip.fare) })
    .sink('report', writeJsonl(p.arg('output')));
});
