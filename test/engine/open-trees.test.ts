import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OpenTrees } from '../../src/engine/open-trees.ts';

test('open trees behave as a Map in insertion order, across growth and the wrap of the root counter', () => {
  const step = fc.tuple(fc.constantFrom('add', 'add', 'add', 'delete', 'renew'), fc.nat());
  fc.assert(
    fc.property(fc.array(step, { maxLength: 400, size: 'max' }), (steps) => {
      const trees = new OpenTrees(2 ** 31 - 50);
      const model = new Set<any>();
      const all: any[] = [];
      for (const [verb, pick] of steps) {
        const tree =
          verb === 'add' ? { rootHigh: pick, rootLow: trees.nextLow() } : [...model][pick % model.size];
        if (!tree) continue;
        if (verb === 'add') all.push(tree);
        else if (model.delete(tree)) trees.delete(tree);
        if (verb !== 'delete' && model.add(tree)) trees.add(tree);
      }
      const order: number[] = [];
      for (let tree = trees.oldest; tree; tree = tree.newer) order.push(tree.rootLow);
      expect([trees.size, order]).toEqual([model.size, [...model].map(({ rootLow }) => rootLow)]);
      expect(all.map((tree) => trees.get(tree.rootHigh, tree.rootLow) === tree)).toEqual(
        all.map((tree) => model.has(tree)),
      );
      expect(all.some((tree) => trees.get(~tree.rootHigh, tree.rootLow))).toBe(false);
    }),
    { seed: 1, numRuns: 50 },
  );
});
