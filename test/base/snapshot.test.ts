import fc from 'fast-check';
import { expect, test } from 'vitest';
import { snapshot } from '../../src/base/snapshot.ts';

/** Changes everything in a value that can be changed. */
function spoil(value: any) {
  if (typeof value !== 'object' || value === null) return;
  if (value instanceof Date) return void value.setTime(7);
  if (value instanceof Uint8Array) return void value.fill(7);
  const isCollection = value instanceof Map || value instanceof Set;
  for (const child of isCollection ? value : Object.values(value)) spoil(child);
  if (isCollection) value.clear();
  else value[0] = 'spoilt';
}

test('a snapshot keeps the data that its row had, whatever is then done to the row', () => {
  const data = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true });
  fc.assert(
    fc.property(data, fc.uint8Array(), (value, bytes) => {
      const row = structuredClone({ value, bytes });
      const kept = snapshot(row);
      spoil(row);
      expect(kept).toEqual({ value, bytes });
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('what cannot be stored is shared, and a circular row is left as it is', () => {
  const url = new URL('https://example.com');
  expect(snapshot({ url }).url).toBe(url);
  const circular: any = { children: [] };
  circular.children.push(circular, circular);
  expect(snapshot(circular)).toBe(circular);
});
