import { pipeline, readLines, sum, writeJsonl } from 'leister';
import { writePostgres } from 'leister/postgres';

export default pipeline('payments', (p) => {
  const target = { url: p.arg('url'), schema: p.arg('schema') };
  const payments = p.source('payments', readLines('in.jsonl')).map((line) => JSON.parse(line));
  payments.sink('ledger', writePostgres({ ...target, table: 'ledger' }));
  // A target that does not go back with the server.
  payments.sink('copy', writeJsonl('copy.jsonl'));
  payments
    .groupBy((payment) => payment.account)
    .persistentAggregate(
      'totals',
      sum((payment) => payment.cents),
    )
    .newValues()
    .sink('report', writePostgres({ ...target, table: 'totals', key: ['key'] }));
});
