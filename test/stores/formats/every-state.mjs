// A pipeline with every kind of state, and the input that the frozen files have read. Neither may change.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as l from 'leister';

/** Writes the input that was read before the freeze. */
export function writeEarlierInput(dir) {
  writeFileSync(join(dir, 'sales.csv'), 'k;t;n\na;1;0,1\na;2;0,2\nb;3;5\na;x;1\na;8;13\nb;12;7\nb;1;9\n');
  writeFileSync(join(dir, 'refunds.jsonl'), '{"k":"a","t":4}\n{"k":"c","t":11}\n');
  writeFileSync(join(dir, 'words.txt'), 'x\ny\n');
}

export function appendLaterInput(dir) {
  appendFileSync(join(dir, 'sales.csv'), 'a;9;0,3\nb;13;7\n');
  appendFileSync(join(dir, 'refunds.jsonl'), '{"k":"b","t":14}\n');
  appendFileSync(join(dir, 'words.txt'), 'x\n');
}

export const everyState = (dir, { write, refuses }) =>
  l.pipeline('every-state', (p) => {
    const columns = { k: 'string', t: 'number', n: 'number' };
    const sales = p
      .source('sales', l.readCsv(join(dir, 'sales.csv'), { columns }))
      .eventTime((row) => row.t, { lag: 5 })
      .groupBy((row) => row.k);
    const refunds = p
      .source('refunds', l.readJsonl(join(dir, 'refunds.jsonl')))
      .eventTime((row) => row.t, { lag: 5 })
      .groupBy((row) => row.k);
    const words = p.source('words', l.readLines(join(dir, 'words.txt')));
    const n = (row) => row.n;

    words.sink('copy', l.writeJsonl(join(dir, 'copy.jsonl')));
    words
      .map((word) => (word === refuses ? JSON.parse('{') : word))
      .groupBy((word) => [word, 1n])
      .persistentAggregate('counts', l.count());
    sales.persistentAggregate('totals', {
      sum: l.sum(n),
      big: l.sum((row) => 2n ** 64n + BigInt(row.t)),
      mean: l.mean((row) => row.t),
      min: l.min(n),
      max: l.max(n),
      distinct: l.countDistinct(n),
      top: l.topK(1, n),
      last: l.last(),
      times: l.reducer({ init: [], reduce: (times, row) => [...times, row.t] }),
      product: l.combiner({ zero: 1, init: (row) => row.t, combine: (a, b) => a * b }),
    });
    sales.persistentAggregate('recent', l.count(), { ttl: 100 });
    const outputs = {
      tumbling: sales.window(l.tumbling(10)).aggregate('tumbling', l.countDistinct(n)),
      sliding: sales.window(l.sliding(20, 10)).aggregate('sliding', l.count()),
      session: sales.window(l.session(7)).aggregate('session', l.count()),
      counted: sales.window(l.tumblingCount(4)).aggregate('counted', l.count()),
      unique: sales.dedupe('unique', { ttl: 100 }),
      joined: sales.join('joined', refunds, { within: 2, type: 'outer' }),
      bolt: sales.statefulBolt(
        'bolt',
        () => ({
          execute(row, { state, timers }) {
            if (!state.get()) timers.set(50);
            state.set((state.get() ?? new Map()).set(row.t, new Date(row.t)));
          },
          onTimer: (_, { key, state, emit }) => emit({ key, value: [...state.get().values()].map(Number) }),
        }),
        { order: 'eventTime' },
      ),
    };
    const [first, ...rest] = Object.entries(outputs).map(([from, rows]) =>
      rows.map((row) => ({ from, row })),
    );
    first.merge(...rest).sink('out', l.defineSink({ write }));
  });
