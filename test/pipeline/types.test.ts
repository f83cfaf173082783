import { join } from 'node:path';
import { expect, test } from 'vitest';
import { problemsIn } from '../support/compile.ts';

test('row and result types are inferred, and misuse does not compile', () => {
  expect(problemsIn([join(import.meta.dirname, 'types.check.ts')])).toEqual([]);
});
