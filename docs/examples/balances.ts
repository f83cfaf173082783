// Each account's balance, from transfers that may be corrected or cancelled later. The total is zero at every commit.
//   leister run balances.ts --arg input=transfers.jsonl --arg output=balances.jsonl --arg totals=totals.jsonl
import { pipeline, readJsonl, sum, writeJsonl } from 'leister';

type Transfer = {
  id: number;
  revision: number;
  from: string;
  to: string;
  cents: number;
  cancelled?: boolean;
};

export default pipeline('balances', (p) => {
  const transfers = p
    .source('log', readJsonl<Transfer>(p.arg('input')))
    .groupBy((row) => row.id)
    .table('transfers', { value: (row) => (row.cancelled ? null : row), version: (row) => row.revision });

  const cents = sum((transfer: Transfer) => transfer.cents);
  const credits = transfers.groupBy((transfer) => transfer.to).aggregate('credits', cents);
  const debits = transfers.groupBy((transfer) => transfer.from).aggregate('debits', cents);
  const balances = credits
    .join('accounts', debits, { type: 'outer' })
    .mapValues(({ left, right }) => (left ?? 0) - (right ?? 0));

  balances.changes().sink('output', writeJsonl(p.arg('output')));
  balances
    .aggregate(
      'total',
      sum((balance) => balance),
    )
    .changes()
    .sink('totals', writeJsonl(p.arg('totals')));
});
