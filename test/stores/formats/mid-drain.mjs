// The pipeline of 1-mid-drain.db, which has no record of its program. It was stopped in a drain, after the first state,
// with `broken` set and on ROWS. Neither may change.
import * as l from 'leister';

export const ROWS = [
  { k: 'a', ordered: 1, shipped: 1001 },
  { k: 'b', ordered: 2, shipped: 1002 },
  { k: 'a', ordered: 3, shipped: 1003 },
  { k: 'a', ordered: 14, shipped: 1004 },
  { k: 'b', ordered: 15, shipped: 1005 },
];

export const midDrain = (rows, { write, broken = false, onFirstFired = () => {}, reordered = false }) =>
  l.pipeline('mid-drain', (p) => {
    const source = l.defineSource({
      partitions: () => ['all'],
      read: (_, from = 0) => ({ rows: rows.slice(from), position: rows.length }),
    });
    const all = p.source('in', source);
    const check = (row, refused) => (broken && row.ordered === refused ? JSON.parse('{') : row);
    const out = (name, stream) => stream.sink(name, l.defineSink({ write: (rows) => write(name, rows) }));
    const ordered = () => {
      const keyed = all.eventTime((row) => row.ordered, { lag: 0 }).groupBy((row) => row.k);
      out('orders', keyed.window(l.tumbling(10)).aggregate('by-order', l.count()).peek(onFirstFired));
      const bolt = () => ({
        execute(row, { emit, timers }) {
          emit(check(row, 2).ordered);
          timers.set(4e12, { clock: 'wall' });
        },
        onTimer: (_, { key, emit }) => emit(key),
      });
      out('handled', keyed.statefulBolt('rule', bolt, { order: 'eventTime' }));
    };
    const shipped = () =>
      out(
        'shipments',
        all
          .eventTime((row) => row.shipped, { lag: 0 })
          .window(l.tumbling(10))
          .aggregate('by-shipment', l.count()),
      );
    for (const branch of reordered ? [shipped, ordered] : [ordered, shipped]) branch();
    out(
      'keys',
      all.map((row) => row.k),
    );
    out(
      'checked',
      all.map((row) => check(row, 3).ordered),
    );
  });
