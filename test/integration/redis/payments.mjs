import { count, pipeline, sum } from 'leister';
import { readRedisStream, writeRedis } from 'leister/redis';

export default pipeline('payments', (p) => {
  const url = p.arg('url');
  const payments = p
    .source('payments', readRedisStream({ url, stream: ['east', 'west'] }))
    .map(({ fields }) => ({ id: fields.id, account: fields.account, cents: Number(fields.cents) }));
  payments.sink(
    'ledger',
    writeRedis({
      url,
      write({ id, account, cents }, redis) {
        redis.rPush('ledger', id);
        redis.hIncrBy('added', account, cents);
      },
    }),
  );
  payments
    .groupBy((payment) => payment.account)
    .persistentAggregate('totals', { payments: count(), cents: sum((payment) => payment.cents) })
    .newValues()
    .sink(
      'report',
      writeRedis({ url, write: ({ key, value }, redis) => redis.hSet('totals', { [key]: value }) }),
    );
});
