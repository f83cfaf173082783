import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../support/files.ts';

const built = (file: string) => import(join(root, 'dist', file));

test.each([
  ['LeisterError', 'base/errors.js', 'index.js'],
  ['LeisterError', 'base/errors.js', 'core.js'],
  ['TopologyBuilder', 'core/builder.js', 'core.js'],
  ['pipeline', 'pipeline/index.js', 'index.js'],
])('%s is the same from %s as from %s, and keeps its name', async (name, module, entry) => {
  const exported = (await built(entry))[name];
  expect((await built(module))[name]).toBe(exported);
  expect(exported.name).toBe(name);
});

test.each(['index.js', 'core.js'])('bundled, %s exports what its source does', async (entry) => {
  const source = await import(join(root, 'src', entry.replace(/js$/, 'ts')));
  expect(Object.keys(await built(entry)).sort()).toEqual(Object.keys(source).sort());
});
