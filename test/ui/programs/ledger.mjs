// Tables, and a join of orders with prices. A rebuild stops at the order with the id in the file `gate`, while that exists.
// The thread is held while a file named `held` exists.
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineSink, pipeline, readJsonl, sum } from 'leister';

const gate = () => {
  try {
    return Number(readFileSync('gate', 'utf8'));
  } catch {
    return undefined;
  }
};

export default pipeline('ledger', (p) => {
  const timed = (stream) => stream.eventTime((row) => row.time, { lag: 0 }).groupBy((row) => row.item);
  const orders = p.source('order-log', readJsonl('orders/*.jsonl')).mapAsync(
    async (order) => {
      while (existsSync('held'));
      while (gate() === order.id) await sleep(20);
      return order;
    },
    { concurrency: 1 },
  );
  orders
    .groupBy((order) => order.id)
    .table('orders')
    .groupBy((order) => order.item)
    .aggregate(
      'revenue',
      sum((order) => order.price),
    );
  const prices = p.arg('prices', '');
  if (prices === '') return;
  timed(orders)
    .joinAsOf('priced', timed(p.source('prices', readJsonl(prices))))
    .sink('out', defineSink({ write() {} }));
});
