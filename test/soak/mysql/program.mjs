import { pipeline, readJsonl } from 'leister';
import { writeMysql } from 'leister/mysql';

export default pipeline('accounts', (p) => {
  const entries = p
    .source('in', readJsonl(p.arg('input')))
    .groupBy((row) => row.account)
    .statefulBolt('balances', () => ({
      execute({ id, account, cents, closes }, { state, emit }) {
        const balance = closes ? 0 : (state.get() ?? 0) + cents;
        state.set(balance);
        emit({ id, account, balance, closes });
      },
    }));
  // This table has no key, so a row that is written twice shows twice.
  entries.sink('entries', writeMysql({ url: p.arg('db'), table: 't' }));
  entries.sink(
    'accounts',
    writeMysql({
      ...{ url: p.arg('db'), table: 'accounts', key: ['account'] },
      row: ({ account, id, balance }) => ({ account, id, balance }),
      deleted: (row) => row.closes,
    }),
  );
});
