// The pipeline whose power is cut, its input, and its results as plain loops.
import * as l from 'leister';
import { seededRandom } from '../../../dist/testing/simulator/random.js';

/** An order changes twice as many keys, so a batch changes thousands. */
const ITEMS = 12;
export const BATCH_SIZE = 100;
const [LAG, WINDOW, REMINDER] = [20, 100, 900];

/** The orders from `cancelsFrom` on each remove the notes of four earlier ones. No order is late. */
export function ordersOf(seed, count, cancelsFrom) {
  const random = seededRandom(seed);
  const below = (limit) => Math.floor(random() * limit);
  return Array.from({ length: count }, (_, id) => ({
    id,
    time: id * 5 + below(LAG),
    customer: below(400),
    cents: 1 + below(10_000),
    products: Array.from({ length: ITEMS }, () => below(20_000)),
    cancels: id < cancelsFrom ? [] : [0, 1, 2, 3].map((i) => (id - cancelsFrom) * 4 + i),
  }));
}

const noteKeys = (id) => Array.from({ length: ITEMS }, (_, i) => `${id}.${i}`);
const noteOf = ({ id, cents }) => `order ${id} for ${cents} cents`.padEnd(60, '.');

/** Files go to `out`. A restore abandons pushes, so each `era` has its own file of them. */
export const shop = ({ input, out, era, votes }) =>
  l.pipeline('shop', (p) => {
    const orders = p.source('orders', l.readJsonl(input));
    orders.map(({ id, cents }) => ({ id, cents })).sink('copy', l.writeJsonl(`${out}/daily/orders.jsonl`));
    orders.groupBy(() => 'orders').persistentAggregate('read', l.count());
    orders
      .flatMap(({ products, cents }) => products.map((product) => ({ product, cents })))
      .groupBy(({ product }) => product)
      .persistentAggregate(
        'sales',
        l.sum(({ cents }) => cents),
      );
    orders
      .flatMap((order) =>
        order.cancels.length > 0
          ? order.cancels.flatMap(noteKeys).map((key) => ({ key }))
          : noteKeys(order.id).map((key) => ({ key, note: noteOf(order) })),
      )
      .groupBy(({ key }) => key)
      .statefulBolt('notes', () => ({
        execute: ({ note }, { state }) => (note ? state.set(note) : state.delete()),
      }));
    const timed = orders
      .map(({ time, customer }) => ({ time, customer }))
      .eventTime(({ time }) => time, { lag: LAG });
    timed
      .groupBy(({ customer }) => customer % 7)
      .window(l.tumbling(WINDOW))
      .aggregate('activity', l.count())
      .sink('windows', l.writeJsonl(`${out}/daily/windows.jsonl`));
    timed
      .groupBy(({ customer }) => customer)
      .statefulBolt(
        'reminders',
        () => ({
          execute: (_, { time, timers }) => timers.set(time + REMINDER),
          onTimer: (time, { key, emit }) => emit({ customer: key, time }),
        }),
        { order: 'eventTime' },
      )
      .sink('reminded', l.writeCsv(`${out}/reminders.csv`));
    const pushed = p.source('votes', votes);
    pushed.groupBy(({ vote }) => vote).persistentAggregate('tally', l.count());
    pushed.sink('voted', l.writeCsv(`${out}/votes/${era}.csv`));
  });

/** The states, and the lines of the files, once these orders are read and drained. */
export function resultsOf(orders) {
  const [sales, notes, windows, reminders] = [new Map(), new Map(), new Map(), new Set()];
  for (const order of orders) {
    const { id, time, customer, cents, products, cancels } = order;
    for (const product of products) sales.set(product, (sales.get(product) ?? 0) + cents);
    for (const key of cancels.flatMap(noteKeys)) notes.delete(key);
    if (cancels.length === 0) for (const key of noteKeys(id)) notes.set(key, noteOf(order));
    const start = time - (time % WINDOW);
    const window = `"key":${customer % 7},"start":${start},"end":${start + WINDOW}`;
    windows.set(window, (windows.get(window) ?? 0) + 1);
    reminders.add(`${customer},${time + REMINDER}`);
  }
  return {
    states: { sales, notes, read: new Map([['orders', orders.length]]), activity: new Map() },
    copy: orders.map(({ id, cents }) => `{"id":${id},"cents":${cents}}`),
    windows: [...windows].map(([window, count]) => `{${window},"value":${count}}`).sort(),
    reminders: [...reminders].sort(),
  };
}
