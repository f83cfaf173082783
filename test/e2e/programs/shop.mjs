// Orders of one customer, from a source with transactions: all are inserted, the customer moves, and half are cancelled.
import { count, defineSource, max, pipeline, sum, writeJsonl } from 'leister';

const customer = (country) => ({
  table: 'customers',
  key: 1,
  row: { name: 'A customer with many orders', country },
});
const order = (id) => ({ table: 'orders', key: id, row: { id, customer: 1, cents: id, status: 'placed' } });

const transactionsOf = (orders) => [
  { rows: orders + 1, at: (i) => (i < orders ? order(i) : customer('DE')) },
  { rows: 1, at: () => customer('FR') },
  { rows: orders / 2, at: (i) => ({ table: 'orders', key: orders - 1 - i, row: null }) },
];

const log = (transactions) =>
  defineSource({
    partitions: () => ['log'],
    read(_, [done, offset] = [0, 0], limit) {
      if (done >= transactions.length) return { rows: [], position: undefined };
      const { rows, at } = transactions[done];
      const length = Math.min(limit, rows - offset);
      const partial = offset + length < rows;
      const position = partial ? [done, offset + length] : [done + 1, 0];
      return { rows: Array.from({ length }, (_, i) => at(offset + i)), position, partial };
    },
  });

export default pipeline('shop', (p) => {
  const changes = p.source(
    'log',
    log(transactionsOf(Number(p.arg('orders'))).slice(0, Number(p.arg('transactions')))),
  );
  const mirror = (name) =>
    changes
      .filter((change) => change.table === name)
      .groupBy((change) => change.key)
      .table(name, { value: (change) => change.row });

  const joined = mirror('orders')
    .filter((row) => row.status !== 'cancelled')
    .join('joined', mirror('customers'), { on: (row) => row.customer });
  joined
    .groupBy(({ right }) => right.country)
    .aggregate('revenue', {
      orders: count(),
      cents: sum(({ left }) => left.cents),
      most: max(({ left }) => left.cents),
    })
    .changes()
    .sink('report', writeJsonl(`${p.arg('folder')}/revenue.jsonl`));
  joined
    .changes()
    .map(({ key, before, after }) => [key, before?.right.country ?? null, after?.right.country ?? null])
    .sink('moves', writeJsonl(`${p.arg('folder')}/moves.jsonl`));
});
