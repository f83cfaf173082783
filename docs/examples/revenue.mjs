// Revenue by country, kept from two PostgreSQL tables. It follows cancelled orders and customers who move.
//   CREATE TABLE customers (id integer PRIMARY KEY, country varchar(2) NOT NULL);
//   CREATE TABLE orders (id bigint PRIMARY KEY, customer_id integer, cents integer NOT NULL, status varchar(20));
//   CREATE TABLE revenue (country varchar(2) PRIMARY KEY, orders bigint, cents bigint);
//
//   leister run revenue.mjs --arg db=postgres://app@localhost/shop --follow
import { count, pipeline, sum } from 'leister';
import { readPostgresChanges, writePostgres } from 'leister/postgres';

export default pipeline('revenue', (p) => {
  const url = p.arg('db');
  const changes = p.source('shop', readPostgresChanges({ url, tables: ['orders', 'customers'] }));
  const mirror = (name) =>
    changes
      .filter((change) => change.table === name)
      .groupBy((change) => change.key)
      .table(name, { value: (change) => change.row });

  mirror('orders')
    .filter((order) => order.status !== 'cancelled')
    .join('with-customer', mirror('customers'), { on: (order) => order.customer_id })
    .groupBy(({ right }) => right.country)
    .aggregate('revenue', { orders: count(), cents: sum(({ left }) => left.cents) })
    .changes()
    .sink(
      'report',
      writePostgres({
        url,
        table: 'revenue',
        key: ['country'],
        row: (change) => ({ country: change.key, ...change.after }),
        deleted: (change) => change.op === 'delete',
      }),
    );
});
