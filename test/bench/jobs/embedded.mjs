// For checks/loop.mjs: jobs of many kinds on payments. Each ends in `totals`, whose numbers add up to the input's amounts.
import { defineSink, pipeline, readCsv, readJsonl, session, sum, tumbling, writeJsonl } from 'leister';

const byUser = (payment) => payment.user;
const amounts = () => sum((payment) => payment.amount);
const addUp = (stream, fn) => stream.persistentAggregate('totals', sum(fn));
const keys = (payments) => payments.groupBy(byUser).persistentAggregate('totals', amounts());
const timed = (payments) => payments.eventTime((payment) => payment.ts, { lag: '1s' });

function windows(payments, kind) {
  addUp(timed(payments).groupBy(byUser).window(kind).aggregate('spent', amounts()), (row) => row.value);
}

/** Holds the thread for a tenth of a millisecond. */
function slowly(value) {
  for (const untilMs = performance.now() + 0.1; performance.now() < untilMs;);
  return value;
}

function bolt(payments, fn = (payment) => payment) {
  const running = () => ({
    execute(payment, { state, emit }) {
      state.set({ spent: (state.get()?.spent ?? 0) + payment.amount });
      emit(fn(payment).amount);
    },
  });
  addUp(payments.groupBy(byUser).statefulBolt('running', running), (amount) => amount);
}

const JOBS = {
  keys,
  csv: keys,
  gzip: keys,
  workers: keys,
  windows: (payments) => windows(payments, tumbling('10s')),
  sessions: (payments) => windows(payments, session('10s')),
  // Rows that wait for one time: each ten seconds' are given the same.
  ties(payments) {
    const once = payments
      .eventTime(({ ts }) => ts - (ts % 10_000), { lag: '1s' })
      .groupBy((payment) => payment.id)
      .dedupe('once', { ttl: '1s' });
    once.sink('nowhere', defineSink({ write() {} }));
    addUp(once, (payment) => payment.amount);
  },
  join(payments) {
    const events = timed(payments);
    const byId = () => events.groupBy((payment) => payment.id);
    addUp(byId().join('pairs', byId(), { within: '5s' }), (pair) => pair.right.amount);
  },
  bolt: (payments) => bolt(payments),
  table(payments) {
    const table = payments.groupBy((payment) => payment.id).table('by-id');
    table.groupBy(byUser).aggregate('totals', amounts());
  },
  sink(payments, p) {
    payments.sink('copy', writeJsonl(p.arg('output')));
    addUp(payments, (payment) => payment.amount);
  },
  slow(payments) {
    bolt(payments.map(slowly), slowly);
    payments.sink('nowhere', defineSink({ write: (rows) => rows.forEach(slowly) }));
  },
  async: (payments) => keys(payments.mapAsync(async (row) => slowly(row), { concurrency: 8 }).map(slowly)),
};

const columns = { id: 'number', ts: 'number', user: 'string', amount: 'number' };

export default pipeline('embedded', (p) => {
  const [kind, input] = [p.arg('kind'), p.arg('input')];
  JOBS[kind](p.source('payments', kind === 'csv' ? readCsv(input, { columns }) : readJsonl(input)), p);
});
