import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { checkRecovery } from 'leister/testing';
import { expect, test } from 'vitest';
import { root } from '../support/files.ts';
import { FULL } from '../e2e/workspace.ts';

const folder = join(root, 'docs', 'examples');
const oneOf = fc.constantFrom;
const time = (stepMs: number) => fc.nat(20).map((steps) => Date.UTC(2024, 0, 20) + steps * stepMs);
const iso = (stepMs: number) => time(stepMs).map((ms) => new Date(ms).toISOString());

/** Nearly in order of time, or most rows would be late and reach no operator. */
function rows(fields: Record<string, fc.Arbitrary<any>>, clock = 'time') {
  return fc
    .array(fc.record(fields), { minLength: 2 })
    .map((all) => [...all.slice(1).sort((a, b) => +new Date(a[clock]) - +new Date(b[clock])), all[0]]);
}

const changesOf = (table: string, fields: Record<string, fc.Arbitrary<any>>) =>
  fc.record({ table: fc.constant(table), key: fc.nat(3), row: fc.option(fc.record(fields)) });

const page = oneOf('/', '/about', '/shop');
const inputs: Record<string, Record<string, fc.Arbitrary<unknown[]>>> = {
  'balances.ts': {
    log: fc.array(
      fc.record({
        id: fc.nat(3),
        revision: fc.nat(3),
        from: oneOf('a', 'b'),
        to: oneOf('b', 'c'),
        cents: fc.nat(999),
        cancelled: fc.boolean(),
      }),
    ),
  },
  'card-fraud.ts': {
    cards: fc.subarray([
      { card: 'c1', holder: 'h1' },
      { card: 'c2', holder: 'h2' },
    ]),
    payments: rows({ time: time(6000), card: oneOf('c1', 'c2'), cents: fc.nat(999) }),
  },
  'fraud-review.ts': {
    cards: fc.subarray([{ value: { card: 'c1', holder: 'h1', country: 'DE', limitCents: 500 } }]),
    payments: rows({
      ...{ id: fc.nat(99).map(String), time: time(6000), card: oneOf('c1', 'c2') },
      ...{ country: oneOf('DE', 'FR'), cents: fc.nat(999) },
    }).map((payments) => payments.map((value) => ({ value }))),
  },
  'http-server.mjs': { views: fc.array(fc.nat(5).map((id) => ({ id: `v${id}`, page: `/${id % 2}` }))) },
  'leaderboard.ts': {
    scores: rows({ time: iso(1_800_000), player: oneOf('p', 'q'), team: oneOf('a', 'b'), points: fc.nat(9) }),
  },
  'monthly-billing.ts': {
    customers: fc.subarray([{ customer: 'a', zone: 'Asia/Tokyo' }]),
    prices: rows({ time: time(86_400_000), product: oneOf('p'), price: oneOf('0.1', '2.25') }),
    calls: rows({
      id: fc.nat(5).map(String),
      time: time(86_400_000),
      customer: oneOf('a', 'b'),
      product: oneOf('p', 'q'),
    }),
  },
  'revenue.mjs': {
    shop: fc.array(
      fc.oneof(
        changesOf('customers', { country: oneOf('DE', 'FR') }),
        changesOf('orders', {
          customer_id: fc.nat(3),
          cents: fc.nat(999),
          status: oneOf('paid', 'cancelled'),
        }),
      ),
    ),
  },
  'route-latency.ts': {
    requests: rows({
      time: iso(60_000),
      id: fc.nat(9).map(String),
      route: page,
      user: oneOf('a', 'b', null),
      ms: fc.nat(999),
    }),
  },
  'sensor-alerts.ts': {
    readings: rows({ time: time(60_000), device: oneOf('a', 'b'), celsius: fc.option(fc.nat(120)) }),
  },
  'taxi-revenue.ts': {
    trips: rows(
      {
        pickup: time(600_000),
        fare: fc.nat(9999).map((cents) => cents / 100),
        pickup_borough: oneOf('Queens', null),
      },
      'pickup',
    ),
  },
  'top-pages.ts': { views: rows({ time: iso(600_000), page }) },
  'top-ten.ts': {
    log: fc.array(fc.record({ game: oneOf('a', 'b'), player: page, points: fc.option(fc.nat(9)) })),
  },
  'web-sessions.ts': { views: rows({ time: iso(600_000), user: oneOf('a', 'b'), page }) },
  'windowed-bolt.ts': { sales: rows({ ts: time(3000), value: fc.nat(9) }, 'ts') },
  'word-count.ts': { text: fc.array(fc.string()) },
};

const pipelines = readdirSync(folder).filter(
  (file) =>
    /\.m?[jt]s$/.test(file) &&
    /^(export default|const \w+ =) pipeline\(/m.test(text(file)) &&
    /^export default/m.test(text(file)),
);

function text(file: string) {
  return readFileSync(join(folder, file), 'utf8');
}

test('every example that exports a pipeline has inputs here', () => {
  expect(Object.keys(inputs)).toEqual(pipelines);
});

test.each(Object.keys(inputs))('%s recovers', async (file) => {
  const { default: example } = await import(join(folder, file));
  const runs = Number(process.env.LEISTER_RUNS ?? (FULL ? 10 : 4));
  const { faults } = await checkRecovery(example, { inputs: inputs[file]!, runs, seed: 1 });
  expect(Object.values(faults).reduce((sum, count) => sum + count)).toBeGreaterThan(runs);
});
