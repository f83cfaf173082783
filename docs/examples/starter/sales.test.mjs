// node --test
import { test } from 'node:test';
import fc from 'fast-check';
import { checkRecovery } from 'leister/testing';

const pipeline = new URL('./sales.mts', import.meta.url);
const sale = fc.record({ shop: fc.constantFrom('north', 'south', 'east'), cents: fc.nat(5000) });

test('the totals are right after any crash', async () => {
  await checkRecovery(pipeline, {
    // Generated rows stand in for the source "tills". Your file and your state are not touched.
    inputs: { tills: fc.array(sale) },
    // What the results must be, worked out without the pipeline.
    model({ tills }) {
      const totals = new Map();
      for (const { shop, cents } of tills) {
        const total = totals.get(shop) ?? { sales: 0, cents: 0 };
        totals.set(shop, { sales: total.sales + 1, cents: total.cents + cents });
      }
      return { states: { totals: Array.from(totals, ([key, value]) => ({ key, value })) } };
    },
    runs: 50,
  });
});
