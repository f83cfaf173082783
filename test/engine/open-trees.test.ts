import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OpenTrees } from '../../src/engine/open-trees.ts';
import { Roots } from '../../src/engine/roots.ts';
import type { Tree } from '../../src/engine/tree.ts';

test("two spouts' open trees behave as Maps in insertion order, across growth, reuse and the wrap of the root counter", () => {
  const step = fc.tuple(fc.constantFrom('add', 'add', 'add', 'delete', 'renew'), fc.nat(1), fc.nat());
  fc.assert(
    fc.property(fc.array(step, { maxLength: 400, size: 'max' }), (steps) => {
      const roots = new Roots(2 ** 31 - 50);
      const spouts = [0, 1].map(() => ({ trees: new OpenTrees(roots, () => {}), model: new Set<any>() }));
      const all: any[] = [];
      for (const [verb, spout, pick] of steps) {
        const { trees, model } = spouts[spout];
        if (verb === 'add') {
          const root = { rootHigh: pick, rootLow: roots.nextLow(), messageId: all.length };
          all.push(root);
          model.add(root);
          trees.add(Object.assign(trees.blank(), root));
          continue;
        }
        const root = [...model][pick % model.size];
        if (!root) continue;
        const tree = roots.get(root.rootHigh, root.rootLow)!;
        model.delete(root);
        trees.delete(tree);
        if (verb === 'delete') trees.recycle(tree);
        else if (model.add(root)) trees.add(tree);
      }
      for (const { trees, model } of spouts) {
        const order: Tree['messageId'][] = [];
        for (let tree = trees.oldest; tree; tree = tree.newer) order.push(tree.messageId);
        expect([trees.size, order]).toEqual([model.size, [...model].map(({ messageId }) => messageId)]);
      }
      expect(all.map((root) => roots.get(root.rootHigh, root.rootLow)?.messageId)).toEqual(
        all.map((root) => (spouts.some(({ model }) => model.has(root)) ? root.messageId : undefined)),
      );
      expect(all.some((root) => roots.get(~root.rootHigh, root.rootLow))).toBe(false);
    }),
    { seed: 1, numRuns: 50 },
  );
});
