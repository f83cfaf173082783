// For changes.mjs: revenue by country from two PostgreSQL tables, or with job=count only the number of their changes.
import { count, pipeline, sum } from 'leister';
import { readPostgresChanges } from 'leister/postgres';

export default pipeline('revenue', (p) => {
  const changes = p.source(
    'shop',
    readPostgresChanges({ url: p.arg('db'), tables: ['orders', 'customers'] }),
  );
  if (p.arg('job') === 'count') return void changes.persistentAggregate('changes', count());
  const mirror = (name) =>
    changes
      .filter(({ table }) => table === name)
      .groupBy(({ key }) => key)
      .table(name, { value: ({ row }) => row });
  mirror('orders')
    .join('with-customer', mirror('customers'), { on: (order) => order.customer_id })
    .groupBy(({ right }) => right.country)
    .aggregate('revenue', { orders: count(), cents: sum(({ left }) => left.cents) });
});
