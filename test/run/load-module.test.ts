import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { loadModule } from '../../src/run/load-module.ts';
import { tempDir } from '../support/files.ts';

/** Writes the files, and loads the first. */
function load(files: Record<string, string>) {
  const dir = tempDir();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  return loadModule(pathToFileURL(join(dir, Object.keys(files)[0]!)));
}

test.each(['ts', 'mts', 'js', 'mjs'])(
  'a .%s file loads, with its imports and top-level await',
  async (ext) => {
    const value = await load({
      [`my program (2).${ext}`]: `#!/usr/bin/env node
      import path from 'node:path';
      import { Size } from './size.ts';
      import { two } from './two.mjs';
      export default [path.basename('a/b'), await Promise.resolve(Size.Large), two];`,
      'size.ts': 'export enum Size { Small, Large }',
      'two.mjs': 'export const two = 2;',
    });
    expect(value).toEqual(['b', 1, 2]);
  },
);

test('a module with no default export gives undefined', async () => {
  expect(await load({ 'a.ts': 'export const a: number = 1;' })).toBeUndefined();
});

test('a file is run once, however often it is loaded', async () => {
  const url = pathToFileURL(join(tempDir(), 'a.ts'));
  writeFileSync(url, 'export default {};');
  const first = await loadModule(url);
  expect(first).toEqual({});
  expect(await loadModule(url)).toBe(first);
});

test('stacks keep the lines of the source', async () => {
  const fn = await load({
    'a.ts': `import { join } from 'node:path';\ninterface A {\n  a: 1;\n}\nexport const b = join('b');\nexport default (): Error =>\n  new Error('here');`,
  });
  expect((fn as () => Error)().stack).toMatch(/a\.ts:7:/);
});

test.each([
  [{ 'a.ts': 'const a = 1;\nconst = 2;' }, /a\.ts:2:7: Syntax error: Unexpected token\.$/],
  [{ 'a.mjs': '\n\nexport default {;' }, /a\.mjs:3:17: Syntax error/],
  [{ 'a.ts': 'import "./b.ts";', 'b.ts': '\nlet 1;' }, /a\.ts, because of .*b\.ts:2:\d+: Syntax error/],
  [{ 'a.ts': 'type A = 1;\n\nthrow new RangeError("no");' }, /a\.ts:3: RangeError: no$/],
  [{ 'a (1).mjs': '\nJSON.parse("{");' }, /a \(1\)\.mjs:2: SyntaxError: .*JSON/],
  [{ 'a.js': 'throw "text";' }, /a\.js: text$/],
  [{ 'a.ts': '\nimport "./gone.ts";' }, /a\.ts:2: Cannot find module '.\/gone.ts'\. Check the import/],
  [{ 'a.txt': 'words' }, /a\.txt: a program is a \.ts/],
])('a broken module is explained with its place: %j', async (files, message) => {
  await expect(load(files)).rejects.toMatchObject({
    name: 'LeisterError',
    message: expect.stringMatching(message),
  });
});

test('a missing file is named', async () => {
  await expect(loadModule(pathToFileURL(join(tempDir(), 'gone.ts')))).rejects.toThrow(
    /gone\.ts: there is no such file/,
  );
});
