// What the SQL view of any store must show of joins, whose rows are stored in blocks.
import { count, defineSource, pipeline, start } from 'leister';

const values = ['é"\n', 0.1 + 0.2, 2 ** 53 - 1, null, true, [1, { a: [] }], { long: 'x'.repeat(3000) }];
const sideOf = (length: number) =>
  Array.from({ length }, (_, t) => ({
    k: t % 5 === 0 ? `cold ${t}` : 'hot',
    t,
    v: values[t % values.length],
  }));
const SIDES = { left: sideOf(400), right: sideOf(9) };

const sourceOf = (rows: object[]) =>
  defineSource<any, number>({
    partitions: () => ['all'],
    read: (_, at = 0, limit) => ({
      rows: rows.slice(at, at + limit),
      position: Math.min(rows.length, at + limit),
    }),
  });

const program = pipeline('joins', (p) => {
  const [left, right] = Object.entries(SIDES).map(([name, rows]) => p.source(name, sourceOf(rows)));
  const timed = (rows) => rows.eventTime((row) => row.t, { lag: 0 }).groupBy((row) => row.k);
  const bare = (rows) => rows.map((row) => row.v).groupBy(() => 1);
  timed(left)
    .join('timed', timed(right), { within: '1h', type: 'left' })
    .persistentAggregate('pairs', count());
  bare(right)
    .join('bare', bare(right.filter((row) => row.t < 2)), { within: Infinity })
    .persistentAggregate('more', count());
});

const sorted = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();

/** `select` gives the view's name, key and value as text. Both lists must be equal. */
export async function joinView(state: string, select: () => Promise<any[]> | any[]) {
  await (
    await start(program, { state, onNotice() {} })
  ).done;
  const expected = [
    ...Object.entries(SIDES).flatMap(([side, rows]) =>
      rows.map((row) => ['timed', row.k, { side, time: row.t, row }]),
    ),
    ...SIDES.right.map(({ v }) => ['bare', 1, { side: 'left', time: null, row: v }]),
    ...SIDES.right.slice(0, 2).map(({ v }) => ['bare', 1, { side: 'right', time: null, row: v }]),
    ['pairs', null, SIDES.left.flatMap((l) => SIDES.right.filter((r) => r.k === l.k)).length],
    ['more', null, 2 * SIDES.right.length],
  ];
  const shown = (await select()).map(({ name, key, value }) => [name, JSON.parse(key), JSON.parse(value)]);
  return { shown: sorted(shown), expected: sorted(expected) };
}
