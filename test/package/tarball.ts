// What the tarball holds, and what the linters of packages say of it.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../support/files.ts';
import { entries, manifest, tarball } from './project.ts';
import { application } from './tools.ts';

export function tarballTests() {
  test('holds the build and the manual, and no more', async () => {
    const { packed } = await tarball();
    const args = ['ls-files', '--cached', '--others', '--exclude-standard', 'docs'];
    const docs = execFileSync('git', args, { cwd: root, encoding: 'utf8' }).trim().split('\n');
    expect(packed.filter((path) => !path.startsWith('dist/')).sort()).toEqual(
      ['LICENSE', 'README.md', 'package.json', 'state/README.md', ...docs].sort(),
    );
    const built = packed.filter((path) => path.startsWith('dist/'));
    expect(built.filter((path) => /\/\.|\.map$|tsconfig|tsbuildinfo|(?<!\.d)\.c?ts$/.test(path))).toEqual([]);
    for (const entry of entries) {
      const { types, default: code } = manifest.exports[entry];
      expect(packed).toEqual(expect.arrayContaining([types.slice(2), code.slice(2)]));
    }
  });

  test("its manual's links lead to its own files, but for those to the sources and their tests", async () => {
    const [{ packed }, { path }] = [await tarball(), await application()];
    const targets = packed
      .filter((page) => page.endsWith('.md'))
      .flatMap((page) => {
        const text = readFileSync(path(`node_modules/leister/${page}`), 'utf8').replace(
          /^```[^]*?^```/gm,
          '',
        );
        const links = Array.from(text.matchAll(/\]\((?!https?:)([^)#\s]+)/g), ([, link]) => link);
        return links.map((link) => posix.join(posix.dirname(page), link).replace(/\/$/, ''));
      });
    expect(targets).toContain('docs/bundlers.md');
    const outside = new Set(targets.filter((to) => !packed.some((file) => `${file}/`.startsWith(`${to}/`))));
    expect([...outside].filter((to) => !/^(CONTRIBUTING\.md$|src\/|test\/)/.test(to))).toEqual([]);
    expect(outside.size).toBeLessThanOrEqual(10);
  });

  test('its declarations name no internal type', async () => {
    const [{ packed }, { path }] = [await tarball(), await application()];
    const declarations = packed.filter((file) => file.endsWith('.d.ts'));
    const text = declarations.map((file) => readFileSync(path(`node_modules/leister/${file}`))).join('\n');
    expect(text).toMatch(/\binterface StartOptions\b/);
    // The first two share a file with that one.
    expect(text.match(/\b(interface|class|type) (Observer|PipelineView|Plan|Store|Acker)\b/g)).toBeNull();
    expect(declarations.filter((file) => /^dist\/(batch|cli|hosts|io|stores)\//.test(file))).toEqual([]);
  });

  test('publint and Are the Types Wrong find nothing', async () => {
    const [{ path }, { run }] = [await tarball(), await application()];
    expect(
      (await run('npx', '--no', '--', 'publint', 'run', path, '--strict', '--level', 'warning')).stdout,
    ).toContain('All good');
    // Node can require these ES modules. Jest's setup file is named in a setting, and exports nothing.
    const allowed = ['--ignore-rules', 'cjs-resolves-to-esm', '--exclude-entrypoints', 'jest'];
    const { stdout } = await run('npx', '--no', '--', 'attw', path, '--no-definitely-typed', ...allowed);
    for (const entry of entries) expect(stdout).toContain(`"leister${entry.slice(1)}"`);
  });
}
