import { join } from 'node:path';
import { expect, test } from 'vitest';
import { declarationsOf, problemsIn } from '../support/compile.ts';

test('row and result types are inferred, and misuse does not compile', () => {
  const files = [
    'types.check.ts',
    'inferred.check.ts',
    '../connectors/files/types.check.ts',
    '../connectors/files/parquet/types.check.ts',
    '../connectors/kafka/types.check.ts',
  ];
  expect(problemsIn(files.map((name) => join(import.meta.dirname, name)))).toEqual([]);
});

test("a library can export operators' options and results, whose types need no inner path", () => {
  const declarations = declarationsOf(join(import.meta.dirname, 'inferred.check.ts'));
  expect(declarations).toContain('concurrency:');
  expect(declarations).toContain('Joined<K, T | null, T | null>');
  expect(declarations).not.toMatch(/import\("(?!leister")/);
});
