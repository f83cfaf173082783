// Counts keys, which come in the codec's JSON, and sets rows of two sources aside for every reason.
import { count, pipeline, readCsv, readJsonl, readLines } from 'leister';
import { decode } from '../../../dist/base/codec.js';

export default pipeline('troubles', (p) => {
  p.source('keys', readLines('keys.txt')).groupBy(decode).persistentAggregate('seen', count());
  p.source('stock', readJsonl('stock.jsonl'))
    .groupBy(({ item }) => item)
    .table('notes', { value: ({ note }) => note && { note } });
  p.source('orders', readJsonl('orders.jsonl'))
    .map((order) => {
      if (order.price < 0) throw new Error(`The price ${order.price} is Negative`);
      return order;
    })
    .eventTime((order) => order.time, { lag: 0 })
    .groupBy(() => 'all')
    .persistentAggregate('sold', count());
  p.source('trips', readCsv('trips.csv', { columns: { at: 'time', fare: 'number' } }))
    .eventTime((trip) => trip.at, { lag: 0 })
    .groupBy(() => 'all')
    .persistentAggregate('driven', count());
});
