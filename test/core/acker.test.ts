import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Acker } from '../../src/core/acker.ts';
import { range, seeded } from '../engine/harness.ts';

// A tuple with no anchors comes from the spout. Anchors index earlier tuples, so trees join and share tuples.
const tuple = fc.record({
  root: fc.nat(5),
  anchors: fc.array(fc.nat(), { maxLength: 3 }),
  fate: fc.constantFrom('ack', 'ack', 'ack', 'ack', 'ack', 'ack', 'fail', 'silent'),
});

test('agrees with a model that keeps whole trees, for any trees and any order of init, ack and fail', () => {
  const seen = { acked: 0, failed: 0, open: 0, shared: 0, beforeInit: 0 };
  fc.assert(
    fc.property(fc.array(tuple, { minLength: 1, maxLength: 30 }), fc.integer(), (shapes, seed) => {
      const random = seeded(seed);
      const half = () => (random() * 2 ** 32) | 0;
      const xor = (a = [0, 0], b) => [a[0] ^ b[0], a[1] ^ b[1]];
      const inits = new Map<number, number[]>();
      const tuples: any[] = [];
      for (const { root, anchors, fate } of shapes) {
        const edges = new Map<number, number[]>();
        for (const index of tuples.length > 0 ? anchors : []) {
          const [parent, edge] = [tuples[index % tuples.length], [half(), half()]];
          parent.children = xor(parent.children, edge);
          for (const tree of parent.edges.keys()) edges.set(tree, xor(edges.get(tree), edge));
        }
        if (edges.size === 0) {
          edges.set(root, [half(), half()]);
          inits.set(root, xor(inits.get(root), edges.get(root)));
        }
        if (edges.size > 1) seen.shared++;
        tuples.push({ edges, fate, children: [0, 0] });
      }
      const events = [
        ...[...inits].map(([root, value]) => ({ kind: 'init', root, value, tuple: undefined })),
        ...tuples.flatMap((tuple) =>
          [...tuple.edges].map(([root, edge]) => ({
            kind: tuple.fate,
            root,
            value: xor(edge, tuple.children),
            tuple,
          })),
        ),
      ]
        .map((event) => ({ ...event, rank: random() }))
        .sort((a, b) => a.rank - b.rank);

      const model = new Map(
        [...inits.keys()].map((root) => [
          root,
          {
            waiting: new Set(tuples.filter(({ edges }) => edges.has(root))),
            init: false,
            failed: false,
            ended: false,
          },
        ]),
      );
      const verdicts: unknown[] = [];
      const acker = new Acker((...verdict) => verdicts.push(verdict));
      for (const { kind, root, value, tuple } of events) {
        const tree = model.get(root)!;
        if (kind === 'init') acker.init(-7, root, value[0], value[1], root + 1);
        if (kind === 'ack') acker.ack(-7, root, value[0], value[1]);
        if (kind === 'fail') acker.fail(-7, root);
        tree.init ||= kind === 'init';
        tree.failed ||= kind === 'fail';
        if (kind === 'ack') tree.waiting.delete(tuple);
        if (!tree.init) seen.beforeInit++;
        const ends = tree.init && !tree.ended && (tree.failed || tree.waiting.size === 0);
        const verdict = tree.failed ? 'failed' : 'acked';
        expect(verdicts.splice(0)).toEqual(ends ? [[verdict, root + 1, -7, root]] : []);
        if (ends) seen[verdict]++;
        tree.ended ||= ends;
      }
      seen.open += [...model.values()].filter(({ ended }) => !ended).length;
    }),
    { seed: 1, numRuns: 1000 },
  );
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(100);
});

test('keeps many trees apart, in at most 48 bytes each, and gives the memory back', () => {
  const random = seeded(3);
  const roots = range(100_000).map((n) => ({ high: (random() * 2 ** 32) | 0, low: n, rank: random() }));
  const acked: number[] = [];
  const acker = new Acker((_verdict, _task, _high, low) => acked.push(low));
  let worst = 0;
  for (const { high, low } of roots) {
    acker.init(high, low, low + 1, 0, 1);
    if (acker.size > 100) worst = Math.max(worst, acker.byteLength / acker.size);
  }
  expect(worst).toBeLessThanOrEqual(48);
  roots.sort((a, b) => a.rank - b.rank);
  for (const { high, low } of roots) acker.ack(high, low, low + 1, 0);
  expect(acked).toEqual(roots.map(({ low }) => low));
  acker.rotate();
  expect([acker.size, acker.byteLength]).toEqual([0, new Acker(() => {}).byteLength]);
});

test("a tree's size does not change the acker's", () => {
  const verdicts: string[] = [];
  const acker = new Acker((verdict) => verdicts.push(verdict));
  const before = acker.byteLength;
  acker.init(1, 2, 0, 1, 1);
  for (let edge = 1; edge < 100_000; edge++) acker.ack(1, 2, 0, edge ^ (edge + 1));
  expect([acker.size, acker.byteLength, verdicts]).toEqual([1, before, []]);
  acker.ack(1, 2, 0, 100_000);
  expect(verdicts).toEqual(['acked']);
});

test('forgets a tree at the third rotation, unless its timeout was reset', () => {
  const verdicts: unknown[] = [];
  const acker = new Acker((verdict, _task, high) => verdicts.push([verdict, high]));
  for (const root of [1, 2]) acker.init(root, 0, 5, 5, 1);
  acker.rotate();
  acker.rotate();
  acker.resetTimeout(2, 0);
  acker.resetTimeout(3, 0);
  acker.rotate();
  expect(acker.size).toBe(1);
  for (const root of [1, 2]) acker.ack(root, 0, 5, 5);
  expect(verdicts).toEqual([
    ['renewed', 2],
    ['acked', 2],
  ]);
});
