import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { problemsIn } from '../support/compile.ts';
import { root, tempDir } from '../support/files.ts';
import { blocksOf } from './manual.ts';

test('the operator that CONTRIBUTING.md shows compiles against the source', () => {
  const [{ text }] = blocksOf('CONTRIBUTING.md').filter(({ language }) => language === 'ts');
  const path = join(tempDir(), 'take.mts');
  writeFileSync(path, text.replace(/(?<=from ')\./g, `${join(root, 'src/operators')}/.`));
  expect(problemsIn([path])).toEqual([]);
});
