import * as leister from 'leister';

const { approxDistinct, maxBy, maxDecimal, minBy, minDecimal, quantile, stddev, sumDecimal } = leister;

export default leister.pipeline('statistics', (p) => {
  const [time, key, amount, item, slot] = p.arg('columns').split(',');
  const columns = {
    [time]: 'time',
    [key]: 'string',
    [amount]: 'decimal?',
    [item]: 'string',
    [slot]: 'string',
  };
  const rows = p.source('rows', leister.readCsv(p.arg('input'), { columns })).map((row) => ({
    time: row[time],
    key: row[key],
    amount: row[amount],
    number: row[amount] === null ? null : Number(row[amount]),
    item: row[item],
    slot: row[slot],
  }));
  const score = (row) => (row.number === null ? null : [row.number, row.item]);
  const reversible = {
    total: sumDecimal((row) => row.amount),
    least: minDecimal((row) => row.amount),
    most: maxDecimal((row) => row.amount),
    lowest: minBy(score),
    highest: maxBy(score),
    deviation: stddev((row) => row.number),
    p01: quantile((row) => row.number, 0.01),
    p50: quantile((row) => row.number, 0.5),
    p99: quantile((row) => row.number, 0.99),
  };
  const all = { ...reversible, items: approxDistinct((row) => row.item) };

  rows.groupBy((row) => row.key).persistentAggregate('ever', all);
  rows
    .eventTime((row) => row.time, { lag: '32d' })
    .groupBy((row) => row.key)
    .window(leister.tumbling('day'))
    .aggregate('daily', all)
    .sink('report', leister.writeJsonl(p.arg('output')));
  // Each slot's last row in the file replaces those before it, so most values are taken back.
  rows
    .groupBy((row) => row.slot)
    .table('latest')
    .groupBy((row) => row.key)
    .aggregate('now', reversible);
});
