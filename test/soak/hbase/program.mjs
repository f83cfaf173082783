import { pipeline, readJsonl } from 'leister';
import { writeHBase } from 'leister/hbase';

export default pipeline('accounts', (p) => {
  p.source('in', readJsonl(p.arg('input')))
    .groupBy((row) => row.account)
    .statefulBolt('balances', () => ({
      execute({ id, account, cents, closes }, { state, emit }) {
        const balance = closes ? 0 : (state.get() ?? 0) + cents;
        state.set(balance);
        // Only some rows have the cell "large", which a deletion must take along.
        emit(closes ? { account, closes } : { account, id, balance, ...(cents > 900 && { large: id }) });
      },
    }))
    .sink(
      'table',
      writeHBase({
        ...{ url: p.arg('hbase'), table: p.arg('table'), family: 'f', key: ['account'] },
        deleted: (row) => row.closes === true,
      }),
    );
});
