import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode } from '../../src/base/codec.ts';
import { addExact, divideExact, type Exact, exactOf, roundExact } from '../../src/operators/exact-sum.ts';
import { exactQuotient } from './fractions.ts';

/** Adds in groups of `size`, each stored and read back, as batches do. */
function add(values: (number | bigint)[], size = 1) {
  let total: Exact = 0;
  for (let i = 0; i < values.length; i += size) {
    const terms = values
      .slice(i, i + size)
      .map((value) => (typeof value === 'number' ? exactOf(value) : value));
    total = decode(encode(addExact(total, terms.reduce(addExact)))) as Exact;
  }
  return total;
}

const numbers = fc.oneof(
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.integer({ min: -1e6, max: 1e6 }).map((cents) => cents / 100),
  fc.constantFrom(2 ** 53, -(2 ** 53), 1, 0.5, 2 ** -54, 5e-324, -0, Number.MAX_VALUE, -Number.MAX_VALUE),
);

test('sums and means are the exact value rounded once, in any grouping', () => {
  fc.assert(
    fc.property(
      fc.array(numbers, { minLength: 1, maxLength: 12 }),
      fc.integer({ min: 1, max: 5 }),
      (values, size) => {
        expect(roundExact(add(values, size))).toBe(exactQuotient(values));
        expect(divideExact(add(values, size), values.length)).toBe(exactQuotient(values, values.length));
      },
    ),
    { seed: 1, numRuns: 1500 },
  );
});

test.each([
  [Array(10).fill(0.1), 1],
  [[1e100, 1, -1e100], 1],
  [[1e308, 1e308, -1e308], 1e308],
  [[2 ** 53, 1, 2 ** -100], 2 ** 53 + 2],
  [[2n ** 70n, 1n], 2n ** 70n + 1n],
  [[5, 2n ** 70n, -5], 2n ** 70n],
  [[0.5, 2n], 2.5],
])('%o adds up to %o from either end', (values, total) => {
  expect(roundExact(add(values))).toBe(total);
  expect(roundExact(add(values.toReversed()))).toBe(total);
});

test('a sum of integers is stored as a plain number', () => {
  expect(add([1, 2, 3e15], 2)).toBe(3e15 + 3);
});

test('the accumulator of a long sum of prices stays short', () => {
  const prices = Array.from({ length: 20_000 }, (_, i) => ((i * 7919) % 10_000) / 100);
  expect([add(prices, 1000)].flat().length).toBeLessThanOrEqual(4);
});
