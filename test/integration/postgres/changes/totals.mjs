// The number of rows in the table t and the sum of their n, and each change of those in a file.
import { count, pipeline, sum, writeJsonl } from 'leister';
import { readPostgresChanges } from 'leister/postgres';

export default pipeline('totals', (p) => {
  p.source('shop', readPostgresChanges({ url: p.arg('db'), tables: ['t'] }))
    .groupBy(({ key }) => key)
    .table('rows', { value: ({ row }) => row })
    .aggregate('totals', { rows: count(), n: sum(({ n }) => n) })
    .changes()
    .map(({ after }) => after)
    .sink('out', writeJsonl('totals.jsonl'));
});
