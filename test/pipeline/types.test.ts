import { join } from 'node:path';
import { expect, test } from 'vitest';
import { problemsIn } from '../support/compile.ts';

test('row and result types are inferred, and misuse does not compile', () => {
  const files = [
    'types.check.ts',
    '../connectors/files/types.check.ts',
    '../connectors/kafka/types.check.ts',
  ];
  expect(problemsIn(files.map((name) => join(import.meta.dirname, name)))).toEqual([]);
});
