// What one change costs in tables of two sizes: orders joined to their customers, with revenue and the largest order by
// country. Each change is a commit of its own, and the results are checked.
// Usage, after `npm run build`: node test/bench/tables.mjs [--rows N,N] [--changes N]
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { defineSource, max, pipeline, pushSource, start, sum } from '../../dist/index.js';
import { fixed, median, percentile } from './harness/numbers.mjs';
import { inWorkDir } from './harness/places.mjs';

const ORDERS_PER_CUSTOMER = 10;
const COUNTRIES = ['DE', 'FR'];

const { values: options } = parseArgs({
  options: {
    rows: { type: 'string', default: '100000,1000000' },
    changes: { type: 'string', default: '500' },
  },
});
const changes = Number(options.changes);

const order = (id, cents) => ({
  table: 'orders',
  key: id,
  row: cents && { cents, customer: customerOf(id) },
});
const customer = (id, country) => ({ table: 'customers', key: id, row: { country: COUNTRIES[country % 2] } });
const customerOf = (id) => Math.floor(id / ORDERS_PER_CUSTOMER);

function shop(rows, live) {
  const customers = rows / ORDERS_PER_CUSTOMER;
  const first = (i) => (i < customers ? customer(i, i) : order(i - customers, i - customers + 1));
  const backlog = defineSource({
    partitions: () => ['all'],
    wait: () => new Promise(() => {}),
    read(_, position = 0, limit) {
      const length = Math.min(limit, customers + rows - position);
      return { rows: Array.from({ length }, (_, i) => first(position + i)), position: position + length };
    },
  });
  return pipeline('shop', (p) => {
    const all = p.source('backlog', backlog).merge(p.source('live', live));
    const mirror = (name) =>
      all
        .filter((change) => change.table === name)
        .groupBy((change) => change.key)
        .table(name, { value: (change) => change.row });
    mirror('orders')
      .join('joined', mirror('customers'), { on: (row) => row.customer })
      .groupBy(({ right }) => right.country)
      .aggregate('revenue', { cents: sum(({ left }) => left.cents), most: max(({ left }) => left.cents) });
  });
}

async function load(rows, dir) {
  const [live, state] = [pushSource(), join(dir, `${rows}.db`)];
  const startMs = performance.now();
  await (
    await start(shop(rows, pushSource()), { state, follow: false })
  ).done;
  console.log(
    `${rows.toLocaleString('en-US')} orders load at ${fixed(rows / (performance.now() - startMs), 1)}k a second.`,
  );
  const cents = Array.from({ length: rows }, (_, id) => id + 1);
  const countries = Array.from({ length: rows / ORDERS_PER_CUSTOMER }, (_, id) => id);
  return { rows, live, cents, countries, job: await start(shop(rows, live), { state, follow: true }) };
}

const scattered = (i, count) => (i * 7919) % count;
const KINDS = {
  'an order changes': ({ rows, cents }, i) => order(scattered(i, rows), (cents[scattered(i, rows)] = 1 + i)),
  'the largest order goes': ({ rows, cents }, i) => order(rows - 1 - i, (cents[rows - 1 - i] = null)),
  'a customer moves': ({ countries }, i) =>
    customer(scattered(i, countries.length), ++countries[scattered(i, countries.length)]),
};

await inWorkDir(async (dir) => {
  const shops = [];
  for (const rows of options.rows.split(',')) shops.push(await load(Number(rows), dir));
  for (const [kind, changeOf] of Object.entries(KINDS)) {
    const times = shops.map(() => []);
    // By turns, so that both meet the same noise.
    for (let i = 0; i < changes; i++) {
      for (const [at, one] of shops.entries()) {
        const startMs = performance.now();
        await one.live.push([changeOf(one, i)]);
        times[at].push(performance.now() - startMs);
      }
    }
    const figures = times.map((ms) => `${fixed(median(ms), 2)} ms (p99 ${fixed(percentile(ms, 0.99), 1)})`);
    console.log(`${kind}: ${figures.join(' against ')}`);
  }
  for (const { job, cents, countries } of shops) {
    for (const [n, country] of COUNTRIES.entries()) {
      const own = cents.filter((value, id) => value !== null && countries[customerOf(id)] % 2 === n);
      const expected = { cents: own.reduce((a, b) => a + b), most: own.reduce((a, b) => Math.max(a, b)) };
      assert.deepEqual(await job.get('revenue', country), expected);
    }
    await job.stop();
  }
});
