// The program that the soak kills: keyed state, windows, late rows and two file sinks.
import { count, pipeline, readJsonl, sum, tumbling, writeJsonl } from 'leister';

export default pipeline('ledger', (p) => {
  const dir = p.arg('dir');
  const payments = p.source('payments', readJsonl(`${dir}/in-*.jsonl`));
  payments.map(({ id }) => id).sink('ids', writeJsonl(`${dir}/ids.jsonl`));
  payments
    .groupBy(({ account }) => account)
    .persistentAggregate(
      'balances',
      sum(({ cents }) => cents),
    );
  payments
    .eventTime(({ time }) => time, { lag: 50 })
    .groupBy(({ account }) => account % 7)
    .window(tumbling(500))
    .aggregate('activity', count())
    .sink('report', writeJsonl(`${dir}/report.jsonl`));
});
