// Each pushed row is a list of items. One whose number is a multiple of five fails behind the shuffle.
import { pipeline, pushSource } from 'leister';

// The test and `start` each load this module.
export const baskets = (globalThis.baskets ??= pushSource({ retain: 'forever' }));

export default pipeline('baskets', (p) => {
  p.source('baskets', baskets)
    .flatMap((items) => items)
    .groupBy((item) => item)
    .statefulBolt('stock', () => ({
      execute(item) {
        if (item % 5 === 0) throw new Error('Sold out.');
      },
    }));
});
