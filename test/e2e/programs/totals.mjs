import { count, mean, pipeline, readJsonl, sum } from 'leister';

const versions = {
  first: sum((row) => row.n),
  fixed: sum((row) => row?.n ?? 100),
  count: count(),
  mean: mean((row) => row.n),
};

export default pipeline('totals', (p) => {
  p.source('rows', readJsonl(p.arg('input')))
    .groupBy((row) => row?.key ?? 'all')
    .persistentAggregate(p.arg('name', 'total'), versions[p.arg('version', 'first')]);
});
