// Two releases of one program. A file named `hold` stops the rebuild half way for as long as it exists.
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { count, pipeline, readJsonl, sum, writeJsonl } from 'leister';

export default pipeline('billing', (p) => {
  const isLater = p.arg('release') === '2';
  const invoices = p.source(isLater ? 'invoices' : 'in', readJsonl('invoices.jsonl'));
  invoices.map((row) => row.id).sink(isLater ? 'sent' : 'out', writeJsonl('sent.jsonl'));
  const customers = invoices.groupBy((row) => row.customer);
  customers.persistentAggregate(isLater ? 'invoiced' : 'counts', count());
  customers.statefulBolt(
    'last',
    () => ({ execute: (row, { state }) => state.set(isLater ? { id: row.id } : row.id) }),
    isLater ? { version: 2, migrate: (id) => ({ id }) } : {},
  );
  if (!isLater) return;
  invoices
    .mapAsync(
      async (row) => {
        if (row.id !== 1500 || !existsSync('hold')) return row;
        writeFileSync('held', '');
        while (existsSync('hold')) await sleep(10);
        return row;
      },
      { concurrency: 64 },
    )
    .groupBy((row) => row.customer)
    .persistentAggregate(
      'cents',
      sum((row) => row.cents),
    );
});
