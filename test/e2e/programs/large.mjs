// Programs whose rows or values are far larger than their input, which is one whole number a line.
import * as L from 'leister';

export const LENGTH = 100_000;

/** Parsed, so that it is one flat string which shares nothing. */
const text = (n, length = LENGTH) => JSON.parse(`"${String(n).padEnd(length, 'x')}"`);
const large = (n) => ({ n, text: text(n) });
const brief = ({ n, text }) => [n, text.length];
const briefResult = ({ key, value }) => [key, value.length];
const own = (rows) => rows.groupBy((row) => row.n ?? row);
const at = (rows, time, lag = 0) => rows.eventTime(time, { lag });
const bolt = (execute, onTimer) => () => ({ execute, onTimer });
const pass = bolt((row, { emit }) => emit(row));
const longest = L.combiner({
  zero: '',
  init: (n) => text(n),
  combine: (a, b) => (a.length > b.length ? a : b),
});
const appended = L.reducer({ init: '', reduce: (all, n) => all + text(n) });
const parts = (n) => Array.from({ length: 100 }, () => ({ n, text: text(n, LENGTH / 100) }));
const summed = (rows) =>
  own(rows)
    .window(L.tumblingCount(100))
    .aggregate(
      'sums',
      L.sum((row) => row.text.length),
    )
    .map(({ key, value }) => [key, value]);
const keep = bolt((n, { state, emit }) => {
  if (state.get()) emit([n, state.get().length]);
  state.set(text(n));
});

/** Each gives `[n, LENGTH]` for every line `n`, in its last run. `run` counts from 1. */
export const KINDS = {
  'values written, then loaded': {
    runs: 2,
    build: (from, run) => own(from(`in${run}`)).statefulBolt('it', keep),
  },
  'values that grow': {
    build: (from) =>
      own(from().flatMap((n) => [n, n, n, n])).statefulBolt(
        'it',
        bolt((n, { state, emit }) => {
          state.set((state.get() ?? '') + text(n, LENGTH / 4));
          if (state.get().length === LENGTH) emit([n, LENGTH]);
        }),
      ),
  },
  'a stateQuery of combined values': {
    build(from) {
      const table = own(from('table', { bootstrap: true })).persistentAggregate('it', longest);
      return from()
        .stateQuery(table, (n) => n)
        .map(({ row, value }) => [row, value.length]);
    },
  },
  'a bolt that emits much': {
    build: (from) =>
      summed(
        own(from()).statefulBolt(
          'it',
          bolt((n, { emit }) => parts(n).forEach(emit)),
        ),
      ),
  },
  'timers that emit much': {
    build: (from) =>
      summed(
        own(at(from(), (n) => n)).statefulBolt(
          'it',
          bolt(
            (_, { timers }) => timers.set(1e6),
            (_, { key, emit }) => parts(key).forEach(emit),
          ),
        ),
      ),
  },
  'a map that inflates': { build: (from) => own(from().map(large)).statefulBolt('it', pass).map(brief) },
  'a mapAsync that inflates behind a slow call': {
    build: (from) =>
      from()
        .mapAsync(
          async (n) => (n % 1000 === 0 && (await new Promise((done) => setTimeout(done, 200))), large(n)),
          { concurrency: 300 },
        )
        .mapAsync(async (row) => brief(row), { concurrency: 300 }),
  },
  'a flatMap after a keyed step': {
    build: (from) => summed(own(from()).statefulBolt('it', pass).flatMap(parts)),
  },
  'rows that turn large late': {
    before: 100_000,
    build: (from) =>
      from()
        .groupBy((n) => Math.max(n, -1))
        .statefulBolt(
          'it',
          bolt((n, { state, emit }) => n >= 0 && (state.set(text(n)), emit([n, LENGTH]))),
        ),
  },
  'windows that close at once': {
    build: (from) =>
      own(at(from(), () => 0))
        .window(L.tumbling(10))
        .aggregate('it', longest)
        .map(briefResult),
  },
  'sessions that close at once': {
    build: (from) =>
      own(at(from(), () => 0))
        .window(L.session(10))
        .aggregate('it', appended)
        .map(briefResult),
  },
  'rows that wait': {
    build: (from) =>
      own(at(from().map(large), (row) => row.n, 1e6))
        .dedupe('it', { ttl: 10 })
        .map(brief),
  },
  'rows that wait for one time': {
    inOrder: true,
    build: (from) =>
      own(at(from().map(large), () => 0))
        .statefulBolt('it', pass, { order: 'eventTime' })
        .map(brief),
  },
  'the ranges of a join': {
    runs: 2,
    build(from, run) {
      const left = own(at(from('left').map(large), (row) => row.n, 1e6));
      const right = own(at(from('right', {}, run === 1 ? 'none' : 'in'), (n) => n, 1e6));
      return left.join('it', right, { within: 1 }).map(({ left }) => brief(left));
    },
  },
  'a ttl for stored values': {
    runs: 2,
    build: (from, run) => own(from(`in${run}`)).statefulBolt('it', keep, run === 1 ? {} : { ttl: '1d' }),
  },
  'dead letters that are retried': {
    runs: 2,
    build: (from, run) =>
      from()
        .map(large)
        .map((row) => (run === 1 ? row.no.such : brief(row))),
  },
};

export default L.pipeline('large', (p) => {
  const from = (name = 'in', options = {}, file = 'in') =>
    p.source(name, L.readJsonl(`${file}.txt`), options);
  KINDS[p.arg('kind')].build(from, Number(p.arg('run'))).sink('out', L.writeJsonl('out.jsonl'));
});
