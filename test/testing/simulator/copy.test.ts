import fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyMessage } from '../../../src/testing/simulator/copy.ts';

test('a message is copied as it would be between threads', () => {
  const anything = fc.anything({ withDate: true, withMap: true, withSparseArray: true, withBigInt: true });
  fc.assert(
    fc.property(
      anything,
      (value) => void expect(copyMessage([value])).toStrictEqual(structuredClone([value])),
    ),
    { seed: 1 },
  );
  const row = { inner: {} };
  expect(copyMessage(row).inner).not.toBe(row.inner);
  const [first, second] = copyMessage([row, row]);
  expect(first).toBe(second);
  expect(() => copyMessage({ fn() {} })).toThrow(/could not be cloned/);
});
