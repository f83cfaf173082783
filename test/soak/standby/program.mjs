// It has no dedupe, so a row that is applied twice shows.
import { count, pipeline, pushSource, sum } from '../../../dist/index.js';

export const payments = pushSource();

export default pipeline('payments', (p) => {
  const rows = p.source('payments', payments);
  rows.groupBy((row) => row.push).persistentAggregate('rows', count());
  rows
    .groupBy((row) => row.account)
    .persistentAggregate(
      'cents',
      sum((row) => row.cents),
    );
});
