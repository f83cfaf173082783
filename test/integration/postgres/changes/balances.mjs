// The sums of pgbench's three kinds of balance, side by side. Each of its transactions adds the same to all three.
import { pipeline, sum, writeJsonl } from 'leister';
import { readPostgresChanges } from 'leister/postgres';

export default pipeline('balances', (p) => {
  const kinds = ['accounts', 'tellers', 'branches'];
  const tables = kinds.map((kind) => `pgbench_${kind}`);
  const changes = p.source('bank', readPostgresChanges({ url: p.arg('db'), tables }));
  const [accounts, tellers, branches] = kinds.map((kind) =>
    changes
      .filter(({ table }) => table === `pgbench_${kind}`)
      .groupBy(({ key }) => key)
      .table(kind, { value: ({ row }) => row && row[`${kind[0]}balance`] })
      .aggregate(
        `sum-of-${kind}`,
        sum((balance) => balance),
      ),
  );
  accounts
    .join('two-sums', tellers, { type: 'outer' })
    .join('three-sums', branches, { type: 'outer' })
    .mapValues(({ left, right }) => [left?.left ?? null, left?.right ?? null, right])
    .changes()
    .sink('sums', writeJsonl('sums.jsonl'));
});
