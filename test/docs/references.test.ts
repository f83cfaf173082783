// The references are complete, and what any page points at or tells a reader to type is there.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { parse } from '../cli/parse.ts';
import { root } from '../support/files.ts';
import { blocksOf, PAGES, textOf } from './manual.ts';

const prose = (page) => textOf(page).replace(/^```.*\n[^]*?^```$/gm, '');

test('the API reference has every export of every entry point, and no other', () => {
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const entries = Object.keys(exports).filter((entry) => exports[entry].types);
  const paths = entries.map((entry) => join(root, exports[entry].types));
  const program = ts.createProgram(paths, { module: ts.ModuleKind.NodeNext, noLib: true, types: [] });
  const checker = program.getTypeChecker();
  const sections = textOf('docs/api.md').split(/^## /m);
  for (const [i, entry] of entries.entries()) {
    const exported = checker.getExportsOfModule(
      checker.getSymbolAtLocation(program.getSourceFile(paths[i])!)!,
    );
    const section = sections.find((text) => text.startsWith(`\`leister${entry.slice(1)}\``)) ?? '';
    const tables = section.split('\n\n').filter((text) => text.startsWith('| Export |'));
    const firstCells = tables.join('\n').match(/^\|.*?\|/gm) ?? [];
    const listed = firstCells.join().match(/(?<=[ ]`)\w+/g) ?? [];
    expect(listed.sort(), entry).toEqual(exported.map(({ name }) => name).sort());
  }
});

test('the command reference has every command and flag', () => {
  const page = textOf('docs/commands.md');
  const names = createProgram().commands.flatMap((command) => [
    `\`${command.name()}`,
    ...command.options.filter(({ hidden }) => !hidden).map(({ long }) => long),
  ]);
  expect(names.filter((name) => !new RegExp(`${name}(?![\\w-])`).test(page))).toEqual([]);
});

test('every leister command in the manual parses', () => {
  const lines = PAGES.flatMap(blocksOf).flatMap(
    ({ text }) => text.replaceAll('\\\n', ' ').match(/(?<=^(\$ )?(npx )?leister ).*/gm) ?? [],
  );
  expect(lines.length).toBeGreaterThan(20);
  for (const line of lines) expect(parse(line), line).toEqual({ options: expect.anything(), said: '' });
});

test('no page installs the package by name, since it is not in the registry', () => {
  for (const page of PAGES)
    expect(textOf(page), page).not.toMatch(/npm (i|install|add) ([\w@/-]+ )*leister[\s`@]/);
});

test('the README lists every page, and each topic leads to its reference', () => {
  const isListed = (page) =>
    page.startsWith('docs/reference/')
      ? textOf(page.replace('reference/', '')).includes(`](${page.slice('docs/'.length)}`)
      : textOf('README.md').includes(`](${page})`);
  expect(PAGES.filter((page) => page !== 'README.md' && !isListed(page))).toEqual([]);
});

test('every link leads to a file and a heading', () => {
  const anchorsOf = (page) =>
    Array.from(prose(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = [...PAGES, 'src/batch/README.md'].flatMap((page) =>
    Array.from(prose(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g), ([link, path, anchor]) => ({
      shown: `${page}: ${link}`,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(PAGES.length);
  const broken = links.filter(
    ({ target, anchor }) =>
      !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken.map(({ shown }) => shown)).toEqual([]);
});
