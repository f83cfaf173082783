import fc from 'fast-check';
import { expect, test } from 'vitest';
import { atOnce } from '../../src/base/slicer.ts';
import { TextIndex } from '../../src/batch/text-index.ts';

// Few units, so that texts meet: NULs pack to zero, and a wide unit packs as two narrow ones do.
const unit = fc.constantFrom('\0', '\x01', 'a', '\xff', '\u0100', '\u0161', '\u6161', '\ud800', '\uffff');
const text = fc.oneof(
  { weight: 9, arbitrary: fc.string({ unit, maxLength: 6 }) },
  { weight: 4, arbitrary: fc.string({ unit: fc.constantFrom('\0', '\xff'), maxLength: 14, size: 'max' }) },
  { weight: 1, arbitrary: fc.tuple(unit, fc.nat(400), unit).map(([a, times, b]) => a.repeat(times) + b) },
);

test('a text may be given in two lines', () => {
  fc.assert(
    fc.property(text, text, (first, rest) => {
      const index = new TextIndex(1);
      index.add(first, 7, `x${rest}`);
      index.add(`${rest}\ny${first}`, 8);
      expect([index.get(`${first}\nx${rest}`), index.get(rest, `y${first}`), index.get(first)]).toEqual([
        7, 8, -1,
      ]);
    }),
    { numRuns: 200, seed: 1 },
  );
});

test('a text index agrees with a Map, also after some texts are left out', () => {
  const texts = fc.array(text, { maxLength: 300, size: 'max' });
  fc.assert(
    fc.property(texts, texts, fc.integer(), (added, others, seed) => {
      const index = new TextIndex(seed);
      const map = new Map<string, number>();
      for (const one of added) {
        expect(index.get(one)).toBe(map.get(one) ?? -1);
        if (map.has(one)) continue;
        index.add(one, map.size);
        map.set(one, map.size);
      }
      const halved = (value = -1) => (value % 2 === 0 ? value / 2 : -1);
      const copy = atOnce(index.renumbered(halved));
      const all = [...added, ...others];
      expect(all.map((one) => index.get(one))).toEqual(all.map((one) => map.get(one) ?? -1));
      expect(all.map((one) => copy.get(one))).toEqual(all.map((one) => halved(map.get(one))));
    }),
    { numRuns: 60, seed: 1 },
  );
});
