import { pipeline, readJsonl, sum } from 'leister';

export default pipeline('keys', (p) => {
  p.source('payments', readJsonl(p.arg('input')))
    .groupBy((payment) => payment.user)
    .persistentAggregate(
      'totals',
      sum((payment) => payment.amount),
    );
});
