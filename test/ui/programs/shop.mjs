// Its sink is unreachable while a file named `down` exists, and hangs while one named `stuck` does.
// Its metric throws while one named `unmeasured` does, and its batches fail while one named `broken` does.
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { count, defineSink, pipeline, readJsonl, sum, tumbling, UnreachableError } from 'leister';

const report = defineSink({
  async write() {
    while (existsSync('stuck')) await sleep(20);
    if (existsSync('down')) throw new UnreachableError(readFileSync('down', 'utf8'));
  },
});

export default pipeline('shop', (p) => {
  let seen = 0;
  p.metric('orders "seen"', () => {
    if (existsSync('unmeasured')) throw new Error('no gauge');
    return seen;
  });
  const orders = p
    .source('orders', readJsonl('in/*.jsonl'))
    .peek(() => {
      if (existsSync('broken')) throw new Error('no stock');
      seen++;
    })
    .eventTime((order) => order.time, { lag: 0 });
  orders.groupBy((order) => order.item).persistentAggregate('sold', count());
  orders
    .groupBy((order) => order.item)
    .window(tumbling('1h'))
    .aggregate(
      'hourly',
      sum((order) => order.price),
    )
    .sink('report', report);
});
