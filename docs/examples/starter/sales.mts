// leister run sales.mts
// leister query totals
import { pipeline, readCsv, count, sum } from 'leister';

export default pipeline('sales', (p) => {
  const file = readCsv(p.arg('input', 'sales.csv'), { columns: { shop: 'string', cents: 'number' } });
  p.source('tills', file)
    .groupBy((sale) => sale.shop)
    .persistentAggregate('totals', { sales: count(), cents: sum((sale) => sale.cents) });
});
