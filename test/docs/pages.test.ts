// Runs the manual's programs as a reader would. A block that starts with `// NAME` is that file. In a console
// block, `cat` of a file that is not there yet makes it; any other command runs, and must print what is shown.
// A line of `...` stands for any lines, and `leister run` shown with no output may print anything.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { root } from '../support/files.ts';
import { workspace } from '../e2e/workspace.ts';

const PAGES = ['aggregations.md', 'time.md', 'stateful-bolts.md', 'embedding.md'];

const textOf = (page) => readFileSync(join(root, 'docs', page), 'utf8');
const blocksOf = (page) => Array.from(textOf(page).matchAll(/^```(\w*)\n(.*?)^```$/gms), (m) => m.slice(1));

/** A project with the built package installed, and the programs of the pages. */
function project(pages) {
  const w = workspace({ 'package.json': '{ "type": "module" }' });
  mkdirSync(w.path('node_modules'));
  symlinkSync(root, w.path('node_modules/leister'), 'junction');
  symlinkSync(join(root, 'node_modules/better-sqlite3'), w.path('node_modules/better-sqlite3'), 'junction');
  const programs = pages.flatMap(blocksOf).filter(([language]) => language !== 'console');
  const names = programs.map(([, code]) => {
    expect(code).toMatch(/^\/\/ \S+\n/);
    const name = code.slice(3, code.indexOf('\n'));
    w.write(name, code);
    return name;
  });
  return { w, names };
}

function patternOf(shown) {
  const escape = (line) => line.replace(/[^\w\s]/g, '\\$&');
  const lines = shown.map((line) => (line === '...' ? '(.*\n)*' : `${escape(line)}\n`));
  return new RegExp(`^${lines.join('')}$`);
}

test.each(PAGES)('the programs of %s print what it shows', async (page) => {
  const { w, names } = project([page]);
  const steps = blocksOf(page)
    .filter(([language]) => language === 'console')
    .flatMap(([, session]) => session.split(/^\$ /m).slice(1));
  const unused = new Set(names);
  for (const step of steps) {
    const [line, ...shown] = step.trimEnd().split('\n');
    const [command, ...args] = line.split(' ');
    for (const arg of args) unused.delete(arg);
    let printed;
    if (command === 'cat') {
      if (!existsSync(w.path(args[0]))) {
        // An output that was never written must not pass for an input.
        expect(textOf(page)).not.toContain(`writeJsonl('${args[0]}')`);
        w.write(args[0], `${shown.join('\n')}\n`);
        continue;
      }
      printed = readFileSync(w.path(args[0]), 'utf8');
    } else if (command === 'node') {
      const env = { ...process.env, FORCE_COLOR: '0' };
      printed = (await promisify(execFile)(process.execPath, args, { cwd: w.cwd, env })).stdout;
    } else {
      expect(command).toBe('leister');
      const { stdout, stderr } = await w.ok(...args);
      if (args[0] === 'run' && shown.length === 0) continue;
      printed = args[0] === 'run' ? stderr : stdout;
    }
    expect(printed, line).toMatch(patternOf(shown));
  }
  expect([...unused]).toEqual([]);
});

test('the pages and examples compile strictly against the built types', () => {
  const { w, names } = project(PAGES);
  const examples = join(root, 'docs/examples');
  const paths = [...names.map(w.path), ...readdirSync(examples).map((name) => join(examples, name))];
  const files = paths.filter((path) => path.endsWith('.ts'));
  const program = ts.createProgram(files, {
    strict: true,
    noEmit: true,
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
    typeRoots: [join(root, 'node_modules/@types')],
  });
  const problems = files.flatMap((path) => {
    const file = program.getSourceFile(path);
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ start, messageText }) =>
        `${path}:${file.getLineAndCharacterOfPosition(start).line + 1}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`,
    );
  });
  expect(problems).toEqual([]);
});
